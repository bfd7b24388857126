//! An instant with the offset from UTC in which it is shown.

use std::fmt;
use std::ops::Range;

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, civil};

use crate::date_layout;
use crate::fql::{Error, Result};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
/// 0001-01-01T00:00:00Z, Go's zero time.
const ZERO_SECOND: i64 = -62_135_596_800;
const EPOCH: civil::DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
/// The seconds from the epoch to the starts of the years -9999 and 10000.
const CALENDAR: Range<i128> = -377_705_116_800..253_402_300_800;

/// Not a `Timestamp`, which would not fit in a value and ends before the common `9999-12-31`.
#[derive(Clone, Copy, Debug)]
pub struct DateTime {
    second: i64,
    nanosecond: i32,
    offset: Offset,
}

impl DateTime {
    pub fn new(timestamp: Timestamp, offset: Offset) -> Self {
        Self::from_civil(offset.to_datetime(timestamp), offset)
    }

    /// `civil` is the calendar date and clock time at `offset`.
    pub fn from_civil(civil: civil::DateTime, offset: Offset) -> Self {
        let nanosecond = civil.subsec_nanosecond();
        let elapsed = civil.duration_since(EPOCH) - SignedDuration::new(0, nanosecond);
        Self { second: elapsed.as_secs() - i64::from(offset.seconds()), nanosecond, offset }
    }

    pub fn from_nanoseconds(nanoseconds: i128, offset: Offset) -> Result<Self> {
        let second = nanoseconds.div_euclid(NANOSECONDS_PER_SECOND);
        if !CALENDAR.contains(&(second + i128::from(offset.seconds()))) {
            return Err(Error::out_of_range("a DateTime must lie in the years -9999 to 9999"));
        }
        let nanosecond = nanoseconds.rem_euclid(NANOSECONDS_PER_SECOND) as i32;
        Ok(Self { second: second as i64, nanosecond, offset })
    }

    pub fn offset(self) -> Offset {
        self.offset
    }

    /// The calendar date and clock time at its own offset.
    pub fn civil(self) -> civil::DateTime {
        let second = self.second + i64::from(self.offset.seconds());
        EPOCH.saturating_add(SignedDuration::new(second, self.nanosecond))
    }

    /// Since the Unix epoch. Equality and order go by this alone.
    pub fn nanoseconds(self) -> i128 {
        i128::from(self.second) * NANOSECONDS_PER_SECOND + i128::from(self.nanosecond)
    }

    pub fn unix_seconds(self) -> i64 {
        self.second
    }

    pub fn is_zero(self) -> bool {
        (self.second, self.nanosecond) == (ZERO_SECOND, 0)
    }

    /// Written in a Go layout.
    pub fn format(self, layout: &str) -> String {
        date_layout::format(layout, self.civil(), self.offset, None)
    }

    /// The JSON form.
    pub fn rfc3339(self) -> String {
        self.format(date_layout::RFC_3339_EXACT)
    }

    /// Whether RFC 3339 allows its year and its offset.
    pub fn fits_rfc3339(self) -> bool {
        self.civil().year() >= 0 && self.offset.seconds().abs() < 24 * 3600
    }
}

/// The string form, as Go writes it: `2024-01-02 03:04:05 +0000 UTC`.
impl fmt::Display for DateTime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.format("2006-01-02 15:04:05.999999999 -0700 MST"))
    }
}
