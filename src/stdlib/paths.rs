//! Paths with `/` between their parts, as text. Nothing here touches a file.

use super::arguments::{as_text, list};
use super::patterns::invalid_glob;
use crate::fql::Purpose::Question;
use crate::fql::{Call, Family, Function, Result, Value};
use crate::{limits, pattern};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Paths", functions: &[
    Function::new(&["PATH::BASE"], "path", base, "The last part."),
    Function::new(&["PATH::CLEAN"], "path", clean, "The path with `.`, `..` and doubled slashes resolved."),
    Function::new(&["PATH::DIR"], "path", directory, "All but the last part, cleaned."),
    Function::new(&["PATH::EXT"], "path", extension, "The last part from its last dot, or an empty String."),
    Function::new(&["PATH::IS_ABS"], "path", is_absolute, "Whether it starts with `/`.").purpose(Question),
    Function::new(&["PATH::JOIN"], "parts...", join, "Joins the arguments, or an Array's items, and cleans the result."),
    Function::new(&["PATH::MATCH"], "glob, path", matches,
        "Whether the path fits `*`, `?`, `[a-c]` and `[^abc]`; the wildcards stop at `/`.").purpose(Question),
    Function::new(&["PATH::SEPARATE"], "path", separate, "The text up to and with the last slash, and the rest."),
]};

fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn cleaned(path: &str) -> Result<Value> {
    let (root, mut parts) = (if path.starts_with('/') { "/" } else { "" }, Vec::new());
    for part in path.split('/') {
        limits::check()?;
        match part {
            "" | "." => {}
            ".." if parts.pop_if(|last| *last != "..").is_some() || !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    if root.is_empty() && parts.is_empty() {
        return Ok(".".into());
    }
    Ok([root, &parts.join("/")].concat().into())
}

pub fn base(call: &Call<'_>) -> Result<Value> {
    let path = call.string(0)?;
    let last = path.rsplit('/').find(|part| !part.is_empty());
    Ok(last.unwrap_or(if path.is_empty() { "." } else { "/" }).into())
}

pub fn clean(call: &Call<'_>) -> Result<Value> {
    cleaned(call.string(0)?)
}

pub fn directory(call: &Call<'_>) -> Result<Value> {
    cleaned(split(call.string(0)?).0)
}

pub fn extension(call: &Call<'_>) -> Result<Value> {
    let (_, name) = split(call.string(0)?);
    Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
}

pub fn is_absolute(call: &Call<'_>) -> Result<Value> {
    Ok(call.string(0)?.starts_with('/').into())
}

fn join(call: &Call<'_>) -> Result<Value> {
    let mut parts = list(call, 0, "a String", as_text)?;
    parts.retain(|part| !part.is_empty());
    limits::reserve(parts.iter().map(|part| part.len()).sum())?;
    if parts.is_empty() { Ok("".into()) } else { cleaned(&parts.join("/")) }
}

pub fn matches(call: &Call<'_>) -> Result<Value> {
    let (glob, path) = (call.string(0)?, call.string(1)?);
    let glob = pattern::path_glob(glob).map_err(|reason| invalid_glob(call, 0, &reason))?;
    Ok(glob.try_matches(path)?.into())
}

pub fn separate(call: &Call<'_>) -> Result<Value> {
    let (directory, name) = split(call.string(0)?);
    Ok(Value::from_iter([directory, name]))
}
