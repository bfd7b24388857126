//! `lab run`.

use super::{Arguments, budget, eval, policy, print, runtime, serve};
use crate::data::Map;
use crate::runtime::Script;
use crate::source;

pub fn command(arguments: &Arguments) -> Result<(), String> {
    let services = policy::services(arguments)?;
    let target = runtime::select(arguments)?;
    policy::wait(arguments)?;
    let runtime = target.connect(services)?;
    serve::mock_files(arguments)?;
    let locations = arguments.positional.iter();
    let files: Vec<_> = locations.flat_map(|l| budget(arguments).run(|| source::list(l))).collect();
    let servers = serve::start(arguments)?;
    let lab = serde_json::json!({"static": servers.folders, "mock": servers.mocks});
    let mut failed = 0;
    for file in &files {
        let name = file.name();
        let result = budget(arguments).run(|| file.read()).and_then(|text| {
            let params = Map::from_iter([("lab".to_owned(), lab.clone())]);
            eval::execute(arguments, &*runtime, &Script { name: name.into(), text }, params)
        });
        failed += usize::from(result.is_err());
        print(&match result {
            Ok(_) => format!("PASS file={name:?} duration=0s attempts=1 times=1\n"),
            Err(e) => format!("FAIL file={name:?} duration=0s attempts=1 times=1 error={e:?}\n"),
        })?;
    }
    print(&format!("DONE passed={} failed={failed} duration=0s\n", files.len() - failed))?;
    runtime.close().map_err(|failure| failure.message)?;
    if failed > 0 || files.is_empty() { Err("has errors".to_owned()) } else { Ok(()) }
}
