//! A `FUNC` can be called before its declaration, but not before that of a variable which it uses.

use std::cmp::Reverse;

use crate::fql::syntax::tree::Name;
use crate::fql::{Error, Result};
use crate::sort;

/// Slots are given out in the order of declaration, so within a frame they tell what came first.
/// What an inner function does counts for the one around it that shares a frame with the name.
#[derive(Default)]
pub struct Captures {
    /// The functions that are being resolved, outermost first.
    pub open: Vec<usize>,
    /// A function, and a variable from beside it that it uses.
    uses: Vec<(usize, Name)>,
    /// For each function, those beside it that call it.
    callers: Vec<Vec<usize>>,
    /// The other calls: the function, its name there, and how many slots its frame had by then.
    calls: Vec<(usize, Name, u32)>,
}

impl Captures {
    pub fn add_function(&mut self) {
        self.callers.push(Vec::new());
    }

    pub fn note_use(&mut self, variable: &Name) {
        if let Some(&function) = self.open.get(variable.place.level as usize) {
            self.uses.push((function, variable.clone()));
        }
    }

    /// `level` is that of the frame in which `function` is declared.
    pub fn note_call(&mut self, function: usize, level: u32, name: &Name, slots: u32) {
        match self.open.get(level as usize) {
            Some(&caller) => self.callers[function].push(caller),
            None => self.calls.push((function, name.clone(), slots)),
        }
    }

    pub fn check(mut self) -> Result<()> {
        let mut last_needed: Vec<Option<&Name>> = vec![None; self.callers.len()];
        sort::by_key(&mut self.uses, |(_, variable)| Reverse(variable.place.slot));
        let mut pending = Vec::new();
        for (function, variable) in &self.uses {
            pending.push(*function);
            while let Some(function) = pending.pop() {
                if last_needed[function].is_none() {
                    last_needed[function] = Some(variable);
                    pending.extend(&self.callers[function]);
                }
            }
        }
        for (function, call, slots) in &self.calls {
            if let Some(variable) = last_needed[*function].filter(|name| name.place.slot >= *slots)
            {
                let (variable, function) = (&variable.text, &call.text);
                let message = format_args!(
                    "Variable '{variable}' is not defined yet, and this call of '{function}' uses it"
                );
                return Err(Error::compile(message, call.span));
            }
        }
        Ok(())
    }
}
