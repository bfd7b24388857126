//! What the writers of YAML and TOML share.

use std::fmt::Write;

use crate::fql::value::format_float;
use crate::fql::{Error, Result, Value};
use crate::{limits, text};

/// Text in double quotes, with the escapes that both formats know.
pub fn write_quoted(text: &str, out: &mut String) -> Result<()> {
    limits::reserve(text.len())?;
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            // YAML takes these for line breaks, or refuses them.
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                let _ = write!(out, "\\u{:04X}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
    out.push('"');
    Ok(())
}

/// A finite number with a point in it, so that it is read back as a Float.
pub fn write_float(number: f64, out: &mut String) {
    let text = format_float(number);
    let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    out.extend([digits, if digits.contains('.') { "" } else { ".0" }, exponent]);
}

/// For a value that `format` cannot hold. `key` is the nearest one above it, or empty.
pub fn unsupported(format: &str, key: &str, value: &Value) -> Error {
    let place = match key {
        "" => String::new(),
        _ => format!(" at the key {:?}", text::abbreviate(key, 80)),
    };
    let kind = if value.is_int() { "an Int past 64 bits" } else { value.type_name() };
    Error::invalid_argument(format_args!("unsupported value type for {format}: {kind}{place}"))
}
