//! An instant with the offset from UTC in which it is shown.

use std::fmt;

use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use crate::fql::{Error, Result};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
/// 0001-01-01T00:00:00Z, Go's zero time.
const ZERO_SECOND: i64 = -62_135_596_800;

/// Kept as its parts, because a `Timestamp` and an offset would not fit in a value.
#[derive(Clone, Copy, Debug)]
pub struct DateTime {
    second: i64,
    nanosecond: i32,
    offset: Offset,
}

impl DateTime {
    pub fn new(timestamp: Timestamp, offset: Offset) -> Self {
        Self { second: timestamp.as_second(), nanosecond: timestamp.subsec_nanosecond(), offset }
    }

    pub fn from_nanoseconds(nanoseconds: i128, offset: Offset) -> Result<Self> {
        let second = i64::try_from(nanoseconds / NANOSECONDS_PER_SECOND).unwrap_or(i64::MAX);
        match Timestamp::new(second, (nanoseconds % NANOSECONDS_PER_SECOND) as i32) {
            Ok(timestamp) => Ok(Self::new(timestamp, offset)),
            Err(_) => Err(Error::out_of_range("a DateTime must lie in the years -9999 to 9999")),
        }
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::constant(self.second, self.nanosecond)
    }

    pub fn offset(self) -> Offset {
        self.offset
    }

    /// The calendar date and clock time at its own offset.
    pub fn civil(self) -> civil::DateTime {
        self.offset.to_datetime(self.timestamp())
    }

    /// Since the Unix epoch. Equality and order go by this alone.
    pub fn nanoseconds(self) -> i128 {
        i128::from(self.second) * NANOSECONDS_PER_SECOND + i128::from(self.nanosecond)
    }

    pub fn unix_seconds(self) -> i64 {
        self.nanoseconds().div_euclid(NANOSECONDS_PER_SECOND) as i64
    }

    pub fn is_zero(self) -> bool {
        (self.second, self.nanosecond) == (ZERO_SECOND, 0)
    }

    /// The JSON form.
    pub fn rfc3339(self) -> String {
        let zone = if self.offset.is_zero() { "Z".to_owned() } else { self.offset_text(":") };
        format!("{}{zone}", self.civil())
    }

    fn offset_text(self, separator: &str) -> String {
        let sign = if self.offset.is_negative() { '-' } else { '+' };
        let minutes = self.offset.seconds().abs() / 60;
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }
}

/// The string form, as Go writes it: `2024-01-02 03:04:05 +0000 UTC`.
impl fmt::Display for DateTime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (civil, offset) = (self.civil(), self.offset_text(""));
        let zone = if self.offset.is_zero() { "UTC" } else { &offset };
        write!(out, "{} {} {offset} {zone}", civil.date(), civil.time())
    }
}
