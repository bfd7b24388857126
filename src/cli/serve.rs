//! From flags to running servers, for `lab run` and `lab serve`.

use std::path::PathBuf;

use super::Arguments;
use crate::data::Map;

/// The servers of a run. They live until this is dropped.
#[derive(Default)]
pub struct Servers {
    /// `@lab.static`: the URL of each alias.
    pub folders: Map,
    /// `@lab.mock`.
    pub mocks: Map,
}

/// Starts what `--serve` and `--mock` name.
pub fn start(_arguments: &Arguments) -> Result<Servers, String> {
    Ok(Servers::default())
}

/// The files given to `--mock`, which are not tests.
pub fn mock_files(_arguments: &Arguments) -> Result<Vec<PathBuf>, String> {
    Ok(Vec::new())
}

/// `lab serve`. Signals are watched already: see `limits::interrupted`.
pub fn command(_arguments: &Arguments) -> Result<(), String> {
    Err("nothing to serve".to_owned())
}
