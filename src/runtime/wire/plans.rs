//! The scripts of one test that the host has compiled.

use crate::error::Result;
use crate::runtime::Script;

/// Oldest first. A script that fails to compile is not kept.
pub struct Plans<Plan>(Vec<(Script, Plan)>);

impl<Plan> Plans<Plan> {
    pub fn get_or_compile(
        &mut self,
        script: &Script,
        compile: impl FnOnce() -> Result<Plan>,
    ) -> Result<&Plan> {
        let index = match self.0.iter().position(|(known, _)| known == script) {
            Some(index) => index,
            None => {
                self.0.push((script.clone(), compile()?));
                self.0.len() - 1
            }
        };
        Ok(&self.0[index].1)
    }

    pub fn newest_first(self) -> impl Iterator<Item = Plan> {
        self.0.into_iter().rev().map(|(_, plan)| plan)
    }
}

impl<Plan> Default for Plans<Plan> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
