//! The string form of values, and their short form in messages.

use std::fmt::Write;

use encoding_rs::UTF_8;

use super::{Text, Value, json};
use crate::data::number;
use crate::duration::Nanoseconds;
use crate::fql::Result;
use crate::secrets::{FieldName, MASK};
use crate::{limits, text};

const PREVIEW_CHARACTERS: usize = 120;

impl Value {
    /// What `+`, templates and `TO_STRING` give.
    #[inline]
    pub fn to_text(&self) -> Result<Text> {
        if let Self::String(text) = self {
            return Ok(text.clone());
        }
        let mut text = Text::new();
        self.append_to(&mut text)?;
        Ok(text)
    }

    /// Adds the string form to `out`.
    pub fn append_to(&self, out: &mut Text) -> Result<()> {
        let mut push = |piece: &str| {
            limits::reserve(piece.len())?;
            out.push_str(piece);
            Ok(())
        };
        match self {
            Self::None => Ok(()),
            Self::Bool(value) => push(if *value { "true" } else { "false" }),
            Self::Int(value) => push(itoa::Buffer::new().format(*value)),
            Self::LongInt(value) => push(value.as_str()),
            Self::Float(value) => push(&format_float(*value)),
            Self::Duration(value) => push(&Nanoseconds(*value).to_string()),
            Self::DateTime(value) => push(&value.to_string()),
            Self::Range(start, end) => push(&format!("{start}..{end}")),
            Self::String(text) => push(text),
            Self::Binary(bytes) => push(&UTF_8.decode_without_bom_handling(bytes).0),
            Self::Array(_) | Self::Object(_) => push(&json::to_string(self)?),
            Self::Host(host) => push(&host.to_text()?),
        }
    }

    /// The start of the value, as a script would write it, with credentials masked. It never fails
    /// and never touches a host.
    pub fn preview(&self) -> String {
        let mut out = String::new();
        self.write_preview(FieldName::default(), &mut out);
        text::abbreviate(&out, PREVIEW_CHARACTERS)
    }

    /// The type and the preview, such as `String "7"`.
    pub fn describe(&self) -> String {
        match self {
            Self::None => self.type_name().to_owned(),
            Self::Host(host) if host.summary().is_none() => self.type_name().to_owned(),
            _ => format!("{} {}", self.type_name(), self.preview()),
        }
    }

    fn write_preview(&self, name: FieldName, out: &mut String) {
        // Stopping once there is enough also ends the walk over a cycle.
        let full = |out: &String| out.len() > 4 * PREVIEW_CHARACTERS;
        let quote =
            |text: &str| serde_json::Value::from(text::excerpt(text, 0, PREVIEW_CHARACTERS));
        let _ = match self {
            Self::None => write!(out, "NONE"),
            Self::Float(value) if value.fract() == 0.0 && value.abs() < 1e6 => {
                write!(out, "{value:.1}")
            }
            Self::DateTime(value) => write!(out, "{}", value.rfc3339()),
            Self::String(text) => write!(out, "{}", quote(&name.mask(text))),
            Self::Int(value) if name.mask(itoa::Buffer::new().format(*value)) == MASK => {
                write!(out, "{MASK}")
            }
            Self::Binary(bytes) => write!(out, "<{} bytes>", bytes.len()),
            Self::Host(host) if let Some(summary) = host.summary() => {
                return summary.write_preview(name, out);
            }
            Self::Host(host) => write!(out, "<{}>", host.type_name()),
            Self::Array(array) => {
                out.push('[');
                for (index, item) in array.items().iter().enumerate() {
                    if full(out) {
                        break;
                    }
                    out.push_str(if index == 0 { "" } else { ", " });
                    item.write_preview(name, out);
                }
                write!(out, "]")
            }
            Self::Object(object) => {
                out.push('{');
                for (index, (key, value)) in object.fields().iter().enumerate() {
                    if full(out) {
                        break;
                    }
                    let _ = write!(out, "{}{}: ", if index == 0 { "" } else { ", " }, quote(key));
                    value.write_preview(name.inner(key), out);
                }
                write!(out, "}}")
            }
            _ => write!(out, "{}", self.to_text().unwrap_or_default()),
        };
    }
}

/// Go's `%v`: the shortest digits, with an exponent from 1e6 up and below 1e-4.
pub fn format_float(value: f64) -> Text {
    let mut out = Text::new();
    if value.is_infinite() {
        out.push_str(if value > 0.0 { "+Inf" } else { "-Inf" });
    } else if value != 0.0
        && !(1e-4..1e6).contains(&value.abs())
        && let Some((digits, exponent)) = number::scientific(value)
    {
        let _ = write!(out, "{digits}e{exponent:+03}");
    } else {
        let _ = write!(out, "{value}");
    }
    out
}
