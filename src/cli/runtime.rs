//! From flags to a runtime, in two steps so that every check comes before any connection.

use super::{Arguments, flags};
use crate::fql::Services;
use crate::runtime::Runtime;
use crate::runtime::builtin::Builtin;

/// A runtime whose flags have been checked.
pub struct Target;

pub fn select(arguments: &Arguments) -> Result<Target, String> {
    match arguments.text(&flags::RUNTIME) {
        "" | "builtin" => Ok(Target),
        _ => Err("unsupported --runtime target".to_owned()),
    }
}

impl Target {
    /// Only the built-in runtime uses `services`.
    pub fn connect(self, services: Services) -> Result<Box<dyn Runtime>, String> {
        Ok(Box::new(Builtin::new(services)))
    }
}
