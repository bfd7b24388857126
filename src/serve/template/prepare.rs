//! One pass over a parsed template. It finds unknown names, which gotmpl would report only when it
//! ran into them, notes which fields are read, and adds what gotmpl's evaluator lacks.

use std::mem;

use gotmpl::parse::{
    BranchNode, CommandNode, Expr, ListNode, Node, PipeNode, Pos, SmolStr, TextNode,
};

use super::{MAIN, functions};
use crate::error::{Error, Result};
use crate::text;

/// A function that checks the budget and passes its argument on. No template can spell this name.
pub const CHECK: &str = " check";

/// Built-in functions that make text, and so can double it at each call.
const PRINTERS: &[&str] = &["print", "printf", "println", "html", "js", "urlquery"];
const OTHER_BUILT_INS: &[&str] = &["and", "or", "not", "len", "index", "slice", "call"];
/// In Sprig these change their first argument. gotmpl's values cannot be changed.
const MUTATORS: &[&str] = &["set", "unset", "merge", "mergeOverwrite"];

/// The fields of a request.
const FIELDS: [&str; 5] = ["Method", "Path", "Query", "Headers", "Body"];

/// The top-level fields that templates may read. Others need not be built.
#[derive(Default)]
pub struct Fields {
    all: bool,
    names: Vec<SmolStr>,
}

impl Fields {
    pub fn includes(&self, name: &str) -> bool {
        self.all || self.names.iter().any(|field| field == name)
    }

    fn add(&mut self, path: &[SmolStr]) {
        match path.first() {
            None => self.all = true,
            Some(name) if self.names.len() < 64 => self.names.push(name.clone()),
            Some(name) => self.all |= !self.includes(name),
        }
    }
}

pub fn prepare(trees: &mut [(SmolStr, ListNode)], reads: &mut Fields) -> Result<()> {
    let defined: Vec<_> = trees.iter().map(|(name, _)| name.clone()).collect();
    trees.iter_mut().try_for_each(|(name, tree)| {
        let is_main = *name == MAIN;
        let variables = vec!["$".into()];
        Pass { defined: &defined, reads, variables, loops: 0, is_main, dot_is_request: is_main }
            .repeatable(tree)
    })
}

struct Pass<'a> {
    defined: &'a [SmolStr],
    reads: &'a mut Fields,
    /// Those in scope.
    variables: Vec<SmolStr>,
    loops: usize,
    /// Whether `$` is the request. A template from `define` may be given anything.
    is_main: bool,
    dot_is_request: bool,
}

impl Pass<'_> {
    /// Writing checks the budget, so a list that can run many times starts by writing nothing.
    fn repeatable(&mut self, list: &mut ListNode) -> Result<()> {
        list.nodes.insert(0, Node::Text(TextNode { pos: list.pos, text: "".into() }));
        self.list(list)
    }

    fn list(&mut self, list: &mut ListNode) -> Result<()> {
        list.nodes.iter_mut().try_for_each(|node| match node {
            Node::List(list) => self.list(list),
            Node::Action(action) => self.pipeline(&mut action.pipe),
            Node::If(branch) => self.branch(branch, Self::list),
            Node::With(branch) => {
                self.branch(branch, |pass, body| pass.with_other_dot(body, Self::list))
            }
            Node::Range(branch) => self.branch(branch, |pass, body| {
                pass.loops += 1;
                pass.with_other_dot(body, Self::repeatable).map(|()| pass.loops -= 1)
            }),
            Node::Break(_) | Node::Continue(_) if self.loops == 0 => {
                Err(Error::usage("`break` and `continue` belong inside a `range`"))
            }
            Node::Template(call) if !self.defined.contains(&call.name) => {
                Err(Error::usage(format!("no template named {:?} is defined", call.name)))
            }
            Node::Template(call) => match &mut call.pipe {
                Some(pipe) => self.pipeline(pipe),
                None => Ok(()),
            },
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => Ok(()),
        })
    }

    fn with_other_dot(
        &mut self,
        list: &mut ListNode,
        visit: fn(&mut Self, &mut ListNode) -> Result<()>,
    ) -> Result<()> {
        let outer = mem::replace(&mut self.dot_is_request, false);
        visit(self, list).map(|()| self.dot_is_request = outer)
    }

    fn read(&mut self, path: &[SmolStr], is_of_request: bool) -> Result<()> {
        self.reads.add(path);
        let Some(name) = path.first().filter(|name| is_of_request && !FIELDS.contains(&&***name))
        else {
            return Ok(());
        };
        let hint = match text::nearest(name, FIELDS) {
            Some(near) => format!("did you mean `.{near}`?"),
            None => format!("it has .{}", FIELDS.join(", .")),
        };
        Err(Error::usage(format!("a request has no field `.{name}`; {hint}")))
    }

    fn branch(
        &mut self,
        branch: &mut BranchNode,
        body: fn(&mut Self, &mut ListNode) -> Result<()>,
    ) -> Result<()> {
        let outer = self.variables.len();
        self.pipeline(&mut branch.pipe)?;
        body(self, &mut branch.body)?;
        branch.else_body.iter_mut().try_for_each(|list| self.list(list))?;
        self.variables.truncate(outer);
        Ok(())
    }

    fn pipeline(&mut self, pipe: &mut PipeNode) -> Result<()> {
        let pos = pipe.pos;
        let discarded = pipe.decl.first().is_some_and(|name| name == "$_");
        for mut command in mem::take(&mut pipe.commands) {
            command.args.iter_mut().try_for_each(|argument| self.expression(argument))?;
            let name = match command.args.first() {
                Some(Expr::Identifier(_, name)) => name.clone(),
                _ => SmolStr::default(),
            };
            if name == "printf" {
                widen_printed_numbers(&mut command, &mut pipe.commands);
            }
            let variable = match command.args.get(1) {
                Some(Expr::Variable(_, name, fields)) if fields.is_empty() => Some(name.clone()),
                _ => None,
            };
            pipe.commands.push(command);
            if PRINTERS.contains(&&*name) {
                pipe.commands.push(call(pos, CHECK, None));
            } else if MUTATORS.contains(&&*name) {
                if let Some(variable) = variable {
                    let commands = mem::take(&mut pipe.commands);
                    let store = PipeNode { pos, decl: vec![variable], commands, is_assign: true };
                    pipe.commands.push(CommandNode { pos, args: vec![Expr::Pipe(pos, store)] });
                } else if discarded {
                    return Err(Error::usage(format!(
                        "`{name}` changes only a variable: put the dictionary in one first, as in \
                         {{{{ $body := .Body }}}}"
                    )));
                }
            }
        }
        self.variables.extend(pipe.decl.iter().cloned());
        Ok(())
    }

    fn expression(&mut self, expression: &mut Expr) -> Result<()> {
        match expression {
            Expr::Dot(_) => self.reads.add(&[]),
            Expr::Field(_, path) => self.read(path, self.dot_is_request)?,
            Expr::Variable(_, name, path) if name == "$" => self.read(path, self.is_main)?,
            Expr::Variable(_, name, _) if !self.variables.contains(name) => {
                return Err(Error::usage(format!("variable {name:?} is not defined")));
            }
            Expr::Identifier(_, name) => return check_function(name),
            Expr::Pipe(_, pipe) => return self.pipeline(pipe),
            Expr::Chain(_, inner, _) => return self.expression(inner),
            _ => {}
        }
        Ok(())
    }
}

fn call(pos: Pos, name: &'static str, argument: Option<Expr>) -> CommandNode {
    let function = Expr::Identifier(pos, SmolStr::new_static(name));
    CommandNode { pos, args: [function].into_iter().chain(argument).collect() }
}

fn check_function(name: &str) -> Result<()> {
    let names = || functions().map(|it| it.0).chain([PRINTERS, OTHER_BUILT_INS].concat());
    if names().any(|known| known == name) {
        return Ok(());
    }
    let hint = text::nearest(name, names()).map(|near| format!("; did you mean `{near}`?"));
    Err(Error::usage(format!("function {name:?} is not defined{}", hint.unwrap_or_default())))
}

/// A whole number in a request stays an integer, which `%.2f` would refuse to print.
fn widen_printed_numbers(printf: &mut CommandNode, before: &mut Vec<CommandNode>) {
    let Some(Expr::String(pos, format)) = printf.args.get(1).cloned() else { return };
    if format.contains("%[") || format.contains('*') {
        return;
    }
    let format = format.replace("%%", "");
    let verbs = format.split('%').skip(1).map(|rest| rest.chars().find(char::is_ascii_alphabetic));
    for (index, verb) in verbs.enumerate() {
        if !matches!(verb, Some('e' | 'E' | 'f' | 'F' | 'g' | 'G')) {
            continue;
        }
        let piped = index + 2 == printf.args.len() && !before.is_empty();
        if let Some(argument) = printf.args.get_mut(index + 2) {
            let commands = vec![call(pos, "float64", Some(argument.clone()))];
            let pipe = PipeNode { pos, decl: Vec::new(), commands, is_assign: false };
            *argument = Expr::Pipe(pos, pipe);
        } else if piped {
            before.push(call(pos, "float64", None));
        }
    }
}
