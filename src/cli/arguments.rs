//! The flags and positional arguments of one command, checked against the flag table.
//!
//! Every value is checked as it is read, so the getters cannot fail.

use std::env;
use std::time::Duration;

use lexopt::{Arg, ValueExt};

use super::Command;
use super::flags::{self, Flag, Kind};
use crate::error::{Error, Result};
use crate::{duration, text};

pub struct Arguments {
    pub positional: Vec<String>,
    /// Each occurrence of a flag in order, then each variable whose flag is absent.
    values: Vec<(&'static Flag, String)>,
    from_command_line: usize,
}

impl Arguments {
    /// Gives `None` if help is asked for.
    pub fn parse(command: Command, mut parser: lexopt::Parser) -> Result<Option<Self>> {
        let (mut positional, mut values) = (Vec::new(), Vec::new());
        parser.set_short_equals(false);
        let describe = |error: lexopt::Error| Error::usage(error);
        while let Some(argument) = parser.next().map_err(describe)? {
            // One dash or two work for every name, so `-abc` is one flag and not three.
            let (start, separator) = match argument {
                Arg::Value(value) => {
                    positional.push(value.string().map_err(describe)?);
                    continue;
                }
                Arg::Long(name) => (name.to_owned(), "="),
                Arg::Short(letter) => (letter.to_string(), ""),
            };
            let word = match parser.optional_value() {
                Some(rest) => start + separator + &rest.string().map_err(describe)?,
                None => start,
            };
            let (name, value) = word.split_once('=').map_or((&*word, None), |(n, v)| (n, Some(v)));
            if matches!(name, "h" | "help") {
                return Ok(None);
            }
            let flag = find(command, name)?;
            let value = match value {
                Some(value) => value.to_owned(),
                None if flag.kind == Kind::Switch => "true".to_owned(),
                None => (parser.value().and_then(ValueExt::string))
                    .map_err(|_| format!("--{} needs a value: {}", flag.name, flag.usage()))?,
            };
            check(flag, &value).map_err(|why| format!("invalid --{}: {why}", flag.name))?;
            values.push((flag, value));
        }
        let mut arguments = Self { positional, from_command_line: values.len(), values };
        arguments.read_environment(command)?;
        Ok(Some(arguments))
    }

    fn read_environment(&mut self, command: Command) -> Result<()> {
        for (name, value) in env::vars_os() {
            let Some(name) = name.to_str().filter(|name| name.starts_with("LAB_")) else {
                continue;
            };
            let Some(flag) = flags::flags_of(command).find(|flag| flag.variable() == name) else {
                continue;
            };
            // A blank root must not quietly widen the sandbox to the working folder.
            let blank = value.is_empty() && flag.name != flags::POLICY_FS_ROOT.name;
            if blank || self.is_set(flag) {
                continue;
            }
            let value = value.into_string().map_err(|_| format!("{name} is not valid UTF-8"))?;
            check(flag, &value).map_err(|why| format!("invalid {name}: {why}"))?;
            self.values.push((flag, value));
        }
        Ok(())
    }

    /// The flags as they were typed, without the variables.
    pub fn command_line(&self) -> &[(&'static Flag, String)] {
        &self.values[..self.from_command_line]
    }

    fn occurrences(&self, flag: &'static Flag) -> impl Iterator<Item = &str> {
        let given = self.values.iter().filter(move |(known, _)| known.name == flag.name);
        given.map(|(_, value)| value.as_str())
    }

    /// Whether the flag or its variable was given, even as `false`.
    pub fn is_set(&self, flag: &'static Flag) -> bool {
        self.given(flag).is_some()
    }

    /// Whether the flag was on the command line.
    pub fn is_typed(&self, flag: &'static Flag) -> bool {
        self.command_line().iter().any(|(typed, _)| typed.name == flag.name)
    }

    /// The last value that the user gave.
    pub fn given(&self, flag: &'static Flag) -> Option<&str> {
        self.occurrences(flag).last()
    }

    /// The last value given, or else the default, which may be empty.
    pub fn text(&self, flag: &'static Flag) -> &str {
        self.given(flag).unwrap_or(flag.default)
    }

    pub fn switch(&self, flag: &'static Flag) -> bool {
        parse_switch(self.text(flag)).unwrap_or(false)
    }

    /// A number, or a size in bytes.
    pub fn number(&self, flag: &'static Flag) -> u64 {
        parse_size(self.text(flag)).unwrap_or(0)
    }

    /// [`Self::number`], where 0 stands for the default.
    pub fn positive(&self, flag: &'static Flag) -> u64 {
        match self.number(flag) {
            0 => parse_size(flag.default).unwrap_or(1),
            number => number,
        }
    }

    pub fn duration(&self, flag: &'static Flag) -> Duration {
        duration::parse(self.text(flag)).unwrap_or_default()
    }

    /// The entries of all occurrences, or else of the default.
    pub fn list(&self, flag: &'static Flag) -> Vec<&str> {
        let default = (!self.is_set(flag) && !flag.default.is_empty()).then_some(flag.default);
        self.occurrences(flag).chain(default).flat_map(|value| split(value, flag.kind)).collect()
    }

    /// The `name:value` entries with their values unparsed. `None` if one lacks a name or a colon.
    pub fn pairs(&self, flag: &'static Flag) -> Option<Vec<(&str, &str)>> {
        let entries = self.list(flag).into_iter();
        entries
            .map(|entry| entry.trim().split_once(':').filter(|pair| !pair.0.is_empty()))
            .collect()
    }
}

fn find(command: Command, name: &str) -> Result<&'static Flag> {
    let is_named = |flag: &&Flag| !name.is_empty() && (flag.name == name || flag.alias == name);
    flags::flags_of(command).find(is_named).ok_or_else(|| {
        let removed = flags::REMOVED.iter().find(|(removed, _)| *removed == name);
        let owner = Command::ALL.into_iter().find(|&c| flags::flags_of(c).any(|f| is_named(&f)));
        let nearest = text::nearest(name, flags::flags_of(command).map(|flag| flag.name));
        let hint = match (removed, owner, nearest) {
            (Some((_, replacement)), ..) => format!("it was removed; use {replacement}"),
            (_, Some(owner), _) => format!("it belongs to `lab {}`", owner.name()),
            (.., Some(nearest)) => format!("did you mean --{nearest}?"),
            _ => format!("see `lab {} --help`", command.name()),
        };
        Error::usage(format_args!("flag provided but not defined: --{name}; {hint}"))
    })
}

fn check(flag: &Flag, value: &str) -> Result<()> {
    let expected = match flag.kind {
        Kind::Switch if parse_switch(value).is_none() => "true or false",
        Kind::Number if value.parse::<u64>().is_err() => "a whole number, 0 or more",
        Kind::Size if parse_size(value).is_none() => "a size such as 1048576 or 512MiB",
        Kind::Duration if duration::parse(value).is_none() => "a duration such as 30s or 1m30s",
        _ => return Ok(()),
    };
    Err(Error::usage(format!("expected {expected}, got {value:?}")))
}

fn parse_switch(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit: u64 = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        _ => return None,
    };
    number.trim_end().parse::<u64>().ok()?.checked_mul(unit)
}

pub fn split(mut rest: &str, kind: Kind) -> Vec<&str> {
    let mut entries = Vec::new();
    loop {
        let first_comma = rest.find(',').unwrap_or(rest.len());
        // Plain text may hold a stray quote or bracket, which must not swallow the next entry.
        let value = rest[..first_comma].split_once(':').map(|(_, value)| value.trim_start());
        let is_json = value.is_some_and(|value| value.starts_with(['{', '[', '"']));
        let end = match kind {
            Kind::Pairs if !is_json => first_comma,
            _ => unenclosed_comma(rest, kind == Kind::Pairs).unwrap_or(rest.len()),
        };
        entries.push(&rest[..end]);
        match rest.get(end + 1..) {
            Some(after) => rest = after,
            None => return entries,
        }
    }
}

fn unenclosed_comma(text: &str, has_strings: bool) -> Option<usize> {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    text.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' if has_strings => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => return depth == 0,
            _ => {}
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_pairs_split_back() {
        let values =
            [r#""a,\"b:""#, r#"{"k":[1,"}"],"l":2}"#, "[1,2]", "7", "5\" [disk", "", "é:x"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let entry = |index| format!("n{index}:{}", values[random.usize(..values.len())]);
            let entries: Vec<_> = (0..4).map(entry).collect();
            assert_eq!(split(&entries.join(","), Kind::Pairs), entries);
        }
        assert_eq!(split("*.{a,b},c", Kind::List), ["*.{a,b}", "c"]);
    }

    #[test]
    fn every_default_is_a_valid_value() {
        for flag in flags::GROUPS.iter().flat_map(|group| group.flags) {
            assert!(flag.default.is_empty() || check(flag, flag.default).is_ok(), "{}", flag.name);
        }
    }
}
