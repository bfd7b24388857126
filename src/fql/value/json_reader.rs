//! Reads JSON text into values.
//!
//! `serde_json` can give a long integer's digits only by making a `String` of every number, which
//! is much slower than this. A test holds the two to the same grammar.

use super::{Fields, Text, Value};
use crate::fql::{Error, Result};
use crate::limits::{self, Halt};
use crate::secrets::FieldObserver;

/// The same as `serde_json`, which reads the results and parameters that pass through `Data`.
const MAX_DEPTH: usize = 127;
/// Any number with this many digits fits an `i64`.
const SHORT_INT_DIGITS: usize = 18;

/// Fails with `invalid argument` and the line and column of the fault.
pub fn decode(text: &str) -> Result<Value> {
    let mut reader = Reader {
        text,
        position: 0,
        unescaped: String::new(),
        credentials: FieldObserver::default(),
    };
    let value = reader.value(0, 0)?;
    match reader.peek_token() {
        None => Ok(value),
        Some(_) => Err(reader.expected("the end of the text")),
    }
}

struct Reader<'a> {
    text: &'a str,
    position: usize,
    /// A token that a script reads out of JSON is masked in its reports from then on.
    credentials: FieldObserver<'a>,
    /// Reused for each string that has an escape.
    unescaped: String,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// Passes over white space, and gives the byte after it.
    #[inline(always)]
    fn peek_token(&mut self) -> Option<u8> {
        loop {
            match self.peek() {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.position += 1,
                other => return other,
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, wanted: u8) -> bool {
        let is_there = self.peek() == Some(wanted);
        self.position += usize::from(is_there);
        is_there
    }

    #[inline(always)]
    fn eat_token(&mut self, wanted: u8) -> bool {
        let is_there = self.peek_token() == Some(wanted);
        self.position += usize::from(is_there);
        is_there
    }

    /// `expected_fields` is the size of the previous object in the same array, which the next one
    /// most likely shares.
    #[inline(always)]
    fn value(&mut self, depth: usize, expected_fields: usize) -> Result<Value> {
        match self.peek_token() {
            Some(b'"') => self.string().map(Value::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                Err(Halt::Exceeded { limit: MAX_DEPTH, what: "levels of nesting in JSON" }.into())
            }
            Some(b'[') => self.array(depth + 1),
            Some(b'{') => self.object(depth + 1, expected_fields),
            Some(b't') => self.word("true", Value::Bool(true)),
            Some(b'f') => self.word("false", Value::Bool(false)),
            _ => self.word("null", Value::None),
        }
    }

    #[inline(always)]
    fn word(&mut self, word: &str, value: Value) -> Result<Value> {
        if !self.text.as_bytes()[self.position..].starts_with(word.as_bytes()) {
            return Err(self.expected("a value"));
        }
        self.position += word.len();
        Ok(value)
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        self.position += 1;
        let mut items = Vec::new();
        let mut expected_fields = 0;
        while !self.eat_token(b']') {
            if !items.is_empty() && !self.eat_token(b',') {
                return Err(self.expected("`,` or `]`"));
            }
            limits::check()?;
            let item = self.value(depth, expected_fields)?;
            if let Value::Object(object) = &item {
                expected_fields = object.len();
            }
            items.push(item);
        }
        Ok(items.into())
    }

    fn object(&mut self, depth: usize, expected_fields: usize) -> Result<Value> {
        self.position += 1;
        let mut fields = Fields::with_capacity(expected_fields);
        while !self.eat_token(b'}') {
            if !fields.is_empty() && !self.eat_token(b',') {
                return Err(self.expected("`,` or `}`"));
            }
            if self.peek_token() != Some(b'"') {
                return Err(self.expected("a key in double quotes"));
            }
            limits::check()?;
            let start = self.plain_text(self.position + 1);
            if self.eat(b'"') {
                let value = self.field_value(depth)?;
                if let Value::String(text) = &value {
                    self.credentials.observe(start, text);
                }
                fields.insert(start, value);
            } else {
                fields.insert(self.escaped_string(start)?, self.field_value(depth)?);
            }
        }
        Ok(fields.into())
    }

    #[inline(always)]
    fn field_value(&mut self, depth: usize) -> Result<Value> {
        if self.eat_token(b':') { self.value(depth, 0) } else { Err(self.expected("`:`")) }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Text> {
        let start = self.plain_text(self.position + 1);
        if self.eat(b'"') { Ok(start.into()) } else { self.escaped_string(start) }
    }

    /// Reads from `start` up to a quote, a backslash or a control character.
    #[inline(always)]
    fn plain_text(&mut self, start: usize) -> &'a str {
        self.position = start + plain_length(&self.text.as_bytes()[start..]);
        &self.text[start..self.position]
    }

    /// Reads the rest of a string, whose plain `start` has been read.
    #[inline(never)]
    fn escaped_string(&mut self, start: &str) -> Result<Text> {
        self.unescaped.clear();
        self.unescaped.push_str(start);
        while self.eat(b'\\') {
            let Some(character) = self.escape() else {
                return Err(self.error("a bad escape in a string"));
            };
            self.unescaped.push(character);
            let plain = self.plain_text(self.position);
            self.unescaped.push_str(plain);
        }
        match self.peek() {
            Some(b'"') => {
                self.position += 1;
                Ok(self.unescaped.as_str().into())
            }
            Some(_) => Err(self.error("a line break or control character in a string")),
            None => Err(self.expected("a closing quote")),
        }
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Option<char> {
        if self.eat(b'u') {
            let first = self.code_unit()?;
            if let Some(character) = char::from_u32(first.into()) {
                return Some(character);
            }
            // Half of a surrogate pair. JavaScript writes one alone where it has cut an emoji.
            let after_first = self.position;
            let second = if self.eat(b'\\') && self.eat(b'u') { self.code_unit() } else { None };
            if let Some(Ok(character)) = char::decode_utf16([first, second.unwrap_or(0)]).next() {
                return Some(character);
            }
            self.position = after_first;
            return Some(char::REPLACEMENT_CHARACTER);
        }
        let character = match self.peek()? {
            byte @ (b'"' | b'\\' | b'/') => char::from(byte),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => return None,
        };
        self.position += 1;
        Some(character)
    }

    /// Reads four hexadecimal digits.
    fn code_unit(&mut self) -> Option<u16> {
        let mut unit = 0;
        for &digit in self.text.as_bytes().get(self.position..self.position + 4)? {
            unit = unit * 16 + char::from(digit).to_digit(16)? as u16;
        }
        self.position += 4;
        Some(unit)
    }

    fn number(&mut self) -> Result<Value> {
        let start = self.position;
        let is_negative = self.eat(b'-');
        let first_digit = self.position;
        let magnitude = if self.peek() == Some(b'0') {
            self.position += 1;
            0
        } else {
            self.digits()?
        };
        let integer_end = self.position;
        if self.peek() == Some(b'.') {
            self.position += 1;
            self.digits()?;
        }
        if let Some(b'e' | b'E') = self.peek() {
            self.position += 1;
            self.position += usize::from(matches!(self.peek(), Some(b'+' | b'-')));
            self.digits()?;
        }
        if self.position == integer_end {
            if integer_end - first_digit > SHORT_INT_DIGITS {
                return Ok(Value::from_digits(&self.text[start..integer_end]));
            }
            // No Int is minus zero, so that one is read as a Float.
            if magnitude != 0 || !is_negative {
                return Ok(Value::Int(if is_negative { -magnitude } else { magnitude }));
            }
        }
        match self.text[start..self.position].parse::<f64>() {
            Ok(float) if float.is_finite() => Ok(Value::Float(float)),
            _ => {
                self.position = start;
                Err(self.error("a number too large for a Float"))
            }
        }
    }

    /// Reads one or more digits. Their value is right only for up to [`SHORT_INT_DIGITS`].
    #[inline(always)]
    fn digits(&mut self) -> Result<i64> {
        let start = self.position;
        let mut value = 0_i64;
        while let Some(digit @ b'0'..=b'9') = self.peek() {
            value = value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            self.position += 1;
        }
        if self.position == start { Err(self.expected("a digit")) } else { Ok(value) }
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let end = if self.peek().is_none() { ", but the text ends" } else { "" };
        self.error(&format!("expected {what}{end}"))
    }

    #[cold]
    fn error(&self, problem: &str) -> Error {
        let before = &self.text[..self.position];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Error::invalid_argument(format_args!(
            "invalid JSON: {problem} at line {line} column {column}"
        ))
    }
}

/// How many bytes come before the first quote, backslash or control character. It tests eight bytes
/// at a time: subtracting `n` from a byte that is below `n` sets its high bit.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = (below(word, b' ') | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    let plain = rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\'));
    words.len() * 8 + plain.count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data;

    #[test]
    fn generated_text_is_read_as_serde_json_reads_it() {
        let values = [
            "0",
            "-0",
            "7",
            "-12",
            "0.5",
            "1e3",
            "-2.5E-7",
            "1e999",
            "9223372036854775807",
            "9223372036854775808",
            "-9223372036854775809",
            "123456789012345678901234567890",
            "true",
            "false",
            "null",
            "[]",
            "{ }",
            "\"\"",
            "\"é😀 and a long tail\"",
            r#""12345678\"\n\u00e9\ud83d\ude00""#,
            r#""\\\/\b\f\r\t\u0000""#,
        ];
        let damage: Vec<char> = "[]{},:\"\\-+.e01 \n\t\u{1}\u{7f}éu".chars().collect();
        let mut random = fastrand::Rng::with_seed(3);
        let mut valid = 0;
        for _ in 0..20_000 {
            let mut pick = || values[random.usize(..values.len())];
            let text = match pick() {
                "0" | "7" => pick().to_owned(),
                first => format!(r#"[{first}, {{"a":{},"\u0062": [{}]}}]"#, pick(), pick()),
            };
            let mut text: Vec<char> = text.chars().collect();
            for _ in 0..random.usize(..3) {
                let start = random.usize(..=text.len());
                let end = text.len().min(start + random.usize(..2));
                let count = random.usize(..2);
                text.splice(start..end, random.choose_multiple(damage.iter().copied(), count));
            }
            let text = String::from_iter(text);
            match (decode(&text), data::from_json(text.as_bytes())) {
                (Ok(ours), Ok(theirs)) => {
                    assert!(ours.equals(&Value::from(&theirs)).is_ok_and(|same| same), "{text}");
                    valid += 1;
                }
                // Only ours reads half of a surrogate pair.
                (Ok(_), Err(_)) if text.contains(r"\ud") => {}
                (ours, theirs) => assert_eq!(ours.is_ok(), theirs.is_ok(), "{text}"),
            }
        }
        assert!((5000..15_000).contains(&valid), "{valid}");
    }
}
