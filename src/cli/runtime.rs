//! From flags to a runtime, in two steps so that every check comes before any connection.

use super::Arguments;
use super::flags::{self, Flag};
use crate::data::Map;
use crate::error::{Error, Result};
use crate::runtime::target::{Connector, Target};

pub fn select(arguments: &Arguments) -> Result<Connector> {
    let given_options = entries(arguments, &flags::RUNTIME_OPTION)?;
    let target = Target::parse(arguments.text(&flags::RUNTIME))?;

    // The flag lives on for `bin:` alone, and its variable not at all.
    let mut shared = match (arguments.is_typed(&flags::RUNTIME_PARAM), &target) {
        (false, _) => Map::new(),
        (true, Target::Binary(_)) => entries(arguments, &flags::RUNTIME_PARAM)?,
        (true, _) => {
            return Err(Error::usage(
                "flag provided but not defined: --runtime-param is only for bin: runtimes; \
                        use --runtime-option for adapter settings and --param for FQL inputs",
            ));
        }
    };
    let mut options = Map::from_iter(shared.shift_remove_entry("flags"));
    options.extend(given_options);

    for (group, name) in [(&flags::FILE_POLICY, "filesystem"), (&flags::HTTP_POLICY, "HTTP")] {
        let set = group.flags.iter().find(|flag| arguments.is_set(flag));
        if let Some(flag) = set.filter(|_| target != Target::Builtin) {
            return Err(Error::usage(format!(
                "{name} policy options are not supported by {} runtimes, which cannot enforce \
                 them: remove --{} or {}",
                target.kind(),
                flag.name,
                flag.variable()
            )));
        }
    }
    // Their variables may be meant for the engine, which inherits them.
    let typed = flags::BROWSERS.flags.iter().find(|flag| arguments.is_typed(flag));
    if let Some(flag) = typed.filter(|_| target != Target::Builtin) {
        return Err(Error::usage(format!(
            "--{} is not supported by {} runtimes, whose engine chooses its own browser",
            flag.name,
            target.kind()
        )));
    }
    target.configure(&options, shared)
}

/// A later entry replaces an earlier one of its name.
fn entries(arguments: &Arguments, flag: &'static Flag) -> Result<Map> {
    let entry =
        |(name, value): (&str, &str)| Some((name.into(), serde_json::from_str(value).ok()?));
    arguments.pairs(flag).and_then(|pairs| pairs.into_iter().map(entry).collect()).ok_or_else(
        || {
            Error::usage(format!(
                "invalid --{}: expected name:<JSON value> (strings require JSON quotes)",
                flag.name
            ))
        },
    )
}
