//! The command that runs the failed tests again.

use super::flags::{self, Flag, Kind};
use super::{Arguments, arguments};
use crate::case::params;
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
            secrets::mask_name(&mut word);
            words.push(word);
        }
    }
    if arguments.is_set(&flags::SHARD) && !arguments.is_typed(&flags::SHARD) {
        words.push("--shard=1/1".to_owned());
    }
    Rerun(words)
}

fn without_credentials(flag: &Flag, value: &str) -> String {
    let holds_credential = |name: &str, text: &str| {
        let data = params::parse_value(text).unwrap_or_else(|_| text.into());
        !secrets::credentials_in_parameter(name, &data).is_empty()
    };
    if flag.name == flags::POLICY_HTTP_DEFAULT_HEADERS.name && holds_credential("", value) {
        return MASK.to_owned();
    }
    let Some((name, text)) = value.split_once(':').filter(|_| flag.kind == Kind::Pairs) else {
        return value.to_owned();
    };
    let opens_runtime = flag.name == flags::RUNTIME_OPTION.name
        && matches!(name.trim(), "headers" | "cookies" | "path");
    if opens_runtime || holds_credential(name, text) {
        return format!("{name}:{MASK}");
    }
    format!("{name}:{}", secrets::mask(text))
}
