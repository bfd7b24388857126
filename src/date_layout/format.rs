//! Writing a date in a layout.

use std::fmt::Write;

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::{Field, MONTHS, Padding, Part, WEEKDAYS, next_field};

/// `moment` is the date and time at `offset`. Without a `zone_name`, `MST` is `UTC` or the offset.
pub fn format(
    mut layout: &str,
    moment: DateTime,
    offset: Offset,
    zone_name: Option<&str>,
) -> String {
    let mut out = String::with_capacity(layout.len() + 10);
    let name = |name: &'static str, short| if short { &name[..3] } else { name };
    loop {
        let (plain, next) = next_field(layout);
        out.push_str(plain);
        let Some((field, _, rest)) = next else { return out };
        layout = rest;
        match field {
            Field::Number(part, padding) => {
                push_number(&mut out, number(moment, part), part.width(), padding);
            }
            Field::MonthName { short } => {
                out.push_str(name(MONTHS[moment.month() as usize - 1], short));
            }
            Field::Weekday { short } => {
                let weekday = moment.weekday().to_sunday_zero_offset();
                out.push_str(name(WEEKDAYS[weekday as usize], short));
            }
            Field::Meridiem(words) => out.push_str(words[usize::from(moment.hour() >= 12)]),
            Field::ZoneName => match zone_name.or(offset.is_zero().then_some("UTC")) {
                Some(name) => out.push_str(name),
                None => push_offset(&mut out, offset, 2, ""),
            },
            Field::Offset { zulu: true, .. } if offset.is_zero() => out.push('Z'),
            Field::Offset { parts, separator, .. } => {
                push_offset(&mut out, offset, parts, separator)
            }
            Field::Fraction { separator, digits, trimmed } => {
                let all = format!("{separator}{:09}", moment.subsec_nanosecond());
                let shown = &all[..=digits.min(9)];
                let short = shown.trim_end_matches('0').trim_end_matches(separator);
                out.push_str(if trimmed { short } else { shown });
            }
        }
    }
}

fn number(moment: DateTime, part: Part) -> i32 {
    match part {
        Part::Year => moment.year().into(),
        Part::ShortYear => (moment.year().max(0) % 100).into(),
        Part::Month => moment.month().into(),
        Part::Day => moment.day().into(),
        Part::DayOfYear => moment.day_of_year().into(),
        Part::Hour => moment.hour().into(),
        Part::Hour12 => ((moment.hour() + 11) % 12 + 1).into(),
        Part::Minute => moment.minute().into(),
        Part::Second => moment.second().into(),
    }
}

fn push_number(out: &mut String, number: i32, width: usize, padding: Padding) {
    let _ = match padding {
        Padding::None => write!(out, "{number}"),
        Padding::Zeros => write!(out, "{number:0width$}", width = width + usize::from(number < 0)),
        Padding::Spaces => write!(out, "{number:width$}"),
    };
}

fn push_offset(out: &mut String, offset: Offset, parts: usize, separator: &str) {
    let (sign, seconds) = (if offset.is_negative() { "-" } else { "+" }, offset.seconds().abs());
    let numbers =
        [(sign, seconds / 3600), (separator, seconds / 60 % 60), (separator, seconds % 60)];
    for (before, number) in numbers.into_iter().take(parts) {
        out.push_str(before);
        push_number(out, number, 2, Padding::Zeros);
    }
}
