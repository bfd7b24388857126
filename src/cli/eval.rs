//! `lab eval`: one script, with its result as JSON on stdout.

use std::io;
use std::path::Path;

use super::{Arguments, budget, flags, policy, print, runtime};
use crate::data::{Data, Map};
use crate::runtime::{Runtime, Script};
use crate::{limits, text};

pub fn command(arguments: &Arguments) -> Result<(), String> {
    let services = policy::services(arguments)?;
    let runtime = runtime::select(arguments)?.connect(services)?;
    let text = match (arguments.given(&flags::EXPRESSION), arguments.positional.first()) {
        (Some(text), _) => Ok(text.to_owned()),
        (_, Some(path)) if path != "-" => text::read_file(Path::new(path)),
        _ => text::read(io::stdin()),
    };
    let script = Script { name: "-".into(), text: text.map_err(|error| error.to_string())? };
    let result = execute(arguments, &*runtime, &script, Map::new());
    runtime.close().map_err(|failure| failure.message)?;
    print(&(result? + "\n"))
}

pub fn execute(
    arguments: &Arguments,
    runtime: &dyn Runtime,
    script: &Script,
    mut values: Map,
) -> Result<String, String> {
    for (name, value) in arguments.pairs(&flags::PARAM).ok_or("invalid --param")? {
        values
            .insert(name.into(), serde_json::from_str(value).unwrap_or_else(|_| Data::from(value)));
    }
    let params: Vec<_> = values.iter().map(|(name, value)| (name.as_str(), value)).collect();
    let work = || {
        let mut executor = runtime.executor(false);
        let output = budget(arguments).run(|| executor.run(script, &params));
        budget(arguments).run(|| executor.end_attempt(None).and(executor.close())).and(output)
    };
    let output =
        crossbeam::scope(|scope| limits::spawn_scoped_worker(scope, work).ok()?.join().ok());
    let output =
        output.ok().flatten().ok_or("internal error")?.map_err(|failure| failure.message)?;
    Ok(String::from_utf8_lossy(&output.json).into_owned())
}
