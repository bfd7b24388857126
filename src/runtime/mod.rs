//! Where scripts run. Every runtime takes text and parameters and gives JSON, so that a suite
//! behaves alike on all of them.

mod binary;
pub mod builtin;
pub mod diagnosis;
mod http;
mod reply;
pub mod target;
#[cfg(feature = "wire")]
pub mod wire;

use std::ops::Range;
use std::path::Path;

use crate::data::Params;
use crate::limits::Halt;

/// Shared by all workers. Every call is bounded by the calling thread's `limits::Budget`.
pub trait Runtime: Send + Sync {
    fn version(&self) -> Result<String, Failure>;

    /// The state for one case. `repeats` says that its scripts may run more than once.
    fn executor(&self, repeats: bool) -> Box<dyn Executor + '_>;

    /// Whether [`Output::false_item`] can be known here.
    fn observes_loops(&self) -> bool {
        false
    }

    /// How many scripts it runs at once. Further tests wait their turn before their time starts.
    fn max_concurrency(&self) -> usize {
        usize::MAX
    }

    /// Releases connections and processes at the end of the command. Workers that ignored their
    /// deadline may still hold executors.
    fn close(&self) -> Result<(), Failure> {
        Ok(())
    }
}

/// Runs the scripts of one case. It stays on its worker thread.
pub trait Executor {
    fn run(&mut self, script: &Script, params: &Params<'_>) -> Result<Output, Failure>;

    /// Closes what the attempt's scripts left open. `artifacts` is given after a failure, and is
    /// the folder (not yet created) in which to save evidence first.
    fn end_attempt(&mut self, _artifacts: Option<&Path>) -> Result<(), Failure> {
        Ok(())
    }

    /// Releases the case's plans.
    fn close(self: Box<Self>) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Output {
    /// The result as JSON. Empty stands for `null`.
    pub json: Vec<u8>,
    /// The first item for which a loop at the script's top level returned `false`.
    pub false_item: Option<FalseItem>,
}

#[derive(Debug)]
pub struct FalseItem {
    /// The bytes of the script that returned `false`.
    pub span: Range<usize>,
    /// Which item it was, such as `row = {"id":2}`.
    pub item: String,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    /// Upstream's short text, then the detail. This is what `expect.error.contains` searches.
    pub message: String,
    /// Lines to show below the message: hints, paths that differ, callers.
    pub notes: Vec<String>,
    /// The bytes of the script at fault.
    pub span: Option<Range<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The script's own compile or run error: the only kind that a test may expect.
    Script,
    Halt(Halt),
    /// The runtime, its transport, a browser or a cleanup failed.
    Fault,
}

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), notes: Vec::new(), span: None }
    }

    pub fn fault(message: impl Into<String>) -> Self {
        Self::new(Cause::Fault, message)
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::new(Cause::Halt(halt), halt.to_string())
    }
}

/// The compiled scripts of one case, oldest first. A script that fails to compile is not kept.
pub struct Plans<Plan>(Vec<(Script, Plan)>);

impl<Plan> Plans<Plan> {
    pub fn get_or_compile(
        &mut self,
        script: &Script,
        compile: impl FnOnce() -> Result<Plan, Failure>,
    ) -> Result<&Plan, Failure> {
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
