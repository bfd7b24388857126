//! An instant with the time zone in which it is shown.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil};

use crate::date_layout;
use crate::fql::{Error, Result};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
/// 0001-01-01T00:00:00Z, Go's zero time.
const ZERO_SECOND: i64 = -62_135_596_800;
const EPOCH: civil::DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
/// The seconds from the epoch to the starts of the years -9999 and 10000.
const CALENDAR: Range<i128> = -377_705_116_800..253_402_300_800;

static LOCAL_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// A fixed offset from UTC in seconds, or one of its constants. An enum would not fit in a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Zone(i32);

impl Zone {
    /// The zone that `TZ` or the system names, with its daylight saving rules.
    pub const LOCAL: Self = Self(i32::MIN);
    /// UTC, for a date and time that was written with no offset, as TOML allows.
    pub const UNNAMED: Self = Self(i32::MIN + 1);
    /// The same, for one that was written with no time of day.
    pub const DATE_ONLY: Self = Self(i32::MIN + 2);
    /// The same, for one that was written with no date.
    pub const TIME_ONLY: Self = Self(i32::MIN + 3);

    fn offset_at(self, second: i64) -> Offset {
        if self == Self::LOCAL {
            return LOCAL_ZONE.to_offset(nearest_timestamp(second));
        }
        Offset::from_seconds(self.0).unwrap_or(Offset::UTC)
    }
}

impl From<Offset> for Zone {
    fn from(offset: Offset) -> Self {
        Self(offset.seconds())
    }
}

fn nearest_timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

/// Not a `Timestamp`, which would not fit in a value and ends before the common `9999-12-31`.
#[derive(Clone, Copy, Debug)]
pub struct DateTime {
    second: i64,
    nanosecond: i32,
    zone: Zone,
}

impl DateTime {
    pub fn now() -> Result<Self> {
        Self::from_nanoseconds(Timestamp::now().as_nanosecond(), Zone::LOCAL)
    }

    /// `civil` is the calendar date and clock time at `offset`.
    pub fn from_civil(civil: civil::DateTime, offset: Offset) -> Self {
        let nanosecond = civil.subsec_nanosecond();
        let elapsed = civil.duration_since(EPOCH) - SignedDuration::new(0, nanosecond);
        let second = elapsed.as_secs() - i64::from(offset.seconds());
        Self { second, nanosecond, zone: offset.into() }
    }

    /// `None` unless the local zone goes by `abbreviation`, such as `CEST`, around that time.
    pub fn from_local_civil(civil: civil::DateTime, abbreviation: &str) -> Option<Self> {
        let second = Self::from_civil(civil, Offset::UTC).second;
        // A text may use the name of the other season.
        let offset = [0, -1, 1, -91, 91, 182].into_iter().find_map(|days| {
            let rule = LOCAL_ZONE.to_offset_info(nearest_timestamp(second + days * 86_400));
            (rule.abbreviation() == abbreviation).then(|| rule.offset())
        })?;
        Self::from_nanoseconds(Self::from_civil(civil, offset).nanoseconds(), Zone::LOCAL).ok()
    }

    pub fn from_nanoseconds(nanoseconds: i128, zone: impl Into<Zone>) -> Result<Self> {
        let (second, zone) = (nanoseconds.div_euclid(NANOSECONDS_PER_SECOND), zone.into());
        let offset = zone.offset_at(second.clamp(CALENDAR.start, CALENDAR.end) as i64);
        if !CALENDAR.contains(&(second + i128::from(offset.seconds()))) {
            return Err(Error::out_of_range("a DateTime must lie in the years -9999 to 9999"));
        }
        let nanosecond = nanoseconds.rem_euclid(NANOSECONDS_PER_SECOND) as i32;
        Ok(Self { second: second as i64, nanosecond, zone })
    }

    /// The instant that much later, in the same zone.
    pub fn add_elapsed(self, nanoseconds: i128) -> Result<Self> {
        Self::from_nanoseconds(self.nanoseconds() + nanoseconds, self.zone)
    }

    /// The instant at which its zone's clocks read that much more. A time that they skip moves on
    /// by the length of the gap, and one that they repeat keeps this date's offset.
    pub fn add_on_clock(self, nanoseconds: i128) -> Result<Self> {
        let later = self.add_elapsed(nanoseconds)?;
        if later.offset() == self.offset() {
            return Ok(later);
        }
        let clock = Self::from_nanoseconds(later.nanoseconds(), self.offset())?.civil();
        let instant = LOCAL_ZONE.to_timestamp(clock).map_err(Error::out_of_range)?;
        Self::from_nanoseconds(instant.as_nanosecond(), self.zone)
    }

    pub fn zone(self) -> Zone {
        self.zone
    }

    pub fn offset(self) -> Offset {
        self.zone.offset_at(self.second)
    }

    /// The calendar date and clock time in its own zone.
    pub fn civil(self) -> civil::DateTime {
        let second = self.second + i64::from(self.offset().seconds());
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
        if self.zone != Zone::LOCAL {
            return date_layout::format(layout, self.civil(), self.offset(), None);
        }
        let rule = LOCAL_ZONE.to_offset_info(nearest_timestamp(self.second));
        date_layout::format(layout, self.civil(), rule.offset(), Some(rule.abbreviation()))
    }

    /// The JSON form.
    pub fn rfc3339(self) -> String {
        self.format(date_layout::RFC_3339_EXACT)
    }

    /// Whether RFC 3339 allows its year and its offset.
    pub fn fits_rfc3339(self) -> bool {
        self.civil().year() >= 0 && self.offset().seconds().abs() < 24 * 3600
    }
}

/// The string form, as Go writes it: `2024-01-02 03:04:05 +0000 UTC`.
impl fmt::Display for DateTime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.format("2006-01-02 15:04:05.999999999 -0700 MST"))
    }
}
