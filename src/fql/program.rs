//! A compiled script.

use std::rc::Rc;

use super::eval::Machine;
use super::resolve::{self, Item, Resolved, Use};
use super::syntax::tree::LoopEnd;
use super::{Context, Error, Imports, Input, Library, Result, Span, Text, Value, syntax};
use crate::{journal, sort, text};

pub struct Program {
    script: Resolved,
    parameters: Vec<Parameter>,
}

/// A parameter that the script or its imports read.
struct Parameter {
    index: usize,
    /// The keys that are written after each of its uses, sorted.
    paths: Vec<Vec<Text>>,
    /// Its first use, and the imported declaration that has that.
    span: Span,
    item: Option<Rc<Item>>,
}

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

impl Inside {
    pub fn at_result(&self, error: Error) -> Error {
        self.result.into_iter().fold(error, Error::at)
    }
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

impl FalseItem {
    /// Counts it as a check that did not hold.
    pub fn failure(&self) -> Error {
        journal::count_check(false);
        let reason = format_args!("a loop returned false for {}", self.item);
        let error = Error::assertion(reason).at(self.span);
        if self.detail.is_empty() { error } else { error.note(&self.detail) }
    }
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
                    if is_kept {
                        loops.returned = true;
                    } else {
                        loops.discarded = true;
                    }
                }
            });
        }
        loops
    }
}

/// What has to be written into a script for an engine that knows nothing of imports.
pub struct Prelude {
    /// The name and the target of each `USE` to put first.
    pub aliases: Vec<(Text, Text)>,
    /// The byte of the script before which the items go.
    pub position: usize,
    pub items: Vec<Rc<Item>>,
}

impl Prelude {
    /// A script that only the other engine can read gets every item.
    pub fn of(text: &str, imports: &Rc<Imports>, library: Library) -> Self {
        let mut aliases = imports.aliases.clone();
        let (mut position, mut items) = (0, None);
        if let Ok(script) = syntax::parse(text) {
            aliases.retain(|name, _| !script.aliases.contains_key(name));
            position = script.uses_end;
            items =
                resolve::resolve(script, Role::Step, imports, library).ok().map(|it| it.imported);
        }
        let mut aliases = Vec::from_iter(aliases);
        sort::ascending(&mut aliases);
        Self { aliases, position, items: items.unwrap_or_else(|| imports.all_items()) }
    }
}

impl Program {
    pub fn compile(
        text: &str,
        role: Role,
        imports: &Rc<Imports>,
        library: Library,
    ) -> Result<Self> {
        let mut script = resolve::resolve(syntax::parse(text)?, role, imports, library)?;
        if let Some(error) = script.bad_call.take() {
            return Err(error);
        }
        Ok(Self { parameters: parameters(&script), script })
    }

    /// All that is wrong with the names in a script. [`Program::compile`] gives only the first.
    pub fn mistakes(text: &str, imports: &Rc<Imports>, library: Library) -> Vec<Error> {
        syntax::parse(text).map_or(Vec::new(), |script| resolve::mistakes(script, imports, library))
    }

    /// `text` is what it was compiled from. The values that it makes live until the attempt ends.
    pub fn run(
        &self,
        text: &str,
        params: &Input<'_>,
        context: &Context<'_>,
    ) -> Result<(Value, Inside)> {
        let mut values = vec![Value::None; self.script.parameter_count()];
        for parameter in &self.parameters {
            values[parameter.index] = self.read(parameter, params).map_err(|error| {
                let error = error.at(parameter.span);
                parameter.item.iter().fold(error, |error, item| item.file.locate(error))
            })?;
        }
        let mut machine = Machine::new(&self.script, text, values, context);
        let mut value =
            machine.run_script(&self.script).map_err(|error| error.name_callers(text))?;
        if self.script.role == Role::Step {
            value = machine.copies.hand_on(value)?;
        }
        let inside = Inside {
            result: self.script.main.result.as_ref().map(|result| result.span),
            first_assertion: self.script.first_assertion,
            false_item: machine.false_item.take(),
        };
        Ok((value, inside))
    }

    fn read(&self, parameter: &Parameter, params: &Input<'_>) -> Result<Value> {
        let name = self.script.parameter_name(parameter.index);
        let Some(input) = params.get(name) else {
            let nearest = text::nearest(name, params.fields().into_iter().map(|(given, _)| given));
            let error = Error::compile(format_args!("missing parameter: @{name}"), parameter.span);
            return Err(match nearest {
                Some(nearest) => error.suggest(Some(format!("@{nearest}"))),
                // Lab sets these two itself, so the advice below would be wrong.
                None if name == "lab" || name == "row" => error,
                None => error.note(format!(
                    "give it with --param {name}:VALUE, with --secret {name}, or under `params`"
                )),
            });
        };
        input.to_value(&parameter.paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    /// The key in each `@parameter.key` of the script itself, with the span of the `@parameter`.
    pub fn keys_of(&self, parameter: &str) -> impl Iterator<Item = (&str, Span)> {
        self.script.uses.iter().filter_map(move |used| match used {
            Use::Parameter { index, keys, span, is_optional: false }
                if self.script.parameter_name(*index) == parameter =>
            {
                Some((keys.first()?.as_str(), *span))
            }
            _ => None,
        })
    }

    /// Whether anything in it can fail on a wrong result.
    pub fn has_check(&self) -> bool {
        self.script.has_check
    }

    /// The errors that a run will raise at the options objects that are written out in it.
    pub fn unknown_options(&self) -> &[Error] {
        &self.script.unknown_options
    }

    /// The constructs that upstream Ferret rejects or evaluates differently, with what to do.
    pub fn differences(&self) -> impl Iterator<Item = Error> {
        let differences = self.script.differences.iter();
        differences.map(|&(span, difference)| Error::script(difference.explanation()).at(span))
    }
}

fn parameters(script: &Resolved) -> Vec<Parameter> {
    let imported = script
        .imported
        .iter()
        .flat_map(|item| item.uses.iter().map(move |used| (used, Some(item))));
    let mut parameters: Vec<Parameter> = Vec::new();
    let mut position_of = vec![None; script.parameter_count()];
    for (used, item) in script.uses.iter().map(|used| (used, None)).chain(imported) {
        let Use::Parameter { index, keys, span, .. } = used else { continue };
        let position = *position_of[*index].get_or_insert_with(|| {
            parameters.push(Parameter {
                index: *index,
                paths: Vec::new(),
                span: *span,
                item: item.cloned(),
            });
            parameters.len() - 1
        });
        parameters[position].paths.push(keys.clone());
    }
    for parameter in &mut parameters {
        sort::ascending(&mut parameter.paths);
    }
    parameters
}
