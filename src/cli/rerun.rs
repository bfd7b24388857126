//! The command that runs the failed tests again.

use super::flags::{self, Flag, Kind};
use super::{Arguments, arguments, parameters};
use crate::report::Rerun;
use crate::secrets::{self, MASK};

/// This command without its selection and its report file. It ends up in logs, so any value that
/// may be a credential is left out.
pub fn rerun(arguments: &Arguments) -> Rerun {
    let mut words = vec!["lab".to_owned(), "run".to_owned()];
    for (flag, value) in arguments.command_line() {
        let mut dropped = flags::SELECTION.flags.iter().copied().chain([&flags::JUNIT]);
        if dropped.any(|dropped| dropped.name == flag.name) {
            continue;
        }
        let values = match flag.kind {
            Kind::Pairs => arguments::split(value, flag.kind),
            _ => vec![value.as_str()],
        };
        for value in values {
            let mut word = match flag.kind {
                Kind::Switch if value == "true" => format!("--{}", flag.name),
                _ => format!("--{}={}", flag.name, without_credentials(flag, value)),
            };
            secrets::mask_declared(&mut word);
            words.push(word);
        }
    }
    if arguments.is_set(&flags::SHARD) && !arguments.is_typed(&flags::SHARD) {
        words.push("--shard=1/1".to_owned());
    }
    Rerun(words)
}

fn without_credentials(flag: &Flag, value: &str) -> String {
    let is_private = |name: &str| {
        parameters::sounds_secret(value)
            || flag.name == flags::RUNTIME_OPTION.name && matches!(name.trim(), "headers" | "path")
    };
    match value.split_once(':').filter(|(name, _)| is_private(name)) {
        Some((name, _)) if flag.kind == Kind::Pairs => format!("{name}:{MASK}"),
        Some(_) if flag.name == flags::POLICY_HTTP_DEFAULT_HEADERS.name => MASK.to_owned(),
        _ => value.to_owned(),
    }
}
