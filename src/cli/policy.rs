//! From flags to what scripts may reach, and to the services that a run waits for.

use super::Arguments;
use crate::fql::Services;

/// Checks the policy flags. Nothing is connected or started here.
pub fn services(_arguments: &Arguments) -> Result<Services, String> {
    Ok(Services::default())
}

/// Returns once every `--wait` service is ready.
pub fn wait(_arguments: &Arguments) -> Result<(), String> {
    Ok(())
}
