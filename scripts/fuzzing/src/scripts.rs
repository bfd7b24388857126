//! FQL from text to result. With no services, a script reaches no file, socket or browser.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lab::error::Error;
use lab::fql::{Input, Services};
use lab::journal;
use lab::limits::Budget;
use lab::runtime::builtin::Builtin;
use lab::runtime::{Compiler, Job, Role, Runtime, Script};
use serde::de::IgnoredAny;

use crate::{Target, listed, stretched};

pub const FQL: Target = Target {
    name: "fql",
    run: |input| {
        let script =
            Arc::new(Script { name: String::new(), text: stretched(input), role: Role::Assert });
        // Compiling has no excuse to be slow, so no deadline hides it.
        let unhurried = Budget { timeout: Duration::MAX, memory: usize::MAX };
        match unhurried.run(|| Compiler::default().program(&script, &[])) {
            Ok(_) => run(script.text.clone(), r#"{"key":"a","big":9007199254740993}"#),
            Err(failure) => check_failure(&script, failure),
        }
    },
    seeds: || {
        let mut seeds = listed(&[
            "RETURN \x02(1 ? \x021\x02 : 2)\x02",
            "RETURN \x02[{a: LENGTH(\x021\x02)?}]\x02",
            "RETURN \x02(FOR _ IN [1] RETURN \x021\x02)\x02",
            "RETURN \x02`${\x021\x02}`\x02",
        ]);
        collect_scripts(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures"), &mut seeds);
        seeds
    },
    words: || {
        let functions = lab::runtime::families().flat_map(|family| family.functions);
        functions.fold(SYNTAX.to_owned(), |words, function| words + " " + function.names[0] + "(")
    },
};

const SYNTAX: &str = r#"RETURN DISPATCH DELETE QUERY USING NONE NULL LET VAR USE WAITFOR WHILE DO IN
    LIKE NOT FOR TRUE FALSE MATCH WHEN FUNC AND OR AS DISTINCT FILTER SORT LIMIT COLLECT COUNT ASC
    DESC INTO KEEP WITH ALL ANY AT LEAST AGGREGATE EVENT TIMEOUT OPTIONS EVERY BACKOFF JITTER EXISTS
    VALUE ONE TRIGGER ON ERROR FAIL RETRY DELAY @given :: .. ... ?. ?? ?: => <- += -= *= /= == != <=
    >= =~ !~ && || [*] [**] [? [~ ${ /* */ // \u 9223372036854775807 -9223372036854775808 4294967296
    1e308 5e-324 0.5 1ms 106751d é 😀 ´"#;

/// Runs a script with the JSON `given` as its one parameter.
pub fn run(text: String, given: &str) {
    let script = &Arc::new(Script { name: "fuzz".to_owned(), text, role: Role::WholeTest });
    let (runtime, compiler) = (Builtin::new(Services::default()), &Compiler::default());
    let (mut executor, params) = (
        runtime.executor(false),
        &Input::Object { maps: &[], own: &[("given", Input::Json(given))] },
    );
    match executor.run(Job { script, imports: &[], params, compiler }).and_then(|it| it.to_json()) {
        Ok(json) => drop(serde_json::from_str::<IgnoredAny>(&json).expect("a result is JSON")),
        Err(failure) => check_failure(script, failure),
    }
    executor.end_attempt(None).expect("nothing is open");
    journal::take();
}

fn check_failure(script: &Script, error: Error) {
    assert!(!error.message.is_empty(), "an error has a message");
    assert!(
        error.span.is_none_or(|span| script.text.get(Range::from(span)).is_some()),
        "a span is in the script"
    );
}

/// Every `.fql` file, and the script of each case in a `.txt` file.
fn collect_scripts(folder: &Path, seeds: &mut Vec<Vec<u8>>) {
    for entry in fs::read_dir(folder).expect("the fixtures are there").flatten() {
        let path = entry.path();
        let text = || fs::read_to_string(&path).unwrap_or_default();
        match path.extension().and_then(|extension| extension.to_str()) {
            _ if path.is_dir() => collect_scripts(&path, seeds),
            Some("fql") => seeds.push(text().into()),
            Some("txt") => {
                let mut script = String::new();
                for line in text().lines().filter(|line| !line.starts_with('#')) {
                    match line.starts_with("=> ") || line.starts_with("!! ") {
                        true => seeds.push(std::mem::take(&mut script).into()),
                        false => script.extend([line, "\n"]),
                    }
                }
            }
            _ => {}
        }
    }
}
