//! From flags to servers, for `lab run`, `lab check` and `lab serve`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::flags::{self, Flag};
use super::{Arguments, print};
use crate::error::{Error, Result};
use crate::limits;
use crate::report::render::printable;
use crate::serve::{self, Entry, Hosts, Log, ServerKind, Servers};

/// Opens the ports of what `--serve` and `--mock` name.
pub fn bind(arguments: &Arguments) -> Result<Servers> {
    // A test may well ask for a missing route, and each such reply carries its own cause.
    bind_with(arguments, &flags::SERVE, |_, _| ())
}

/// The files given to `--mock`, which are not tests.
pub fn mock_files(arguments: &Arguments) -> Result<Vec<PathBuf>> {
    Ok(entries(arguments, &flags::MOCK, ServerKind::Mock)?
        .into_iter()
        .map(|mock| mock.path)
        .collect())
}

pub fn check_mocks(arguments: &Arguments) -> Result<()> {
    entries(arguments, &flags::MOCK, ServerKind::Mock)?.iter().try_for_each(serve::check_mock)
}

/// `lab serve`, for which a signal is the normal way to end.
pub fn command(arguments: &Arguments) -> Result<()> {
    if !arguments.positional.is_empty() {
        return Err(Error::usage(
            "`lab serve` takes no arguments; use --static DIR or --mock FILE",
        ));
    }
    let servers = bind_with(arguments, &flags::STATIC, |alias, message| {
        let line = format!("mock {alias:?}: {}\n", printable(message));
        let _ = io::stderr().write_all(line.as_bytes());
    })?;
    let lines = servers.iter().map(|server| {
        let kind = if server.entry.kind == ServerKind::Mock { " mock API" } else { "" };
        format!("Serving{kind} {:?} at {}\n", server.entry.alias, server.url)
    });
    let lines: String = lines.collect();
    if lines.is_empty() {
        return Err(Error::usage("nothing to serve; use --static DIR or --mock FILE"));
    }
    servers.serve_during(|| {
        print(&lines)?;
        while limits::sleep(Duration::MAX).is_ok() {}
        Ok(())
    })
}

fn bind_with(arguments: &Arguments, folders: &'static Flag, log: Log) -> Result<Servers> {
    let hosts =
        Hosts::new(arguments.given(&flags::SERVE_BIND), arguments.given(&flags::SERVE_HOST))?;
    let mut all = entries(arguments, folders, ServerKind::Static)?;
    all.extend(entries(arguments, &flags::MOCK, ServerKind::Mock)?);
    Servers::bind(all, &hosts, log)
}

fn entries(arguments: &Arguments, flag: &'static Flag, kind: ServerKind) -> Result<Vec<Entry>> {
    arguments.list(flag).into_iter().map(|text| Entry::parse(kind, text)).collect()
}
