//! A compiled script.

use super::eval::Machine;
use super::resolve::{self, Resolved};
use super::syntax::tree::LoopEnd;
use super::value::{json, release_cycles};
use super::{Context, Error, ErrorKind, Library, Result, Span, Value, syntax};
use crate::data::Params;
use crate::text;

pub struct Program(Resolved);

/// What a script is to its test. All but the script under test are test code, in which an answer
/// that nobody reads is a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It behaves as on Ferret, where it runs in production.
    UnderTest,
    /// A `setup`, a `cleanup` or an inline `query`. Its result is data.
    Step,
    /// A `.fql` test. Nothing reads its result.
    WholeTest,
    /// Its result is an answer.
    Assert,
}

/// What a run showed of a script, beside its result.
#[derive(Debug)]
pub struct Inside {
    /// The expression that gave the result.
    pub result: Option<Span>,
    /// The script's first `T::` call other than `T::FAIL`, whether it ran or not.
    pub first_assertion: Option<Span>,
    pub false_item: Option<FalseItem>,
}

/// The first item for which a loop whose values nothing reads said no.
#[derive(Debug)]
pub struct FalseItem {
    pub span: Span,
    /// Which item it was, such as `row = {"id":2}`.
    pub item: String,
    /// What the check saw, such as `4 == 5 is false`. It may be empty.
    pub detail: String,
}

/// The collecting loops at a script's top level. It is read from the syntax alone, so the script
/// may call functions that only a remote engine has.
#[derive(Clone, Copy, Default)]
pub struct TopLevelLoops {
    /// Whether the script's result is the list of a loop's values.
    pub returned: bool,
    /// Whether the values of some loop are thrown away.
    pub discarded: bool,
}

impl TopLevelLoops {
    pub fn of(text: &str) -> Self {
        let mut loops = Self::default();
        if let Ok(mut script) = syntax::parse(text) {
            resolve::visit_top_level_loops(&mut script.body, &mut |found, is_kept| {
                if let LoopEnd::Return { .. } = found.end {
                    *(if is_kept { &mut loops.returned } else { &mut loops.discarded }) = true;
                }
            });
        }
        loops
    }
}

impl Program {
    pub fn compile(text: &str, role: Role, library: Library) -> Result<Self> {
        resolve::resolve(syntax::parse(text)?, role, library).map(Self)
    }

    pub fn run(&self, params: &Params<'_>, context: &Context<'_>) -> Result<(Vec<u8>, Inside)> {
        let parameters =
            self.0.parameters.iter().map(|(name, span)| parameter(name, *span, params));
        let mut machine = Machine::new(&self.0, parameters.collect::<Result<_>>()?, context);
        let json = machine.run_script(&self.0.main).and_then(|value| {
            let result_span =
                self.0.main.result.as_ref().map_or(Span::default(), |result| result.span);
            json::encode(&value).map_err(|error| error.at(result_span))
        });
        let false_item = machine.false_item.take();
        drop(machine);
        release_cycles();
        let result = self.0.main.result.as_ref().map(|result| result.span);
        Ok((json?, Inside { result, first_assertion: self.0.first_assertion, false_item }))
    }

    /// Whether anything in it can fail on a wrong result.
    pub fn has_check(&self) -> bool {
        self.0.has_check
    }

    /// The errors that a run will raise at the options objects that the script writes out.
    pub fn take_unknown_options(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.0.unknown_options)
    }

    /// The constructs that upstream Ferret rejects or evaluates differently, with what to do.
    pub fn differences(&self) -> impl Iterator<Item = (Span, &'static str)> {
        self.0.differences.iter().map(|&(span, difference)| (span, difference.explanation()))
    }
}

fn parameter(name: &str, span: Span, params: &Params<'_>) -> Result<Value> {
    match params.iter().find(|&&(given, _)| given == name) {
        Some(&(_, given)) => json::decode(given).map_err(|error| match error.kind {
            ErrorKind::Script => {
                Error::runtime(format_args!("cannot read the parameter @{name}: {error}")).at(span)
            }
            _ => error,
        }),
        None => {
            let nearest = text::nearest(name, params.iter().map(|&(given, _)| given));
            Err(Error::compile(format_args!("missing parameter: @{name}"), span)
                .suggest(nearest.map(|name| format!("@{name}"))))
        }
    }
}
