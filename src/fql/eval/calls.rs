//! Calls of library functions and of `FUNC`s. Arguments are evaluated onto the stack.

use std::mem;

use super::Machine;
use crate::fql::resolve::Routine;
use crate::fql::syntax::tree::{self, Callee, Expression, ExpressionKind};
use crate::fql::{Call, Error, Function, Purpose, Result, Span, Value};
use crate::limits::{self, Halt};

const MAX_CALL_DEPTH: usize = 100_000;

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn call(&mut self, call: &tree::Call, span: Span) -> Result<Value> {
        if let Callee::Library(function, name) = call.callee
            && matches!(function.purpose, Purpose::Assertion | Purpose::Failure | Purpose::Wait)
            && (function.retries || self.written.script.is_some())
        {
            return self.call_check(call, function, name, span);
        }
        let start = self.stack.len();
        for argument in &call.arguments {
            match self.peek_number(argument) {
                // Written in place: pushing it would copy what was just written, which stalls.
                Some(number) => self.stack.push_mut(Value::None).assign(number.into()),
                None => match &argument.kind {
                    ExpressionKind::Constant(value) => self.stack.push(value.clone()),
                    ExpressionKind::Local(slot) => {
                        let value = self.local(*slot).share();
                        self.stack.push(value);
                    }
                    ExpressionKind::Path(source, steps)
                        if let Callee::Library(Function { part: Some(part), .. }, _) =
                            call.callee =>
                    {
                        self.push_part(source, steps, *part)?;
                    }
                    _ => self.push(argument)?,
                },
            }
        }
        match call.callee {
            Callee::User(index) if index < self.functions.first_own() => {
                self.call_imported(index, start, span)
            }
            Callee::User(index) => self.call_routine(&self.functions[index], start, span),
            Callee::Library(function, name) => self.call_library(function, name, start, span),
            Callee::Tail => {
                let (frames, arguments) = self.stack.split_at_mut(start);
                frames[self.base..][..arguments.len()].swap_with_slice(arguments);
                self.trim_stack(start);
                self.restart = true;
                Ok(Value::None)
            }
            Callee::Unresolved => Err(Error::runtime("a call was left unresolved")),
        }
    }

    /// After an error, whoever recovers from it trims the stack.
    #[inline(never)]
    pub(super) fn push(&mut self, argument: &Expression) -> Result<()> {
        let value = self.evaluate(argument)?;
        self.stack.push(value);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn trim_stack(&mut self, length: usize) {
        while self.stack.len() > length {
            self.stack.pop().unwrap_or_default().discard();
        }
    }

    #[inline(never)]
    pub(super) fn call_library(
        &mut self,
        function: &Function,
        name: &'static str,
        start: usize,
        span: Span,
    ) -> Result<Value> {
        limits::check().map_err(|halt| Error::from(halt).at(span))?;
        let (arguments, reader) = (&self.stack[start..], self.reader(span));
        let call = Call { name, arguments, context: self.context, reader, copies: &self.copies };
        let mut result = (function.run)(&call);
        self.trim_stack(start);
        if let Err(error) = &mut result {
            error.locate(span);
        }
        result
    }

    #[inline(never)]
    fn call_imported(&mut self, index: usize, base: usize, span: Span) -> Result<Value> {
        let function = &self.functions[index];
        let outer = mem::replace(&mut self.written.file, function.file.as_deref());
        let result = self.call_routine(function, base, span);
        self.written.file = outer;
        result
    }

    /// Runs `function` on a frame that starts at `base`, where its arguments are.
    #[inline(never)]
    fn call_routine(&mut self, function: &Routine, base: usize, span: Span) -> Result<Value> {
        let too_deep = Halt::Exceeded { limit: MAX_CALL_DEPTH, what: "nested calls" };
        let allowed =
            if self.call_depth < MAX_CALL_DEPTH { limits::descend() } else { Err(too_deep) };
        allowed.map_err(|halt| Error::from(halt).at(span))?;
        while self.stack.len() < base + function.slots {
            self.stack.extend([Value::None]);
        }
        if self.bases.len() <= function.level {
            self.bases.resize(function.level + 1, 0);
        }
        let caller = (self.base, self.bases[function.level]);
        (self.base, self.bases[function.level]) = (base, base);
        self.call_depth += 1;
        let is_unread = self.unread_call == Some(span);
        let mut result = if is_unread { self.run_unread(function) } else { self.run(function) };
        if self.restart {
            self.repeat(function, is_unread, &mut result);
        }
        self.call_depth -= 1;
        (self.base, self.bases[function.level]) = caller;
        self.trim_stack(base);
        if let Err(error) = &mut result {
            error.add_caller(span, function.file.as_deref());
        }
        result
    }

    /// Runs `function` again for as long as it ends by calling itself.
    #[inline(never)]
    fn repeat(&mut self, function: &Routine, is_unread: bool, result: &mut Result<Value>) {
        while mem::take(&mut self.restart) {
            *result = limits::check().map_err(Error::from).and_then(|()| {
                if is_unread { self.run_unread(function) } else { self.run(function) }
            });
        }
    }
}
