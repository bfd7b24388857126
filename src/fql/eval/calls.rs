//! Calls of library functions and of `FUNC`s. Arguments are evaluated onto the stack.

use super::Machine;
use crate::fql::resolve::Routine;
use crate::fql::syntax::tree::{self, Callee};
use crate::fql::{Call, Error, Result, Span, Value};
use crate::limits::{self, Halt};

const MAX_CALL_DEPTH: usize = 100_000;

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn call(&mut self, call: &tree::Call, span: Span) -> Result<Value> {
        let start = self.stack.len();
        for argument in &call.arguments {
            // After an error, whoever recovers from it trims the stack.
            let value = self.evaluate(argument)?;
            self.stack.push(value);
        }
        let result = match call.callee {
            Callee::User(index) => {
                self.enter(&self.functions[index], start).map_err(|error| error.called_from(span))
            }
            Callee::Library(function, name) => {
                let call = Call { name, arguments: &self.stack[start..], context: self.context };
                limits::check()
                    .map_err(Error::from)
                    .and_then(|()| (function.run)(&call))
                    .map_err(|error| error.at(span))
            }
            Callee::Tail => {
                let (frames, arguments) = self.stack.split_at_mut(start);
                frames[self.base..][..arguments.len()].swap_with_slice(arguments);
                self.restart = true;
                Ok(Value::None)
            }
            Callee::Unresolved => Err(Error::fault("a call was left unresolved")),
        };
        self.trim_stack(start);
        result
    }

    #[inline(always)]
    pub(super) fn trim_stack(&mut self, length: usize) {
        while self.stack.len() > length {
            self.stack.pop().into_iter().for_each(Value::discard);
        }
    }

    /// Runs `function` on a frame that starts at `base`, where its arguments are.
    #[inline(always)]
    fn enter(&mut self, function: &Routine, base: usize) -> Result<Value> {
        if self.call_depth == MAX_CALL_DEPTH {
            return Err(Halt::Exceeded { limit: MAX_CALL_DEPTH, what: "nested calls" }.into());
        }
        while self.stack.len() < base + function.slots {
            self.stack.push(Value::None);
        }
        let caller = (self.base, self.bases[function.level]);
        (self.base, self.bases[function.level]) = (base, base);
        self.call_depth += 1;
        let result = loop {
            if let Err(halt) = limits::descend() {
                break Err(halt.into());
            }
            let result = self.run(function);
            if !self.restart {
                break result;
            }
            self.restart = false;
        };
        self.call_depth -= 1;
        (self.base, self.bases[function.level]) = caller;
        result
    }
}
