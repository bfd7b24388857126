//! Template functions for JSON, base64, digests, UUIDs and dates.

use base64::prelude::{BASE64_STANDARD, Engine};
use gotmpl::Value;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use ring::digest;

use super::call::{Arguments, Function, Outcome, give};
use super::value::{escape_markup, from_data, to_data, to_json};
use crate::error::Error;
use crate::{date_layout, duration, text};

/// Templates have no type for a moment, so one is text in this layout, as it would be in JSON.
const MOMENT: &str = date_layout::RFC_3339_EXACT;
const DAY: &str = "2006-01-02";

pub static FUNCTIONS: &[Function] = &[
    Function("toJson", 1..=1, |it| give(to_json(&it.0[0]))),
    Function("mustToJson", 1..=1, |it| give(to_json(&it.0[0]))),
    Function("toRawJson", 1..=1, |it| give(to_data(&it.0[0]).to_string())),
    Function("toPrettyJson", 1..=1, |it| give(escape_markup(format!("{:#}", to_data(&it.0[0]))))),
    Function("fromJson", 1..=1, |it| from_json(it).or(Ok(Value::Nil))),
    Function("mustFromJson", 1..=1, from_json),
    Function("b64enc", 1..=1, |it| give(BASE64_STANDARD.encode(&*it.text(0)?))),
    Function("b64dec", 1..=1, |it| {
        let bytes = BASE64_STANDARD.decode(&*it.text(0)?).map_err(Error::usage)?;
        give(String::from_utf8_lossy(&bytes))
    }),
    Function("sha1sum", 1..=1, |it| checksum(it, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    Function("sha256sum", 1..=1, |it| checksum(it, &digest::SHA256)),
    Function("sha512sum", 1..=1, |it| checksum(it, &digest::SHA512)),
    Function("uuidv4", 0..=0, |_| {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(Error::usage)?;
        give(text::uuid(bytes))
    }),
    Function("now", 0..=0, |_| format(MOMENT, Timestamp::now(), &TimeZone::system())),
    Function("date", 2..=2, |it| format(&it.text(0)?, moment(it, 1)?.0, &TimeZone::system())),
    Function("dateInZone", 3..=3, |it| format(&it.text(0)?, moment(it, 1)?.0, &zone(it, 2)?)),
    Function("htmlDate", 1..=1, |it| format(DAY, moment(it, 0)?.0, &TimeZone::system())),
    Function("htmlDateInZone", 2..=2, |it| format(DAY, moment(it, 0)?.0, &zone(it, 1)?)),
    Function("unixEpoch", 1..=1, |it| give(moment(it, 0)?.0.as_second().to_string())),
    Function("toDate", 2..=2, |it| {
        let layout = it.text(0)?;
        let (time, offset) = date_layout::parse(&layout, &it.text(1)?).map_err(Error::usage)?;
        let has_zone = ["Z07", "-07", "MST"].iter().any(|field| layout.contains(field));
        let zone = if has_zone { TimeZone::fixed(offset) } else { TimeZone::system() };
        format(MOMENT, zone.to_timestamp(time).map_err(Error::usage)?, &zone)
    }),
    Function("dateModify", 2..=2, |it| {
        let (change, (start, offset)) = (it.text(0)?, moment(it, 1)?);
        let change = duration::parse_nanoseconds(&change).map_err(|_| {
            Error::usage(format!("expected a duration, such as -1.5h, not {change:?}"))
        })?;
        let end = start.checked_add(jiff::SignedDuration::from_nanos(change));
        format(MOMENT, end.map_err(Error::usage)?, &TimeZone::fixed(offset))
    }),
    Function("duration", 1..=1, |it| {
        give(duration::Nanoseconds(it.integer(0).saturating_mul(1_000_000_000)).to_string())
    }),
];

fn from_json(arguments: Arguments<'_>) -> Outcome {
    let text = arguments.text(0)?;
    // Small numbers in a list take this many times their text as a tree.
    super::reserve(text.len().saturating_mul(size_of::<crate::data::Data>()))?;
    serde_json::from_str(&text).map(|data| from_data(&data)).map_err(Error::usage)
}

fn checksum(arguments: Arguments<'_>, algorithm: &'static digest::Algorithm) -> Outcome {
    let sum = digest::digest(algorithm, arguments.text(0)?.as_bytes());
    give(text::hexadecimal(sum.as_ref()))
}

/// RFC 3339 text, or seconds since 1970.
fn moment(arguments: Arguments<'_>, index: usize) -> Outcome<(Timestamp, Offset)> {
    let moment = match arguments.0[index].as_int() {
        Some(seconds) => Timestamp::from_second(seconds).map(|time| (time, Offset::UTC)),
        None => {
            let (time, offset) =
                date_layout::parse(MOMENT, &arguments.text(index)?).map_err(Error::usage)?;
            offset.to_timestamp(time).map(|time| (time, offset))
        }
    };
    moment.map_err(Error::usage)
}

fn zone(arguments: Arguments<'_>, index: usize) -> Outcome<TimeZone> {
    match &*arguments.text(index)? {
        "Local" => Ok(TimeZone::system()),
        "" => Ok(TimeZone::UTC),
        name => {
            TimeZone::get(name).map_err(|_| Error::usage(format!("unknown time zone {name:?}")))
        }
    }
}

fn format(layout: &str, moment: Timestamp, zone: &TimeZone) -> Outcome {
    let info = zone.to_offset_info(moment);
    give(date_layout::format(
        layout,
        zone.to_datetime(moment),
        info.offset(),
        Some(info.abbreviation()),
    ))
}
