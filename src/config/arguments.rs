//! The words of a command line, checked against the flag table.

use lexopt::{Arg, ValueExt};

use super::flags::{self, Flag, FlagKind};
use super::{Command, values};
use crate::error::{Error, Result};
use crate::text;

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<String>,
    /// Each occurrence of a flag, in order.
    pub flags: Vec<(&'static Flag, String)>,
    /// The words after a mistake are read all the same, since they may name a report.
    pub mistakes: Vec<Error>,
}

enum Word {
    Positional(String),
    Flag(&'static Flag, String),
    Help,
}

impl Arguments {
    /// Gives `None` if help is asked for.
    pub fn parse(command: Command, mut parser: lexopt::Parser) -> Option<Self> {
        let mut arguments = Self::default();
        parser.set_short_equals(false);
        while let Some(word) = next_word(command, &mut parser).transpose() {
            match word {
                Ok(Word::Positional(text)) => arguments.positional.push(text),
                Ok(Word::Flag(flag, value)) => arguments.flags.push((flag, value)),
                Ok(Word::Help) if arguments.mistakes.is_empty() => return None,
                Ok(Word::Help) => {}
                Err(mistake) => arguments.mistakes.push(mistake),
            }
        }
        Some(arguments)
    }
}

fn next_word(command: Command, parser: &mut lexopt::Parser) -> Result<Option<Word>> {
    // One dash or two work for every name, so `-abc` is one flag and not three.
    let (start, separator) = match parser.next().map_err(Error::usage)? {
        None => return Ok(None),
        Some(Arg::Value(value)) => {
            return Ok(Some(Word::Positional(value.string().map_err(Error::usage)?)));
        }
        Some(Arg::Long(name)) => (name.to_owned(), "="),
        Some(Arg::Short(letter)) => (letter.to_string(), ""),
    };
    let word = match parser.optional_value() {
        Some(rest) => start + separator + &rest.string().map_err(Error::usage)?,
        None => start,
    };
    let (name, value) = word.split_once('=').map_or((&*word, None), |(n, v)| (n, Some(v)));
    if matches!(name, "h" | "help") {
        return Ok(Some(Word::Help));
    }
    let (flag, value) = match find(command, name) {
        Ok(flag) => (flag, value),
        Err(error) if separator.is_empty() => {
            letter_and_value(command, &word, name).ok_or(error)?
        }
        Err(error) => return Err(error),
    };
    let value = match value {
        Some(value) => value.to_owned(),
        None if flag.kind == FlagKind::Switch => "true".to_owned(),
        None => parser.value().and_then(ValueExt::string).map_err(|_| {
            Error::usage(format_args!("--{} needs a value: {}", flag.name, flag.usage()))
        })?,
    };
    values::check(flag, &value)
        .map_err(|error| error.context(format_args!("invalid --{}", flag.name)))?;
    Ok(Some(Word::Flag(flag, value)))
}

/// Reads `c2` as `-c 2`, unless `name`, its start, looks like a long name: `-fail-fats` is a slip.
fn letter_and_value<'a>(
    command: Command,
    word: &'a str,
    name: &str,
) -> Option<(&'static Flag, Option<&'a str>)> {
    let (letter, value) = word.split_at_checked(1)?;
    let flag = flags::flags_of(command).find(|flag| flag.alias == letter)?;
    let long_names = flags::GROUPS.iter().flat_map(|group| group.flags).map(|flag| flag.name);
    let is_long_name = flags::REMOVED.iter().any(|(removed, _)| *removed == name)
        || text::nearest(name, long_names).is_some();
    (!is_long_name && values::check(flag, value).is_ok()).then_some((flag, Some(value)))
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
