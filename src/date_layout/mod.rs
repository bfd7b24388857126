//! Go's date layouts, which show how `Mon Jan 2 15:04:05 MST 2006` would be written.

mod format;
mod parse;

pub use format::format;
pub use parse::{ParseError, parse, parse_with_zone_name};

pub const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";
/// The same, with any fraction of a second.
pub const RFC_3339_EXACT: &str = "2006-01-02T15:04:05.999999999Z07:00";

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
];
const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Number(Part, Padding),
    MonthName {
        short: bool,
    },
    Weekday {
        short: bool,
    },
    /// The words for before and after noon.
    Meridiem([&'static str; 2]),
    ZoneName,
    /// `parts` counts hours, minutes and seconds. With `zulu`, UTC is written `Z`.
    Offset {
        parts: usize,
        separator: &'static str,
        zulu: bool,
    },
    /// With `trimmed`, zeros at the end are left out.
    Fraction {
        separator: char,
        digits: usize,
        trimmed: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    None,
    Zeros,
    Spaces,
}

impl Part {
    fn width(self) -> usize {
        match self {
            Self::Year => 4,
            Self::DayOfYear => 3,
            _ => 2,
        }
    }
}

/// Plain text, then the next field with its spelling and the layout after it.
fn next_field(layout: &str) -> (&str, Option<(Field, &str, &str)>) {
    for start in 0..layout.len() {
        if let Some((field, length)) = field_at(&layout.as_bytes()[start..]) {
            let (spelling, rest) = layout[start..].split_at(length);
            return (&layout[..start], Some((field, spelling, rest)));
        }
    }
    (layout, None)
}

/// The field that `layout` starts with, and its length.
fn field_at(layout: &[u8]) -> Option<(Field, usize)> {
    let number = |part, padding, length| Some((Field::Number(part, padding), length));
    let ends_word = |rest: &[u8]| !rest.first().is_some_and(u8::is_ascii_lowercase);
    match layout {
        [b'J', ..] if layout.starts_with(b"January") => {
            Some((Field::MonthName { short: false }, 7))
        }
        [b'J', b'a', b'n', rest @ ..] if ends_word(rest) => {
            Some((Field::MonthName { short: true }, 3))
        }
        [b'M', ..] if layout.starts_with(b"Monday") => Some((Field::Weekday { short: false }, 6)),
        [b'M', b'o', b'n', rest @ ..] if ends_word(rest) => {
            Some((Field::Weekday { short: true }, 3))
        }
        [b'M', b'S', b'T', ..] => Some((Field::ZoneName, 3)),
        [b'P', b'M', ..] => Some((Field::Meridiem(["AM", "PM"]), 2)),
        [b'p', b'm', ..] => Some((Field::Meridiem(["am", "pm"]), 2)),
        [b'2', b'0', b'0', b'6', ..] => number(Part::Year, Padding::Zeros, 4),
        [b'1', b'5', ..] => number(Part::Hour, Padding::Zeros, 2),
        [b'0', b'0', b'2', ..] => number(Part::DayOfYear, Padding::Zeros, 3),
        [b'_', b'_', b'2', ..] => number(Part::DayOfYear, Padding::Spaces, 3),
        [b'_', b'2', rest @ ..] if !rest.starts_with(b"006") => {
            number(Part::Day, Padding::Spaces, 2)
        }
        [b'0', digit @ b'1'..=b'6', ..] => number(part_written_as(*digit), Padding::Zeros, 2),
        [digit @ b'1'..=b'5', ..] => number(part_written_as(*digit), Padding::None, 1),
        [sign @ (b'-' | b'Z'), rest @ ..] => {
            let forms = [
                ("070000", 3, ""),
                ("07:00:00", 3, ":"),
                ("0700", 2, ""),
                ("07:00", 2, ":"),
                ("07", 1, ""),
            ];
            let (form, parts, separator) =
                forms.into_iter().find(|(form, ..)| rest.starts_with(form.as_bytes()))?;
            Some((Field::Offset { parts, separator, zulu: *sign == b'Z' }, form.len() + 1))
        }
        [separator @ (b'.' | b','), digit @ (b'0' | b'9'), ..] => {
            let digits = layout[1..].iter().take_while(|next| *next == digit).count();
            let (separator, trimmed) = (char::from(*separator), *digit == b'9');
            let ends_number = !layout.get(digits + 1).is_some_and(u8::is_ascii_digit);
            ends_number.then_some((Field::Fraction { separator, digits, trimmed }, digits + 1))
        }
        _ => None,
    }
}

fn part_written_as(digit: u8) -> Part {
    use Part::*;
    [Month, Day, Hour12, Minute, Second, ShortYear][usize::from(digit - b'1')]
}

#[cfg(test)]
mod tests {
    use jiff::tz::Offset;
    use jiff::{SignedDuration, civil};

    use super::*;

    #[test]
    fn what_is_formatted_is_parsed_back() {
        let choices: [&[&str]; 5] = [
            &[
                "2006-01-02",
                "2/1/2006",
                "Jan _2 2006",
                "Monday, January 2, 2006",
                "2006.002",
                "__2 2006",
            ],
            &["15:04:05", "3:4:5 PM", "pm 03h04m05", "150405"],
            &[".000000000", ",999999999"],
            &["Z07:00", " -0700", " Z070000", " -07:00:00 Mon"],
            &["", " é"],
        ];
        let mut random = fastrand::Rng::with_seed(2006);
        for _ in 0..3000 {
            let [date, rest @ ..] = choices.map(|choice| choice[random.usize(..choice.len())]);
            let layout = format!("{date} {}", rest.concat());
            let nanoseconds = [0, 120_000_000, random.i32(0..1_000_000_000)][random.usize(..3)];
            let elapsed = SignedDuration::new(random.i64(0..315_000_000_000), nanoseconds);
            let moment = civil::date(0, 1, 1).at(0, 0, 0, 0).checked_add(elapsed).unwrap();
            let offset = Offset::from_seconds(random.i32(-48..56) * 900).unwrap();
            let text = format(&layout, moment, offset, None);
            assert_eq!(parse(&layout, &text), Ok((moment, offset)), "{text} as {layout}");
        }
    }

    #[test]
    fn any_layout_and_text_give_a_date_or_one_line() {
        let pieces: Vec<_> =
            "2006|06|1|02|_2|__2|002|15|3|PM|Jan|Mon|MST|Z07|-07:00|.000|,9|é| |99|+|GMT|\n"
                .split('|')
                .collect();
        let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut text = || -> String {
                (0..random.u8(..4)).map(|_| pieces[random.usize(..pieces.len())]).collect()
            };
            let (layout, text) = (text(), text());
            match parse(&layout, &text) {
                Ok(_) => parsed += 1,
                Err(reason) => {
                    assert_eq!(reason.to_string().lines().count(), 1, "{text:?} as {layout:?}")
                }
            }
        }
        assert!(parsed > 100);
    }
}
