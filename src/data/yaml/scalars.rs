//! What a scalar stands for, by the core schema of YAML 1.2: `yes` and `007` are text.

use crate::data::{Data, number};
use crate::error::{Error, Result};

pub fn value(text: &str, is_plain: bool, tag: Option<&str>) -> Result<Data> {
    let Some(tag) = tag else {
        return if is_plain { plain(text) } else { Ok(text.into()) };
    };
    let name = tag.trim_start_matches("tag:yaml.org,2002:");
    let fits: fn(&Data) -> bool = match name {
        "null" => Data::is_null,
        "bool" => Data::is_boolean,
        "int" | "float" => Data::is_number,
        _ => return Ok(text.into()),
    };
    let value = Some(plain(text)?).filter(fits);
    value.ok_or_else(|| Error::usage(format_args!("the value does not fit its tag, `!!{name}`")))
}

fn plain(text: &str) -> Result<Data> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Data::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            numeric(text)?
        }
        _ => text.into(),
    })
}

fn numeric(text: &str) -> Result<Data> {
    // A whole number keeps its digits, however many.
    if let Ok(whole) = text.parse::<serde_json::Number>()
        && number::is_integer(&whole)
    {
        return Ok(whole.into());
    }
    match text.parse::<serde_yaml::Number>() {
        Ok(parsed) => {
            number::parse(&parsed.to_string()).ok_or_else(|| Error::usage(number::NOT_FINITE))
        }
        Err(_) => Ok(text.into()),
    }
}
