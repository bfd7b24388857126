//! A compiled script.

use super::eval::Machine;
use super::resolve::{self, Resolved};
use super::syntax::tree::LoopEnd;
use super::value::{json, release_cycles};
use super::{Context, Error, ErrorKind, Library, Result, Span, Value, syntax};
use crate::data::Params;
use crate::text;

pub struct Program(Resolved);

pub struct Outcome {
    pub json: Vec<u8>,
    /// The first `false` that a loop at the top level returned, and for which item.
    pub false_item: Option<(Span, String)>,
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
    pub fn compile(text: &str, library: Library) -> Result<Self> {
        resolve::resolve(syntax::parse(text)?, library).map(Self)
    }

    pub fn run(&self, params: &Params<'_>, context: &Context<'_>) -> Result<Outcome> {
        let parameters =
            self.0.parameters.iter().map(|(name, span)| parameter(name, *span, params));
        let mut machine = Machine::new(&self.0, parameters.collect::<Result<_>>()?, context);
        let json = machine.run(&self.0.main).and_then(|value| {
            let result_span =
                self.0.main.result.as_ref().map_or(Span::default(), |result| result.span);
            json::encode(&value).map_err(|error| error.at(result_span))
        });
        let false_item = machine.false_item.take();
        drop(machine);
        release_cycles();
        Ok(Outcome { json: json?, false_item })
    }

    /// Whether it calls an assertion, or waits in a way that can fail.
    pub fn asserts(&self) -> bool {
        self.0.asserts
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
        Some(&(_, given)) => json::decode(given.as_bytes()).map_err(|error| match error.kind() {
            ErrorKind::Run => {
                Error::fault(format_args!("cannot read the parameter @{name}: {error}")).at(span)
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
