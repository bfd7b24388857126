//! Reads JSON text into values.
//!
//! `serde_json` can give a long integer's digits only by making a `String` of every number, which
//! is much slower than this. A test holds the two to the same grammar.

use std::rc::Rc;

use super::{Fields, Shape, Text, Value, texts};
use crate::fql::{Error, Result, shortcuts};
use crate::limits::{self, Halt};
use crate::secrets::FieldObserver;
use crate::text;

/// The same as `serde_json`, which reads the results and parameters that pass through `Data`.
const MAX_DEPTH: usize = 127;
/// Any number with this many digits fits an `i64`.
const SHORT_INT_DIGITS: usize = 18;
/// Any whole number with this many digits is an `f64` exactly, as each of these powers is.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS] =
    [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
const RECENT_SHAPES: usize = 32;

/// Fails with `invalid argument` and the line and column of the fault.
pub fn decode(text: &str) -> Result<Value> {
    let as_argument =
        |error: Error| if error.is_limit() { error } else { Error::invalid_argument(error) };
    read_whole(text, true).map_err(as_argument)
}

/// [`decode`] for a file that a user wrote. A repeated key is a mistake, and a mistake is a usage error.
pub fn decode_file(text: &str) -> Result<Value> {
    read_whole(text, false)
}

fn read_whole(text: &str, may_repeat_keys: bool) -> Result<Value> {
    let mut reader = Reader {
        text,
        position: 0,
        may_repeat_keys,
        values: Vec::new(),
        recent_shapes: Default::default(),
        unescaped: String::new(),
        credentials: FieldObserver::default(),
    };
    reader.value(0)?;
    match reader.peek_token() {
        None => Ok(reader.values.pop().into()),
        Some(_) => Err(reader.expected("the end of the text")),
    }
}

struct Reader<'a> {
    text: &'a str,
    position: usize,
    may_repeat_keys: bool,
    /// What has been read of the open arrays and objects. Each is made when its size is known.
    values: Vec<Value>,
    /// The keys of earlier objects, by a hash of the first. The next such object most likely has the same.
    recent_shapes: [Option<Rc<Shape>>; RECENT_SHAPES],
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

    /// Reads a value onto `values`.
    #[inline(always)]
    fn value(&mut self, depth: usize) -> Result<()> {
        let value = match self.peek_token() {
            Some(b'"') => Value::String(self.string()?),
            Some(b'-' | b'0'..=b'9') => self.number()?,
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                let what = "levels of nesting in JSON";
                return Err(Halt::Exceeded { limit: MAX_DEPTH, what }.into());
            }
            Some(b'[') => self.array(depth + 1)?,
            Some(b'{') => self.object(depth + 1)?.into(),
            Some(b't') => self.word("true", Value::Bool(true))?,
            Some(b'f') => self.word("false", Value::Bool(false))?,
            _ => self.word("null", Value::None)?,
        };
        self.values.push(value);
        Ok(())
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
        let first = self.values.len();
        while !self.eat_token(b']') {
            if self.values.len() > first && !self.eat_token(b',') {
                return Err(self.expected("`,` or `]`"));
            }
            limits::check()?;
            self.value(depth)?;
        }
        Ok(self.take_values(first).into())
    }

    /// The values from `first` on. If they fill most of the list, they are not copied.
    fn take_values(&mut self, first: usize) -> Vec<Value> {
        if self.values.len() - first < 1024.max(self.values.capacity() / 2) {
            return self.values.split_off(first);
        }
        let earlier = self.values.drain(..first).collect();
        std::mem::replace(&mut self.values, earlier)
    }

    fn object(&mut self, depth: usize) -> Result<Fields> {
        self.position += 1;
        if self.eat_token(b'}') {
            return Ok(Fields::new());
        }
        let slot = self.shape_slot(depth);
        let mut fields = match self.recent_shapes[slot].clone() {
            Some(shape) => self.expected_fields(shape, depth)?,
            None => Fields::new(),
        };
        let mut has_plain_keys = true;
        while !self.eat_token(b'}') {
            if !fields.is_empty() && !self.eat_token(b',') {
                return Err(self.expected("`,` or `}`"));
            }
            has_plain_keys &= self.field(&mut fields, depth)?;
        }
        if has_plain_keys && shortcuts::enabled() {
            self.recent_shapes[slot] = fields.shape().cloned();
        }
        Ok(fields)
    }

    fn shape_slot(&self, depth: usize) -> usize {
        let key = &self.text.as_bytes()[self.position..];
        let byte = |index| usize::from(key.get(index).copied().unwrap_or(0));
        (depth + 7 * byte(1) + 3 * byte(2)) % RECENT_SHAPES
    }

    /// Reads fields for as long as their keys are those of `shape`, none of which needs an escape.
    #[inline(always)]
    fn expected_fields(&mut self, shape: Rc<Shape>, depth: usize) -> Result<Fields> {
        let first = self.values.len();
        for (index, key) in shape.keys.iter().enumerate() {
            let before = self.position;
            let is_separated = index == 0 || self.eat_token(b',');
            let Some(key) = is_separated.then(|| self.eat_key(key)).flatten() else {
                self.position = before;
                return Ok(shape.keys.iter().cloned().zip(self.values.drain(first..)).collect());
            };
            self.field_value(key, depth)?;
        }
        Ok(Fields::with_shape(shape, self.values.split_off(first)))
    }

    #[inline(always)]
    fn eat_key(&mut self, key: &str) -> Option<&'a str> {
        self.eat_token(b'"').then_some(())?;
        let found = self.text.get(self.position..self.position + key.len())?;
        self.position += key.len();
        // Keys are short, so this is faster than a call of `memcmp`.
        let is_same = found.bytes().zip(key.bytes()).all(|(found, wanted)| found == wanted);
        (is_same && self.eat(b'"')).then_some(found)
    }

    /// Reads any field, and says whether its key is free of escapes.
    #[inline(never)]
    fn field(&mut self, fields: &mut Fields, depth: usize) -> Result<bool> {
        if self.peek_token() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        limits::check()?;
        let (start, count) = (self.position, fields.len());
        let plain = self.plain_text(start + 1);
        let escaped = if self.eat(b'"') { None } else { Some(self.escaped_string(plain)?) };
        let key = escaped.as_deref().unwrap_or(plain);
        self.field_value(if escaped.is_none() { plain } else { "" }, depth)?;
        fields.insert(key, self.values.pop().into());
        if fields.len() == count && !self.may_repeat_keys {
            self.position = start;
            return Err(self.error(&format!("the key `{key}` is repeated")));
        }
        Ok(escaped.is_none())
    }

    #[inline(always)]
    fn field_value(&mut self, key: &'a str, depth: usize) -> Result<()> {
        if !self.eat_token(b':') {
            return Err(self.expected("`:`"));
        }
        self.value(depth)?;
        if let Some(Value::String(text)) = self.values.last() {
            self.credentials.observe(key, text);
        }
        Ok(())
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Text> {
        let start = self.plain_text(self.position + 1);
        if self.eat(b'"') { Ok(texts::copied(start)) } else { self.escaped_string(start) }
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
                Ok(texts::copied(&self.unescaped))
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

    #[inline(always)]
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
        if self.eat(b'.') {
            let fraction = self.digits()?;
            let decimals = self.position - integer_end - 1;
            let is_short = integer_end - first_digit + decimals <= EXACT_DIGITS;
            // One division of exact numbers is rounded rightly.
            if is_short && !matches!(self.peek(), Some(b'e' | b'E')) {
                let power = POWERS_OF_TEN[decimals];
                let float = (magnitude as f64 * power + fraction as f64) / power;
                return Ok(Value::Float(if is_negative { -float } else { float }));
            }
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
        let (mut value, mut count) = (0_i64, 0);
        let rest = &self.text.as_bytes()[self.position..];
        while let Some(digit @ b'0'..=b'9') = rest.get(count) {
            value = value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            count += 1;
        }
        self.position += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(value) }
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let end = if self.peek().is_none() { ", but the text ends" } else { "" };
        self.error(&format!("expected {what}{end}"))
    }

    #[cold]
    fn error(&self, problem: &str) -> Error {
        let (line, column) = text::position(self.text, self.position);
        Error::usage(format_args!("invalid JSON: {problem} at line {line} column {column}"))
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
    fn decimals_are_read_as_the_standard_library_reads_them() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let (whole, decimals) = (random.i64(..) >> random.u32(10..64), random.usize(1..17));
            let fraction = String::from_iter((0..decimals).map(|_| random.digit(10)));
            let text = format!("{whole}.{fraction}");
            assert_eq!(decode(&text).unwrap().as_number(), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn objects_that_start_alike_keep_their_own_keys() {
        let keys = [r#""id""#, r#""id2""#, r#""\u0069d""#, r#""id\"""#, r#""é""#, r#""""#];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let mut object = |value: &str| {
                let count = random.usize(..4);
                let field = |_| format!("{} :{value}", keys[random.usize(..keys.len())]);
                format!("{{ {} }}", Vec::from_iter((0..count).map(field)).join(" , "))
            };
            let inner = object("1");
            let text = format!("[{}]", ["1", "2", &inner, "3", &inner].map(object).join(","));
            let theirs = data::from_json(text.as_bytes()).unwrap().to_string();
            assert_eq!(
                crate::fql::value::json::to_string(&decode(&text).unwrap()).unwrap(),
                theirs
            );
            assert_eq!(decode_file(&text).is_ok(), data::from_json_file(&text).is_ok(), "{text}");
            let cut = text.floor_char_boundary(random.usize(..text.len()));
            let damaged = format!("{}{}", &text[..cut], &text[text.ceil_char_boundary(cut + 1)..]);
            let is_valid = data::from_json(damaged.as_bytes()).is_ok();
            assert_eq!(decode(&damaged).is_ok(), is_valid, "{damaged}");
        }
    }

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
