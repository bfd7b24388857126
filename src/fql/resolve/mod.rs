//! Gives every name its meaning: variables become slots, and calls get their function. All errors
//! that need no run are found here, in dead branches too.

mod add_ons;
mod answers;
mod calls;
mod captures;
mod differences;
mod expressions;
mod imports;
mod loops;
mod options;
mod scope;
mod writes;

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

pub use self::answers::{Gives, gives};
use self::captures::Captures;
use self::imports::ItemEnd;
pub use self::imports::{Functions, ImportedFile, Imports, Item, Use};
pub use self::loops::visit_top_level_loops;
use self::scope::{Meaning, Scopes};
use self::writes::Literals;
use super::syntax::tree::{
    Assignment, Body, Declaration, Difference, Expression, ExpressionKind, Name, Pattern, Script,
    Statement, Target,
};
use super::{Error, Library, Result, Role, Span, Text};
use crate::sort;

/// How many unknown functions, and how many unknown variables, are kept for one file.
const MAX_MISTAKES: usize = 100;

/// A script that is ready to run.
pub struct Resolved {
    pub role: Role,
    pub main: Routine,
    pub functions: Functions,
    /// The imported declarations that it needs.
    pub imported: Vec<Rc<Item>>,
    /// The names of the parameters whose indexes follow those of the imports.
    parameters: Vec<Text>,
    pub uses: Vec<Use>,
    /// The first unknown library function or wrong arity. As upstream, name errors come before it.
    pub bad_call: Option<Error>,
    pub unknown_options: Vec<Error>,
    pub differences: Vec<(Span, Difference)>,
    /// Whether anything in it can fail on a wrong result.
    pub has_check: bool,
    /// Whether it may change an array or an object that lies inside another.
    pub writes_contents: bool,
    /// Its first `T::` call other than `T::FAIL`.
    pub first_assertion: Option<Span>,
}

/// The script itself, or a `FUNC`. Its arguments are the first slots of its frame.
#[derive(Default)]
pub struct Routine {
    pub statements: Vec<Statement>,
    pub result: Option<Expression>,
    pub level: usize,
    pub slots: usize,
    /// What a call of it gives. This is worked out for test code alone.
    pub gives: Gives,
    /// Set for an imported function, whose spans are in that file.
    pub file: Option<Arc<ImportedFile>>,
}

impl Resolved {
    pub fn parameter_name(&self, index: usize) -> &Text {
        let imported = &self.functions.imports.parameters;
        imported.get(index).unwrap_or_else(|| &self.parameters[index - imported.len()])
    }

    pub fn parameter_count(&self) -> usize {
        self.functions.imports.parameters.len() + self.parameters.len()
    }
}

pub fn resolve(
    script: Script,
    role: Role,
    imports: &Rc<Imports>,
    library: Library,
) -> Result<Resolved> {
    resolve_script(script, role, imports, library, false)
}

/// [`resolve`], with the strings and the library functions among the uses.
pub fn resolve_with_mentions(
    script: Script,
    imports: &Rc<Imports>,
    library: Library,
) -> Result<Resolved> {
    resolve_script(script, Role::Step, imports, library, true)
}

fn resolve_script(
    script: Script,
    role: Role,
    imports: &Rc<Imports>,
    library: Library,
    notes_mentions: bool,
) -> Result<Resolved> {
    let Script { aliases, mut body, differences, .. } = script;
    if role != Role::UnderTest {
        watch_loops(&mut body, role != Role::Step);
    }
    let mut resolver = Resolver::new(library, role, imports, aliases, differences);
    resolver.notes_mentions = notes_mentions;
    let main = resolver.script(body)?;
    match (role, &main.result) {
        (Role::WholeTest, Some(result)) if resolver.is_answer(result) => {
            resolver.uses.push(Use::Check)
        }
        (Role::Assert, Some(result)) if !matches!(result.kind, ExpressionKind::Constant(_)) => {
            resolver.uses.push(Use::Check);
        }
        _ => {}
    }
    let imported = imports.needed_by(&resolver.uses);
    let imported_uses = || imported.iter().flat_map(|item| &item.uses);
    let has_check = resolver
        .uses
        .iter()
        .chain(imported_uses())
        .any(|used| matches!(used, Use::Check | Use::Assertion));
    // Nothing runs after the result is read.
    if let Some(result) = &main.result {
        resolver.literals.note_harmless_use(result, 0);
    }
    let writes_contents = resolver.literals.has_shared_write()
        || resolver.uses.iter().chain(imported_uses()).any(|used| matches!(used, Use::Write));
    let has_imported_assertion = imported_uses().any(|used| matches!(used, Use::Assertion));
    sort::by_key(&mut resolver.differences, |(span, _)| span.start);
    Ok(Resolved {
        role,
        main,
        functions: resolver.functions,
        imported,
        parameters: resolver.parameters,
        uses: resolver.uses,
        bad_call: resolver.bad_calls.into_iter().next(),
        unknown_options: resolver.unknown_options,
        differences: resolver.differences,
        has_check,
        writes_contents,
        first_assertion: resolver.first_assertion.or(has_imported_assertion.then(Span::default)),
    })
}

/// Every name of the script that does not resolve and every wrong arity, in their written order.
pub fn mistakes(script: Script, imports: &Rc<Imports>, library: Library) -> Vec<Error> {
    let mut resolver = Resolver::new(library, Role::Step, imports, script.aliases, Vec::new());
    let mut mistakes = Vec::from_iter(resolver.routine(&mut [], script.body).err());
    mistakes.extend(resolver.scopes.undefined());
    mistakes.extend(resolver.bad_calls);
    sort::by_key(&mut mistakes, |error| error.span.map(|span| span.start));
    mistakes
}

/// Marks the loops at the top of `body` whose values nothing reads: those that stand as statements,
/// and the returned one if `is_result_unread`.
fn watch_loops(body: &mut Body, is_result_unread: bool) {
    visit_top_level_loops(body, &mut |found, is_returned| {
        if is_result_unread || !is_returned {
            found.watched = Some(Vec::new());
        }
    });
}

struct Resolver {
    function_library: Library,
    aliases: HashMap<Text, Text>,
    scopes: Scopes,
    captures: Captures,
    literals: Literals,
    functions: Functions,
    parameters: Vec<Text>,
    uses: Vec<Use>,
    notes_mentions: bool,
    /// Kept for an imported file alone.
    item_ends: Option<Vec<ItemEnd>>,
    unknown_options: Vec<Error>,
    parameter_indexes: HashMap<Text, usize>,
    differences: Vec<(Span, Difference)>,
    role: Role,
    first_assertion: Option<Span>,
    bad_calls: Vec<Error>,
}

impl Resolver {
    fn new(
        library: Library,
        role: Role,
        imports: &Rc<Imports>,
        aliases: HashMap<Text, Text>,
        differences: Vec<(Span, Difference)>,
    ) -> Self {
        Self {
            function_library: library,
            aliases,
            scopes: Scopes::new(imports),
            captures: Captures::default(),
            literals: Literals::default(),
            functions: Functions { imports: Rc::clone(imports), own: Vec::new() },
            parameters: Vec::new(),
            uses: Vec::new(),
            notes_mentions: false,
            item_ends: None,
            unknown_options: Vec::new(),
            parameter_indexes: HashMap::default(),
            differences,
            role,
            first_assertion: None,
            bad_calls: Vec::new(),
        }
    }

    fn script(&mut self, body: Body) -> Result<Routine> {
        let main = self.routine(&mut [], body);
        // An undefined name is reported last, once it is known whether a declaration comes later.
        let main = self.scopes.undefined().next().map_or(main, Err)?;
        std::mem::take(&mut self.captures).check()?;
        if self.role != Role::UnderTest {
            answers::classify_functions(&mut self.functions);
            if self.functions.own.iter().any(|function| function.gives == Gives::Answer) {
                self.uses.push(Use::Check);
            }
        }
        Ok(main)
    }

    /// Resolves in the frame that is open.
    fn routine(&mut self, parameters: &mut [Name], body: Body) -> Result<Routine> {
        let Body { functions, mut statements, mut result } = body;
        let level = self.scopes.level();
        for parameter in parameters {
            self.scopes.declare(parameter, Meaning::Constant)?;
        }
        self.scopes.start_block();
        let first_index = self.functions.end();
        for function in &functions {
            let (index, arity) = (self.functions.end(), function.parameters.len());
            self.scopes
                .declare(&mut function.name.clone(), Meaning::Function { index, arity, level })?;
            self.functions.own.push(Routine::default());
            self.captures.add_function();
        }
        let mut functions = (first_index..).zip(functions).peekable();
        for position in 0..=statements.len() {
            while let Some((index, function)) =
                functions.next_if(|(_, function)| function.position <= position)
            {
                self.function(index, function)?;
                self.end_item(Some(index));
            }
            if let Some(statement) = statements.get_mut(position) {
                self.statement(statement)?;
                self.end_item(None);
            }
        }
        self.optional(&mut result)?;
        let (level, slots) = (level as usize, self.scopes.slots() as usize);
        Ok(Routine { statements, result, level, slots, ..Routine::default() })
    }

    fn end_item(&mut self, function: Option<usize>) {
        if let Some(ends) = self.item_ends.as_mut().filter(|_| self.scopes.level() == 0) {
            ends.push(ItemEnd { function, uses: self.uses.len(), slots: self.scopes.slots() });
        }
    }

    /// Notes a use of what an import declares, or may declare.
    fn note_use(&mut self, used: Use) {
        if self.item_ends.is_some() || !self.functions.imports.is_empty() {
            self.uses.push(used);
        }
    }

    fn function(&mut self, index: usize, mut declaration: Declaration) -> Result<()> {
        if self.role != Role::UnderTest {
            watch_loops(&mut declaration.body, false);
        }
        let own_index = index - self.functions.first_own();
        self.captures.open.push(own_index);
        self.scopes.open_frame();
        let mut routine = self.routine(&mut declaration.parameters, declaration.body)?;
        self.scopes.close_frame();
        self.captures.open.pop();
        if let Some(result) = &mut routine.result {
            calls::mark_tail_calls(result, index);
        }
        self.functions.own[own_index] = routine;
        Ok(())
    }

    /// Resolves in a scope of its own.
    fn scoped(&mut self, resolve: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.scopes.open();
        resolve(self)?;
        self.scopes.close();
        Ok(())
    }

    fn statement(&mut self, statement: &mut Statement) -> Result<()> {
        match statement {
            Statement::Bind { pattern, mutable, value } => {
                self.expression(value)?;
                self.pattern(
                    pattern,
                    if *mutable { Meaning::Variable } else { Meaning::Constant },
                )?;
                // What a later script does with an import's variable is not known here.
                if let (Pattern::Name(name), None) = (pattern, &self.item_ends) {
                    self.literals.note_declaration(name.place, value);
                }
                Ok(())
            }
            Statement::Assign(assignment) => self.assignment(assignment),
            Statement::Delete(target) => self.target(target, "DELETE"),
            Statement::Loop(statement)
            | Statement::Expression(Expression { kind: ExpressionKind::Loop(statement), .. }) => {
                self.for_loop(statement)
            }
            Statement::Expression(expression) => {
                if let ExpressionKind::Recover(guarded, recovery) = &mut expression.kind
                    && let ExpressionKind::Loop(inner) = &mut guarded.kind
                {
                    self.for_loop(inner)?;
                    return self.recovery(recovery);
                }
                self.expression(expression)?;
                self.note_unread(expression);
                Ok(())
            }
        }
    }

    /// Notes a value that nothing reads, which in test code may be a check.
    fn note_unread(&mut self, expression: &Expression) {
        if self.is_answer(expression) {
            self.uses.push(Use::Check);
            if !matches!(expression.kind, ExpressionKind::Wait(_)) {
                self.differences.push((expression.span, Difference::UnreadAnswer));
            }
        }
    }

    fn is_answer(&self, expression: &Expression) -> bool {
        self.role != Role::UnderTest && gives(expression, &self.functions) == Gives::Answer
    }

    /// Gives the index of `@name`.
    fn parameter(&mut self, name: &Text, span: Span) -> usize {
        let imported = &self.functions.imports.parameters;
        let index = *self.parameter_indexes.entry(name.clone()).or_insert_with(|| {
            imported.iter().position(|known| known == name).unwrap_or_else(|| {
                self.parameters.push(name.clone());
                imported.len() + self.parameters.len() - 1
            })
        });
        self.uses.push(Use::Parameter { index, keys: Vec::new(), is_optional: false, span });
        index
    }

    fn pattern(&mut self, pattern: &mut Pattern, meaning: Meaning) -> Result<()> {
        match pattern {
            Pattern::Ignore => Ok(()),
            Pattern::Name(name) => self.scopes.declare(name, meaning),
            Pattern::Array(items, _) => {
                items.iter_mut().try_for_each(|item| self.pattern(item, meaning))
            }
            Pattern::Object(fields, _) => {
                fields.iter_mut().try_for_each(|(_, field)| self.pattern(field, meaning))
            }
        }
    }

    fn assignment(&mut self, assignment: &mut Assignment) -> Result<()> {
        self.target(&mut assignment.target, "an assignment")?;
        self.expression(&mut assignment.value)
    }

    fn look_up(&mut self, variable: &mut Name) -> Option<Meaning> {
        let meaning = self.scopes.look_up(variable)?;
        self.captures.note_use(variable);
        self.literals.note_use(variable.place);
        if variable.place.level == 0 {
            self.note_use(Use::Slot(variable.place.slot));
        }
        Some(meaning)
    }

    fn target(&mut self, target: &mut Target, role: &str) -> Result<()> {
        let variable = &mut target.variable;
        let meaning = self.look_up(variable);
        match target.members.len() {
            0 => {}
            1 if self.literals.note_write(variable.place) => {}
            _ => self.uses.push(Use::Write),
        }
        let (name, span) = (&variable.text, variable.span);
        match meaning {
            Some(Meaning::Function { .. }) => Err(Error::compile(
                format_args!("'{name}' is a function, so {role} cannot change it"),
                span,
            )),
            Some(Meaning::Constant) if target.members.is_empty() => {
                Err(Error::compile(format_args!("Variable '{name}' cannot be reassigned"), span)
                    .note("only a variable declared with VAR can be"))
            }
            _ => target.members.iter_mut().try_for_each(|member| self.expression(&mut member.key)),
        }
    }
}
