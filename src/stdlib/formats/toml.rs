//! `TOML`: a document as an object, and back.

use jiff::civil;
use jiff::tz::Offset;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::writing::{unsupported, write_float, write_quoted};
use crate::fql::value::{Zone, deeper};
use crate::fql::{Call, DateTime, Error, Fields, Keys, Object, Result, Text, Value};
use crate::secrets::FieldObserver;
use crate::{limits, sort};

pub static DECODE_OPTIONS: Keys = Keys::new(&["datetime", "strict"]);
pub static ENCODE_OPTIONS: Keys = Keys::new(&["datetime", "sortKeys"]);

/// About what the parser holds for each token of a document, spaces and punctuation included.
const BYTES_PER_TOKEN: usize = 80;

pub fn decode(call: &Call<'_>) -> Result<Value> {
    let options = call.options(1, &DECODE_OPTIONS)?;
    if options.boolean("strict")? == Some(false) {
        return Err(Error::invalid_argument("`strict: false` is not implemented for TOML"));
    }
    let has_native_dates = options.choice("datetime", &["string", "native"])? == "native";
    // A string of several lines is the same in a CRLF file as in any other.
    let mut text = super::input(call, "TOML")?;
    if text.contains('\r') {
        text = text.replace("\r\n", "\n");
    }
    // The parser cannot be stopped, so its memory is asked for first.
    limits::reserve(toml_parser::Source::new(&text).lex().count() * BYTES_PER_TOKEN)?;
    let table = DeTable::parse(&text).map_err(|error| {
        super::invalid("TOML", &text, error.span().map_or(0, |span| span.start), error.message())
    })?;
    let credentials = FieldObserver::default();
    Decoder { text: &text, has_native_dates, credentials }.table(table.get_ref())
}

struct Decoder<'a> {
    text: &'a str,
    has_native_dates: bool,
    credentials: FieldObserver<'a>,
}

impl<'a> Decoder<'a> {
    fn table(&mut self, table: &'a DeTable<'_>) -> Result<Value> {
        let mut fields = Fields::with_capacity(table.len());
        for (key, value) in table {
            let key: &str = key.get_ref();
            if let DeValue::String(text) = value.get_ref() {
                self.credentials.observe(key, text);
            }
            fields.insert(key, self.value(value)?);
        }
        Ok(fields.into())
    }

    fn value(&mut self, value: &'a Spanned<DeValue<'_>>) -> Result<Value> {
        limits::descend()?;
        let converted = match value.get_ref() {
            DeValue::Table(table) => return self.table(table),
            DeValue::Array(items) => return items.iter().map(|item| self.value(item)).collect(),
            DeValue::String(text) => Some(Value::from(&**text)),
            DeValue::Boolean(value) => Some((*value).into()),
            DeValue::Integer(digits) => {
                i64::from_str_radix(digits.as_str(), digits.radix()).ok().map(Value::Int)
            }
            DeValue::Float(digits) => {
                let fits = |number: &f64| !number.is_infinite() || digits.as_str().contains("inf");
                digits.as_str().parse().ok().filter(fits).map(Value::Float)
            }
            DeValue::Datetime(written) if self.has_native_dates => date(written).map(Value::from),
            DeValue::Datetime(written) => date(written).map(|date| date_text(date).into()),
        };
        converted.ok_or_else(|| {
            super::invalid("TOML", self.text, value.span().start, "this value is out of range")
        })
    }
}

/// One that is written with no offset is in UTC, and its zone tells which parts it had.
fn date(written: &toml_datetime::Datetime) -> Option<DateTime> {
    let day = match written.date {
        Some(date) => civil::Date::new(date.year as i16, date.month as i8, date.day as i8).ok()?,
        None => civil::Date::ZERO,
    };
    let time = match written.time {
        Some(time) => {
            let (second, nanosecond) = (time.second.unwrap_or(0), time.nanosecond.unwrap_or(0));
            civil::Time::new(time.hour as i8, time.minute as i8, second as i8, nanosecond as i32)
                .ok()?
        }
        None => civil::Time::midnight(),
    };
    let clock = day.to_datetime(time);
    let zone = match (written.date, written.time, written.offset) {
        (_, _, Some(toml_datetime::Offset::Custom { minutes })) => {
            let offset = Offset::from_seconds(i32::from(minutes) * 60).ok()?;
            return Some(DateTime::from_civil(clock, offset));
        }
        (_, _, Some(toml_datetime::Offset::Z)) => Offset::UTC.into(),
        (_, None, None) => Zone::DATE_ONLY,
        (None, _, None) => Zone::TIME_ONLY,
        _ => Zone::UNNAMED,
    };
    DateTime::from_nanoseconds(DateTime::from_civil(clock, Offset::UTC).nanoseconds(), zone).ok()
}

/// With the parts that it was written with.
fn date_text(date: DateTime) -> String {
    match date.zone() {
        Zone::DATE_ONLY => date.format("2006-01-02"),
        Zone::TIME_ONLY => date.format("15:04:05.999999999"),
        Zone::UNNAMED => date.format("2006-01-02T15:04:05.999999999"),
        _ => date.rfc3339(),
    }
}

pub fn encode(call: &Call<'_>) -> Result<Value> {
    let options = call.options(1, &ENCODE_OPTIONS)?;
    let mut encoder = Encoder {
        sorts_keys: options.boolean("sortKeys")?.unwrap_or(false),
        preserves_dates: options.choice("datetime", &["rfc3339", "preserve"])? == "preserve",
        out: String::new(),
    };
    encoder.table(call.object(0)?, "", 0)?;
    Ok(encoder.out.trim_end_matches('\n').into())
}

struct Encoder {
    sorts_keys: bool,
    preserves_dates: bool,
    out: String,
}

impl Encoder {
    fn keys(&self, object: &Object) -> Vec<Text> {
        let mut keys: Vec<_> = object.fields().keys().cloned().collect();
        if self.sorts_keys {
            sort::ascending(&mut keys);
        }
        keys
    }

    /// Plain values come first, since all that follows a header belongs to it. `path` is the keys
    /// that lead here, each with a dot after it.
    fn table(&mut self, object: &Object, path: &str, depth: usize) -> Result<()> {
        let depth = deeper(depth)?;
        let is_table = |value: &Value| value.as_object().is_some();
        let (mut tables, mut lists) = (Vec::new(), Vec::new());
        for key in self.keys(object) {
            match object.get(&key).unwrap_or_default() {
                value if is_table(&value) => tables.push((key, vec![value], ["[", "]\n"])),
                Value::Array(array) if !array.is_empty() && array.items().iter().all(is_table) => {
                    lists.push((key, array.to_vec(), ["[[", "]]\n"]));
                }
                value => {
                    self.field(&key, &value, depth)?;
                    self.out.push('\n');
                }
            }
        }
        for (key, values, [open, close]) in tables.into_iter().chain(lists) {
            let mut header = path.to_owned();
            write_key(&key, &mut header)?;
            let path = format!("{header}.");
            for object in values.iter().filter_map(Value::as_object) {
                let gap = if self.out.is_empty() { "" } else { "\n" };
                self.out.extend([gap, open, &header, close]);
                self.table(object, &path, depth)?;
            }
        }
        Ok(())
    }

    fn field(&mut self, key: &str, value: &Value, depth: usize) -> Result<()> {
        write_key(key, &mut self.out)?;
        self.out.push_str(" = ");
        self.inline(value, key, depth)
    }

    fn inline(&mut self, value: &Value, key: &str, depth: usize) -> Result<()> {
        let depth = deeper(depth)?;
        let separator = |index| if index == 0 { "" } else { ", " };
        match value {
            Value::Bool(_) | Value::Int(_) => self.out.push_str(&value.to_text()?),
            Value::Float(number) if number.is_finite() => write_float(*number, &mut self.out),
            Value::Float(number) => self.out.push_str(&number.to_string().to_ascii_lowercase()),
            Value::String(text) => write_quoted(text, &mut self.out)?,
            Value::DateTime(date) if date.fits_rfc3339() => {
                self.out += &if self.preserves_dates { date_text(*date) } else { date.rfc3339() };
            }
            Value::Array(array) => {
                self.out.push('[');
                for (index, item) in array.items().iter().enumerate() {
                    self.out.push_str(separator(index));
                    self.inline(item, key, depth)?;
                }
                self.out.push(']');
            }
            _ => {
                let object = value.as_object().ok_or_else(|| unsupported("TOML", key, value))?;
                self.out.push('{');
                for (index, key) in self.keys(object).iter().enumerate() {
                    self.out.push_str(separator(index));
                    self.field(key, &object.get(key).unwrap_or_default(), depth)?;
                }
                self.out.push('}');
            }
        }
        Ok(())
    }
}

fn write_key(key: &str, out: &mut String) -> Result<()> {
    let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    if key.is_empty() || !key.bytes().all(is_bare) {
        return write_quoted(key, out);
    }
    out.push_str(key);
    Ok(())
}
