//! `lab serve`, for which a signal is the normal way to end.

use std::time::Duration;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::limits;
use crate::report::print;
use crate::report::render::printable;
use crate::runner::Scope;
use crate::serve::{ServerKind, Servers};

pub fn command(scope: &Scope, mut config: Config) -> Result<()> {
    if !config.positional.is_empty() {
        return Err(Error::usage(
            "`lab serve` takes no arguments; use --static DIR or --mock FILE",
        ));
    }
    config.read_project()?;
    let (hosts, entries) = (config.hosts()?, config.servers()?);
    if entries.is_empty() {
        return Err(Error::usage("nothing to serve; use --static DIR or --mock FILE"));
    }
    let servers = Servers::bind(entries, &hosts, &config.access()?, |alias, message| {
        super::say(&format!("mock {alias:?}: {}", printable(message)));
    })?;
    let servers = servers.start(scope)?;
    let lines = servers.iter().map(|server| {
        let kind = if server.entry.kind == ServerKind::Mock { " mock API" } else { "" };
        format!("Serving{kind} {:?} at {}\n", server.entry.alias, server.url)
    });
    print(lines.collect::<String>())?;
    while limits::sleep(Duration::MAX).is_ok() {}
    Ok(())
}
