//! Gives every name its meaning: variables become slots, and calls get their function. All errors
//! that need no run are found here, in dead branches too.

mod calls;
mod expressions;
mod loops;
mod scope;

use foldhash::HashMap;

pub use self::loops::visit_top_level_loops;
use self::scope::{Meaning, Scopes};
use super::syntax::tree::{
    Alias, Assignment, Body, Callee, Declaration, Difference, Expression, Kind, Name, Pattern,
    Place, Script, Statement, Target,
};
use super::value::arithmetic::Operator;
use super::{Error, Growth, Library, Result, Span, Text};

/// A script that is ready to run.
pub struct Resolved {
    pub main: Routine,
    pub functions: Vec<Routine>,
    /// Each `@name`, with its first use.
    pub parameters: Vec<(Text, Span)>,
    pub differences: Vec<(Span, Difference)>,
    pub asserts: bool,
}

/// The script itself, or a `FUNC`. Its arguments are the first slots of its frame.
#[derive(Default)]
pub struct Routine {
    pub statements: Vec<Statement>,
    pub result: Option<Expression>,
    pub level: usize,
    pub slots: usize,
}

pub fn resolve(script: Script, library: Library) -> Result<Resolved> {
    let Script { aliases, mut body, differences } = script;
    visit_top_level_loops(&mut body, &mut |found, _| found.watched = Some(Vec::new()));
    let mut resolver = Resolver {
        library,
        aliases,
        scopes: Scopes::default(),
        functions: Vec::new(),
        parameters: Vec::new(),
        parameter_indexes: HashMap::default(),
        differences,
        asserts: false,
        writes: Vec::new(),
        bad_call: None,
    };
    let main = resolver.routine(&mut [], body);
    // An undefined name is reported last, once it is known whether a declaration comes later.
    let main = resolver.scopes.undefined().map_or(main, Err)?;
    let Resolver { functions, parameters, mut differences, asserts, bad_call, .. } = resolver;
    differences.sort_by_key(|(span, _)| span.start);
    bad_call.map_or(Ok(Resolved { main, functions, parameters, differences, asserts }), Err)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Write {
    To(Place),
    /// To an array or an object.
    Contents,
    /// A `FUNC` is called.
    Any,
}

struct Resolver {
    library: Library,
    aliases: Vec<Alias>,
    scopes: Scopes,
    functions: Vec<Routine>,
    parameters: Vec<(Text, Span)>,
    parameter_indexes: HashMap<Text, usize>,
    differences: Vec<(Span, Difference)>,
    asserts: bool,
    /// What the code so far may change, in order.
    writes: Vec<Write>,
    /// The first unknown library function or wrong arity. As upstream, name errors come before it.
    bad_call: Option<Error>,
}

impl Resolver {
    fn routine(&mut self, parameters: &mut [Name], body: Body) -> Result<Routine> {
        let Body { functions, mut statements, mut result } = body;
        let level = self.scopes.open_frame();
        for parameter in parameters {
            self.scopes.declare(parameter, Meaning::Constant)?;
        }
        let first_index = self.functions.len();
        for function in &functions {
            let meaning =
                Meaning::Function { index: self.functions.len(), arity: function.parameters.len() };
            self.scopes.declare(&mut function.name.clone(), meaning)?;
            self.functions.push(Routine::default());
        }
        let mut functions = (first_index..).zip(functions).peekable();
        for position in 0..=statements.len() {
            while let Some((index, function)) =
                functions.next_if(|(_, function)| function.position <= position)
            {
                self.function(index, function)?;
            }
            if let Some(statement) = statements.get_mut(position) {
                self.statement(statement)?;
            }
        }
        self.optional(&mut result)?;
        Ok(Routine { statements, result, level, slots: self.scopes.close_frame() })
    }

    fn function(&mut self, index: usize, mut declaration: Declaration) -> Result<()> {
        let mut routine = self.routine(&mut declaration.parameters, declaration.body)?;
        if let Some(result) = &mut routine.result {
            calls::mark_tail_calls(result, index);
        }
        self.functions[index] = routine;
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
                self.pattern(pattern, if *mutable { Meaning::Variable } else { Meaning::Constant })
            }
            Statement::Assign(assignment) => self.assignment(assignment),
            Statement::Delete(target) => {
                self.writes.push(Write::Contents);
                self.target(target, "a delete")
            }
            Statement::Loop(statement)
            | Statement::Expression(Expression { kind: Kind::Loop(statement), .. }) => {
                self.for_loop(statement)
            }
            Statement::Expression(expression) => self.expression(expression),
        }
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
        let Assignment { target, operator, value, growth } = assignment;
        self.target(target, "an assignment")?;
        let earlier_writes = self.writes.len();
        self.expression(value)?;
        let changes_nothing = self.writes.len() == earlier_writes;
        self.writes.push(if target.members.is_empty() {
            Write::To(target.variable.place)
        } else {
            Write::Contents
        });
        if target.members.is_empty() && operator.is_none() && changes_nothing {
            let place = target.variable.place;
            *growth = growth_of(value).and_then(|(growth, base)| {
                let is_target = match &base.kind {
                    Kind::Local(slot) => place.slot == *slot && place.level == self.scopes.level(),
                    Kind::Variable(name) => name.place == place,
                    _ => false,
                };
                is_target.then_some(growth)
            });
        }
        Ok(())
    }

    fn target(&mut self, target: &mut Target, role: &str) -> Result<()> {
        let variable = &mut target.variable;
        let meaning = self.scopes.look_up(variable);
        let (name, span) = (&variable.text, variable.span);
        match meaning {
            Some(Meaning::Function { .. }) => Err(Error::compile(
                format_args!("Function '{name}' cannot be used as {role} target"),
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

/// If `value` only adds to its first operand: what it adds, and that operand.
fn growth_of(value: &Expression) -> Option<(Growth, &Expression)> {
    match &value.kind {
        Kind::Arithmetic(Operator::Add, operands) => match &operands[0].kind {
            Kind::Arithmetic(Operator::Add, _) => growth_of(&operands[0]),
            _ => Some((Growth::Text, &operands[0])),
        },
        Kind::Template(parts) => Some((Growth::Text, parts.first()?)),
        Kind::Array(items) => {
            items.first().filter(|item| item.spread).map(|item| (Growth::Items, &item.value))
        }
        Kind::Call(call) => {
            let Callee::Library(function, _) = call.callee else { return None };
            match (function.growth?, call.arguments.as_slice()) {
                (growth @ Growth::Text, [first, _, ..]) | (growth @ Growth::Items, [first, _]) => {
                    Some((growth, first))
                }
                _ => None,
            }
        }
        _ => None,
    }
}
