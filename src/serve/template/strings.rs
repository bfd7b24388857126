//! Template functions on text.

use std::rc::Rc;

use gotmpl::Value;

use super::call::{Arguments, Dictionary, Function, MANY, Outcome, display, give};
use super::{describe, reserve};
use crate::data::Data;
use crate::error::Error;
use crate::pattern::{self, Regex};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";

pub static FUNCTIONS: &[Function] = &[
    Function("toString", 1..=1, |it| give(display(&it.0[0]))),
    Function("upper", 1..=1, |it| give(it.text(0)?.to_uppercase())),
    Function("lower", 1..=1, |it| give(it.text(0)?.to_lowercase())),
    Function("title", 1..=1, |it| give(title(&it.text(0)?))),
    Function("snakecase", 1..=1, |it| give(words(&it.text(0)?).join("_"))),
    Function("kebabcase", 1..=1, |it| give(words(&it.text(0)?).join("-"))),
    Function("camelcase", 1..=1, |it| {
        give(words(&it.text(0)?).iter().map(|word| title(word)).collect::<String>())
    }),
    Function("initials", 1..=1, |it| {
        let text = it.text(0)?;
        give(text.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>())
    }),
    Function("trim", 1..=1, |it| give(it.text(0)?.trim())),
    Function("trimAll", 2..=2, |it| {
        let cut = it.text(0)?;
        give(it.text(1)?.trim_matches(|letter| cut.contains(letter)))
    }),
    Function("trimPrefix", 2..=2, |it| {
        let text = it.text(1)?;
        give(text.strip_prefix(&*it.text(0)?).unwrap_or(&text))
    }),
    Function("trimSuffix", 2..=2, |it| {
        let text = it.text(1)?;
        give(text.strip_suffix(&*it.text(0)?).unwrap_or(&text))
    }),
    Function("nospace", 1..=1, |it| give(it.text(0)?.replace(char::is_whitespace, ""))),
    Function("contains", 2..=2, |it| give(it.text(1)?.contains(&*it.text(0)?))),
    Function("hasPrefix", 2..=2, |it| give(it.text(1)?.starts_with(&*it.text(0)?))),
    Function("hasSuffix", 2..=2, |it| give(it.text(1)?.ends_with(&*it.text(0)?))),
    Function("replace", 3..=3, |it| give(replace(&it.text(2)?, &it.text(0)?, &it.text(1)?)?)),
    Function("repeat", 2..=2, |it| give(repeat(&it.text(1)?, it.count(0))?)),
    Function("substr", 3..=3, |it| {
        let end = usize::try_from(it.integer(1)).unwrap_or(usize::MAX);
        give(it.text(2)?.chars().take(end).skip(it.count(0)).collect::<String>())
    }),
    Function("trunc", 2..=2, |it| {
        let (text, length) = (it.text(1)?, it.integer(0).unsigned_abs() as usize);
        let start = if it.integer(0) < 0 { text.chars().count().saturating_sub(length) } else { 0 };
        give(text.chars().skip(start).take(length).collect::<String>())
    }),
    Function("abbrev", 2..=2, |it| match (it.count(0), it.text(1)?) {
        (width @ 4.., text) if text.chars().count() > width => {
            give(text.chars().take(width - 3).chain("...".chars()).collect::<String>())
        }
        (_, text) => give(text),
    }),
    Function("quote", 0..=MANY, |it| {
        joined(it.texts().map(|text| Data::from(text).to_string()), " ")
    }),
    Function("squote", 0..=MANY, |it| joined(it.texts().map(|text| format!("'{text}'")), " ")),
    Function("cat", 0..=MANY, |it| joined(it.texts(), " ")),
    Function("indent", 2..=2, |it| give(indent(it)?)),
    Function("nindent", 2..=2, |it| give(format!("\n{}", indent(it)?))),
    Function("plural", 3..=3, |it| give(it.text(usize::from(it.integer(2) != 1))?)),
    Function("join", 2..=2, |it| {
        joined(Arguments(it.list(1).unwrap_or(&it.0[1..])).texts(), &it.text(0)?)
    }),
    Function("splitList", 2..=2, |it| Ok(split(it)?.into())),
    Function("split", 2..=2, |it| {
        let parts = split(it)?.into_iter().enumerate();
        let parts = parts.map(|(index, part)| (format!("_{index}").into(), part));
        Ok(parts.collect::<Dictionary>().into())
    }),
    Function("regexMatch", 2..=2, |it| {
        give(regex(it)?.try_is_match(&it.text(1)?).map_err(describe)?)
    }),
    Function("regexFind", 2..=2, |it| {
        give(regex(it)?.find(&it.text(1)?).map_err(describe)?.map_or("", |found| found.get(0)))
    }),
    Function("regexFindAll", 3..=3, |it| {
        let (text, limit, mut all) = (it.text(1)?, at_most(it), Vec::new());
        let searched = regex(it)?.each_match(&text, false, |found| {
            all.push(found.get(0));
            Ok(all.len() < limit)
        });
        searched.map_err(describe)?;
        texts(all.into_iter().take(limit)).map(Value::from)
    }),
    Function("regexSplit", 3..=3, |it| {
        let text = it.text(1)?;
        texts(regex(it)?.split(&text, at_most(it)).map_err(describe)?.into_iter()).map(Value::from)
    }),
    Function("regexReplaceAll", 3..=3, |it| {
        give(regex(it)?.replace_all(&it.text(1)?, &it.text(2)?).map_err(describe)?)
    }),
    Function("randAlpha", 1..=1, |it| random(it, LETTERS)),
    Function("randNumeric", 1..=1, |it| random(it, DIGITS)),
    Function("randAlphaNum", 1..=1, |it| random(it, &[LETTERS, DIGITS].concat())),
];

fn title(text: &str) -> String {
    let mut titled = String::with_capacity(text.len());
    let mut in_word = false;
    for letter in text.chars() {
        if in_word {
            titled.push(letter);
        } else {
            titled.extend(letter.to_uppercase());
        }
        in_word = letter.is_alphanumeric() || letter == '_';
    }
    titled
}

/// In lower case. A word ends at `_`, `-` or a space, or before a capital: `HTTPServer` has two.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    let (mut letters, mut previous) = (text.chars().peekable(), ' ');
    while let Some(letter) = letters.next() {
        let before_small = letters.peek().is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (!previous.is_uppercase() || before_small) {
            spaced.push(' ');
        }
        spaced.push(if matches!(letter, '_' | '-') { ' ' } else { letter });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn repeat(text: &str, count: usize) -> Outcome<String> {
    reserve(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn replace(text: &str, old: &str, new: &str) -> Outcome<String> {
    reserve(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

fn indent(arguments: Arguments<'_>) -> Outcome<String> {
    let margin = repeat(" ", arguments.count(0))?;
    Ok(format!("{margin}{}", replace(&arguments.text(1)?, "\n", &format!("\n{margin}"))?))
}

fn joined(parts: impl Iterator<Item = impl AsRef<str>>, separator: &str) -> Outcome {
    let mut text = String::new();
    for (index, part) in parts.enumerate() {
        reserve(separator.len() + part.as_ref().len())?;
        text.extend([if index > 0 { separator } else { "" }, part.as_ref()]);
    }
    Ok(text.into())
}

fn texts<'a>(parts: impl Iterator<Item = &'a str>) -> Outcome<Vec<Value>> {
    parts.map(|part| reserve(part.len()).map(|()| part.into())).collect()
}

fn split(arguments: Arguments<'_>) -> Outcome<Vec<Value>> {
    let (separator, text) = (arguments.text(0)?, arguments.text(1)?);
    texts(text.split(&*separator).filter(|part| !(separator.is_empty() && part.is_empty())))
}

fn regex(arguments: Arguments<'_>) -> Outcome<Rc<Regex>> {
    pattern::regex(&arguments.text(0)?).map_err(Error::usage)
}

/// A negative number of matches means all of them.
fn at_most(arguments: Arguments<'_>) -> usize {
    usize::try_from(arguments.integer(2)).unwrap_or(usize::MAX)
}

fn random(arguments: Arguments<'_>, alphabet: &str) -> Outcome {
    reserve(arguments.count(0))?;
    let pick = |_| char::from(alphabet.as_bytes()[fastrand::usize(..alphabet.len())]);
    give((0..arguments.count(0)).map(pick).collect::<String>())
}
