//! Reading a date in a layout.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use super::{Field, MONTHS, Padding, Part, WEEKDAYS, next_field};
use crate::text::abbreviate;

/// Why a text is not a date in a layout. Texts are cut to a length that fits a message.
#[derive(Debug, PartialEq, Eq)]
pub enum ParseError {
    Mismatch { text: String, expected: String },
    LeftOver(String),
    NoSuchDay,
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch { text, expected } => {
                write!(out, "cannot read {text:?} as {expected:?}")
            }
            Self::LeftOver(text) => write!(out, "{text:?} is left over"),
            Self::NoSuchDay => out.write_str("there is no such day"),
        }
    }
}

/// The date and time at the offset that `text` gives. What the layout leaves out is taken from
/// `0000-01-01T00:00:00Z`.
pub fn parse(layout: &str, text: &str) -> Result<(DateTime, Offset), ParseError> {
    parse_with_zone_name(layout, text).map(|(moment, offset, _)| (moment, offset))
}

/// Also gives a zone's abbreviation such as `CET`, if the text has one and no offset.
pub fn parse_with_zone_name<'a>(
    mut layout: &str,
    text: &'a str,
) -> Result<(DateTime, Offset, Option<&'a str>), ParseError> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    loop {
        let (plain, next) = next_field(layout);
        let here = reader.rest;
        reader.plain(plain).ok_or_else(|| mismatch(here, plain))?;
        let Some((field, spelling, rest)) = next else { break };
        layout = rest;
        let here = reader.rest;
        reader.field(field, layout).ok_or_else(|| mismatch(here, spelling))?;
    }
    if !reader.rest.is_empty() {
        return Err(ParseError::LeftOver(abbreviate(reader.rest, 40)));
    }
    let zone_name = reader.zone_name.filter(|_| reader.offset_seconds.is_none());
    let (moment, offset) = reader.finish().ok_or(ParseError::NoSuchDay)?;
    Ok((moment, offset, zone_name))
}

fn mismatch(text: &str, expected: &str) -> ParseError {
    ParseError::Mismatch { text: abbreviate(text, 40), expected: abbreviate(expected, 40) }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i16,
    month: Option<i8>,
    day: Option<i8>,
    day_of_year: Option<i16>,
    hour: i8,
    minute: i8,
    second: i8,
    nanosecond: i32,
    after_noon: Option<bool>,
    offset_seconds: Option<i32>,
    zone_name: Option<&'a str>,
    /// From a name such as `GMT+3`, which in Go changes how the time is shown and not the instant.
    shown_hours: i32,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(prefix)?;
        Some(())
    }

    /// A run of spaces matches any other.
    fn plain(&mut self, mut expected: &str) -> Option<()> {
        while let Some((word, after)) = expected.split_once(' ') {
            self.eat(word)?;
            if !self.rest.is_empty() {
                self.eat(" ")?;
            }
            self.rest = self.rest.trim_start_matches(' ');
            expected = after.trim_start_matches(' ');
        }
        self.eat(expected)
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<&'a str> {
        let count = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        (count >= fewest).then_some(digits)
    }

    fn field(&mut self, field: Field, later: &str) -> Option<()> {
        match field {
            Field::Number(part, padding) => {
                self.number(part, padding)?;
                // A fraction may follow the seconds though the layout shows none.
                let is_fraction = |(field, _, _)| matches!(field, Field::Fraction { .. });
                if part == Part::Second && !next_field(later).1.is_some_and(is_fraction) {
                    self.optional_fraction();
                }
            }
            Field::MonthName { short } => self.month = Some(self.name(&MONTHS, short)? as i8 + 1),
            Field::Weekday { short } => _ = self.name(&WEEKDAYS, short)?,
            Field::Meridiem(words) => {
                self.after_noon =
                    Some(words.iter().position(|word| self.eat(word).is_some())? == 1);
            }
            Field::ZoneName => self.zone_name()?,
            Field::Offset { zulu: true, .. } if self.eat("Z").is_some() => {
                self.offset_seconds = Some(0);
            }
            Field::Offset { parts, separator, .. } => {
                let (sign, mut seconds) = (self.sign()?, 0);
                let units = [("", 24, 3600), (separator, 60, 60), (separator, 60, 1)];
                for (before, most, unit) in units.into_iter().take(parts) {
                    self.eat(before)?;
                    let count = self.digits(2, 2)?.parse::<i32>().ok();
                    seconds += unit * count.filter(|count| *count <= most)?;
                }
                self.offset_seconds = Some(sign * seconds);
            }
            Field::Fraction { trimmed: true, .. } => self.optional_fraction(),
            Field::Fraction { digits, .. } => self.fraction(digits, digits)?,
        }
        Some(())
    }

    fn number(&mut self, part: Part, padding: Padding) -> Option<()> {
        let width = part.width();
        if padding == Padding::Spaces {
            (1..width).for_each(|_| _ = self.eat(" "));
        }
        let fewest = if padding == Padding::Zeros && part != Part::Hour { width } else { 1 };
        let number: i16 = self.digits(fewest, width)?.parse().ok()?;
        let within = |least, most| (least..=most).contains(&number).then_some(number as i8);
        match part {
            Part::Year => self.year = number,
            Part::ShortYear => self.year = number + if number >= 69 { 1900 } else { 2000 },
            Part::Month => self.month = Some(within(1, 12)?),
            Part::Day => self.day = Some(within(1, 31)?),
            Part::DayOfYear => self.day_of_year = Some(number),
            Part::Hour => self.hour = within(0, 23)?,
            Part::Hour12 => self.hour = within(0, 12)?,
            Part::Minute => self.minute = within(0, 59)?,
            Part::Second => self.second = within(0, 59)?,
        }
        Some(())
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<usize> {
        names.iter().position(|name| {
            let name = if short { &name[..3] } else { name };
            let start =
                self.rest.get(..name.len()).filter(|start| start.eq_ignore_ascii_case(name));
            start.and_then(|start| self.eat(start)).is_some()
        })
    }

    fn optional_fraction(&mut self) {
        if let [b'.' | b',', b'0'..=b'9', ..] = self.rest.as_bytes() {
            self.fraction(1, usize::MAX);
        }
    }

    fn fraction(&mut self, fewest: usize, most: usize) -> Option<()> {
        self.rest = self.rest.strip_prefix(['.', ','])?;
        let digits = self.digits(fewest, most)?.bytes().chain([b'0'; 9]).take(9);
        self.nanosecond = digits.fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
        Some(())
    }

    fn sign(&mut self) -> Option<i32> {
        self.eat("+").map(|()| 1).or_else(|| self.eat("-").map(|()| -1))
    }

    fn signed_hours(&mut self) -> Option<i32> {
        let sign = self.sign()?;
        let hours = self.digits(1, usize::MAX)?.parse::<i32>().ok()?;
        (hours <= 23).then_some(sign * hours)
    }

    /// An abbreviation is checked for its shape and, being ambiguous, read as UTC.
    fn zone_name(&mut self) -> Option<()> {
        if self.rest.starts_with(['+', '-']) {
            return self.signed_hours().map(drop);
        }
        if self.eat("GMT").is_some() {
            if self.rest.starts_with(['+', '-']) {
                self.shown_hours = self.signed_hours()?;
            }
            return Some(());
        }
        if ["UTC", "ChST", "MeST", "WITA"].iter().any(|name| self.eat(name).is_some()) {
            return Some(());
        }
        let name = &self.rest[..self.rest.bytes().take_while(u8::is_ascii_uppercase).count()];
        let plausible = name.len() == 3 || (matches!(name.len(), 4 | 5) && name.ends_with('T'));
        self.zone_name = Some(name);
        self.eat(name).filter(|()| plausible)
    }

    fn finish(self) -> Option<(DateTime, Offset)> {
        let date = match self.day_of_year {
            None => Date::new(self.year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?,
            Some(day) => Date::new(self.year, 1, 1).ok()?.with().day_of_year(day).build().ok()?,
        };
        let agrees = |given: Option<i8>, actual| given.is_none_or(|given| given == actual);
        if !(agrees(self.month, date.month()) && agrees(self.day, date.day())) {
            return None;
        }
        let hour = match (self.after_noon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let time = Time::new(hour, self.minute, self.second, self.nanosecond).ok()?;
        let shift = if self.offset_seconds.is_some() { 0 } else { self.shown_hours * 3600 };
        let moment = date.to_datetime(time).checked_add(SignedDuration::from_secs(shift.into()));
        Some((moment.ok()?, Offset::from_seconds(self.offset_seconds.unwrap_or(shift)).ok()?))
    }
}
