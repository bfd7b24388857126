//! Regular expressions and globs.

use std::rc::Rc;

use super::arguments::{flag, limit};
use super::strings::{array_of, lower};
use crate::fql::Purpose::Question;
use crate::fql::{Call, Error, Family, Function, Result, Value};
use crate::pattern::{self, Groups, InvalidPattern, Regex};
use crate::sort;

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Patterns", functions: &[
    Function::new(&["LIKE"], "text, glob, ignoreCase?", like,
        "Whether the whole text fits a glob: `*`, `?`, `[a-c]`, `[!abc]`, `{a,b}`.").purpose(Question),
    Function::new(&["REGEX_TEST"], "text, pattern", test,
        "Whether a pattern in Go's RE2 syntax matches anywhere in the text.").purpose(Question),
    Function::new(&["REGEX_FIND"], "text, pattern", find,
        "The first match as `{match, groups, named}`, or NONE."),
    Function::new(&["REGEX_FIND_ALL"], "text, pattern", find_all, "Every match, each as `REGEX_FIND` gives it."),
    Function::new(&["REGEX_REPLACE"], "text, pattern, new", replace,
        "Replaces every match; `$1`, `${name}` and `$$` expand in `new`."),
    Function::new(&["REGEX_SPLIT"], "text, pattern, limit?", split, "The parts between matches, at most `limit`."),
]};

pub fn regex_argument(call: &Call<'_>, index: usize) -> Result<Rc<Regex>> {
    compile(call, index, call.string(index)?)
}

/// Compiles `pattern`, which came from the argument at `index`.
pub fn compile(call: &Call<'_>, index: usize, pattern: &str) -> Result<Rc<Regex>> {
    pattern::regex(pattern).map_err(|reason| {
        call.invalid(index, format_args!("must be a valid regular expression ({reason})"))
    })
}

pub fn invalid_glob(call: &Call<'_>, index: usize, reason: &InvalidPattern) -> Error {
    call.invalid(index, format_args!("must be a valid glob ({reason})"))
}

fn like(call: &Call<'_>) -> Result<Value> {
    let matches = |text: &str, glob: &str| {
        let glob = pattern::glob(glob).map_err(|reason| invalid_glob(call, 1, &reason))?;
        Ok(glob.try_matches(text)?.into())
    };
    let (text, glob) = (call.string(0)?, call.string(1)?);
    if flag(call, 2)? { matches(&lower(text), &lower(glob)) } else { matches(text, glob) }
}

fn test(call: &Call<'_>) -> Result<Value> {
    let text = call.string(0)?;
    Ok(regex_argument(call, 1)?.try_is_match(text)?.into())
}

/// The pattern of a function whose result has a key for each name.
fn regex_with_distinct_names(call: &Call<'_>) -> Result<Rc<Regex>> {
    let regex = regex_argument(call, 1)?;
    let mut names: Vec<_> = regex.names().iter().map(|(name, _)| name).collect();
    sort::ascending(&mut names);
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(call.invalid(1, format_args!("must not name two groups `{}`", pair[0]))),
        None => Ok(regex),
    }
}

fn match_object(regex: &Regex, groups: &Groups<'_>) -> Value {
    let named = regex.names().iter().map(|(name, number)| (&**name, groups.get(*number).into()));
    Value::object([
        ("match", groups.get(0).into()),
        ("groups", groups.iter().skip(1).collect()),
        ("named", Value::object(named)),
    ])
}

fn find(call: &Call<'_>) -> Result<Value> {
    let (text, regex) = (call.string(0)?, regex_with_distinct_names(call)?);
    Ok(regex.find(text)?.map(|groups| match_object(&regex, &groups)).into())
}

fn find_all(call: &Call<'_>) -> Result<Value> {
    let (text, regex, mut found) = (call.string(0)?, regex_with_distinct_names(call)?, Vec::new());
    regex.each_match(text, true, |groups| {
        found.push(match_object(&regex, groups));
        Ok::<_, Error>(true)
    })?;
    Ok(found.into())
}

fn replace(call: &Call<'_>) -> Result<Value> {
    let (text, new) = (call.string(0)?, call.string(2)?);
    Ok(regex_argument(call, 1)?.replace_all(text, new)?.into())
}

fn split(call: &Call<'_>) -> Result<Value> {
    let (text, limit) = (call.string(0)?, limit(call, 2)?);
    array_of(regex_argument(call, 1)?.split(text, limit)?)
}
