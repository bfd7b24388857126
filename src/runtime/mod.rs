//! Where scripts run. Every runtime takes text and parameters and gives JSON, so that a suite
//! behaves alike on all of them.

mod binary;
pub mod builtin;
mod diagnosis;
mod ferret_errors;
mod http;
pub mod json_error;
mod reply;
pub mod target;
#[cfg(feature = "wire")]
pub mod wire;

use std::path::Path;

use crate::data::Params;
use crate::error::Result;
use crate::fql::Inside;
pub use crate::fql::Role;

/// Shared by all workers. Every call is bounded by the calling thread's `limits::Budget`.
pub trait Runtime: Send + Sync {
    fn version(&self) -> Result<String>;

    /// The state for one case. `repeats` says that its scripts may run more than once.
    fn executor(&self, repeats: bool) -> Box<dyn Executor + '_>;

    /// How many scripts it runs at once. Further tests wait their turn before their time starts.
    fn max_concurrency(&self) -> usize {
        usize::MAX
    }

    /// Releases connections and processes at the end of the command. Workers that ignored their
    /// deadline may still hold executors.
    fn close(&self) -> Result<()> {
        Ok(())
    }
}

/// Runs the scripts of one case. It stays on its worker thread.
pub trait Executor {
    fn run(&mut self, script: &Script, params: &Params<'_>) -> Result<Output>;

    /// Closes what the attempt's scripts left open. `artifacts` is given after a failure, and is
    /// the folder (not yet created) in which to save evidence first.
    fn end_attempt(&mut self, _artifacts: Option<&Path>) -> Result<()> {
        Ok(())
    }

    /// Releases the case's plans.
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    pub name: String,
    pub text: String,
    pub role: Role,
}

#[derive(Debug, Default)]
pub struct Output {
    /// The result as JSON. Empty stands for `null`.
    pub json: Vec<u8>,
    /// Only the built-in runtime sees inside a script.
    pub inside: Option<Inside>,
}

/// The compiled scripts of one case, oldest first. A script that fails to compile is not kept.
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
