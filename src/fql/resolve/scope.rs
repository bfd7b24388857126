//! Which names are visible, and which slot each variable has.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::Imports;
use crate::fql::syntax::tree::{Name, Place};
use crate::fql::{Error, Result, Text};
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Constant,
    Variable,
    /// `level` is that of the frame in which it is declared.
    Function {
        index: usize,
        arity: usize,
        level: u32,
    },
}

struct Binding {
    name: Name,
    meaning: Meaning,
    /// The binding of the same name that this one hides.
    hidden: Option<usize>,
}

struct Scope {
    first_binding: usize,
    /// The value of `Scopes::opened` just after it was opened.
    number: usize,
}

/// The first use of a name that nothing visible declared.
struct Undefined {
    name: Name,
    /// The scopes that were open then are those with a number up to this one that still are.
    opened: usize,
    suggestion: Option<Text>,
    declared_later: bool,
}

pub struct Scopes {
    /// What is visible where nothing else has its name.
    imports: Rc<Imports>,
    bindings: Vec<Binding>,
    visible: HashMap<Text, usize>,
    scopes: Vec<Scope>,
    opened: usize,
    /// How many slots each enclosing function has used. A slot is never used for a second variable.
    frames: Vec<u32>,
    /// Library functions called by a bare name, with the value of `opened` at the latest call.
    called: HashMap<Text, usize>,
    /// The names that a `COLLECT` has taken out of scope.
    collected: HashSet<Text>,
    undefined: Option<Undefined>,
}

impl Scopes {
    /// Opens the script's own frame, whose first slots are those of the imports.
    pub fn new(imports: &Rc<Imports>) -> Self {
        let mut scopes = Self {
            imports: Rc::clone(imports),
            bindings: Vec::new(),
            visible: HashMap::default(),
            scopes: Vec::new(),
            opened: 0,
            frames: vec![imports.slots()],
            called: HashMap::default(),
            collected: HashSet::default(),
            undefined: None,
        };
        scopes.open();
        scopes
    }

    /// What the script's own frame declares.
    pub fn take_top_level(&mut self) -> impl Iterator<Item = (Text, (Meaning, Place))> {
        self.bindings
            .drain(..)
            .map(|Binding { name, meaning, .. }| (name.text, (meaning, name.place)))
    }

    fn find(&self, name: &Text) -> Option<(Meaning, Place)> {
        match self.visible.get(name) {
            Some(&index) => Some((self.bindings[index].meaning, self.bindings[index].name.place)),
            None => self.imports.names.get(name).copied(),
        }
    }

    /// Enters a function.
    pub fn open_frame(&mut self) {
        self.frames.push(0);
        self.open();
    }

    pub fn close_frame(&mut self) {
        self.close();
        self.frames.pop();
    }

    pub fn level(&self) -> u32 {
        self.frames.len() as u32 - 1
    }

    pub fn open(&mut self) {
        self.opened += 1;
        self.scopes.push(Scope { first_binding: self.bindings.len(), number: self.opened });
    }

    pub fn close(&mut self) {
        self.clear();
        self.scopes.pop();
    }

    /// Ends the variables of the current scope, at a `COLLECT`.
    pub fn collect(&mut self) {
        let ended = &self.bindings[self.current().first_binding..];
        self.collected.extend(ended.iter().map(|binding| binding.name.text.clone()));
        self.clear();
    }

    /// Forgets the names of the current scope.
    fn clear(&mut self) {
        let first = self.current().first_binding;
        for Binding { name, hidden, .. } in self.bindings.drain(first..).rev() {
            match hidden {
                Some(index) => self.visible.insert(name.text, index),
                None => self.visible.remove(&name.text),
            };
        }
    }

    fn current(&self) -> &Scope {
        self.scopes.last().unwrap_or(&Scope { first_binding: 0, number: 0 })
    }

    /// The variables of the current scope, in the order of their declaration.
    pub fn variables(&self) -> impl Iterator<Item = &Name> {
        self.bindings[self.current().first_binding..].iter().map(|binding| &binding.name)
    }

    /// How many slots the current function has used so far.
    pub fn slots(&self) -> u32 {
        self.frames[self.level() as usize]
    }

    pub fn new_slot(&mut self) -> u32 {
        let level = self.level() as usize;
        self.frames[level] += 1;
        self.frames[level] - 1
    }

    /// Fails if the current scope has that name already.
    pub fn require_new(&self, name: &Name, meaning: Meaning) -> Result<()> {
        if self.visible.get(&name.text).is_some_and(|&index| index >= self.current().first_binding)
        {
            let what = if let Meaning::Function { .. } = meaning { "Function" } else { "Variable" };
            return Err(Error::compile(
                format_args!("{what} '{}' is already defined", name.text),
                name.span,
            ));
        }
        Ok(())
    }

    pub fn declare(&mut self, name: &mut Name, meaning: Meaning) -> Result<()> {
        self.require_new(name, meaning)?;
        let scope = self.current().number;
        if !matches!(meaning, Meaning::Function { .. }) {
            if self.called.get(&name.text).is_some_and(|&opened| opened >= scope) {
                return Err(conflict(name));
            }
            name.place = Place { level: self.level(), slot: self.new_slot() };
        }
        if let Some(undefined) = &mut self.undefined {
            undefined.declared_later |=
                undefined.name.text == name.text && scope <= undefined.opened;
        }
        let hidden = self.visible.insert(name.text.clone(), self.bindings.len());
        self.bindings.push(Binding { name: name.clone(), meaning, hidden });
        Ok(())
    }

    /// Sets the name's place. If nothing declares it, that is kept for [`Scopes::undefined`].
    pub fn look_up(&mut self, name: &mut Name) -> Option<Meaning> {
        let Some((meaning, place)) = self.find(&name.text) else {
            if self.undefined.is_none() {
                let suggestion = text::nearest(&name.text, self.names(false)).map(Text::from);
                self.undefined = Some(Undefined {
                    name: name.clone(),
                    opened: self.opened,
                    suggestion,
                    declared_later: false,
                });
            }
            return None;
        };
        name.place = place;
        Some(meaning)
    }

    /// The `FUNC` that a call of `name` means, if any.
    pub fn callee(&mut self, name: &Name) -> Result<Option<Meaning>> {
        match self.find(&name.text).map(|(meaning, _)| meaning) {
            function @ Some(Meaning::Function { .. }) => Ok(function),
            Some(_) if self.visible.contains_key(&name.text) => Err(conflict(name)),
            _ => {
                self.called.insert(name.text.clone(), self.opened);
                Ok(None)
            }
        }
    }

    /// The visible functions, or the visible variables.
    pub fn names(&self, functions: bool) -> impl Iterator<Item = &str> {
        let own = self.bindings.iter().map(|binding| (&binding.name.text, binding.meaning));
        let imported = self.imports.names.iter().map(|(name, (meaning, _))| (name, *meaning));
        own.chain(imported)
            .filter(move |(_, meaning)| matches!(meaning, Meaning::Function { .. }) == functions)
            .map(|(name, _)| name.as_str())
    }

    pub fn undefined(&mut self) -> Option<Error> {
        let Undefined { name: Name { text, span, .. }, suggestion, declared_later, .. } =
            self.undefined.take()?;
        Some(if text == Name::ITEM {
            Error::compile(
                "Syntax error: '.' is the current item only in an array operator or a WHEN of WAITFOR",
                span,
            )
        } else if declared_later {
            Error::compile(
                format_args!("Variable '{text}' is not defined yet: it is declared further down"),
                span,
            )
        } else {
            let error = Error::compile(format_args!("Variable '{text}' is not defined"), span);
            if self.collected.contains(&text) {
                error.note("COLLECT ends the loop's earlier variables; keep them with INTO")
            } else {
                error.suggest(suggestion)
            }
        })
    }
}

fn conflict(name: &Name) -> Error {
    let text = &name.text;
    Error::compile(format_args!("'{text}' is a variable here, so it cannot be called"), name.span)
        .note("rename the variable, or write the call in another letter case")
}
