//! Numbers and dates as pages write them.

use jiff::tz::Offset;

use crate::date_layout;
use crate::fql::DateTime;

const DATE_LAYOUTS: [&str; 17] = [
    date_layout::RFC_3339,
    "2006-01-02T15:04:05",
    "2006-01-02 15:04:05",
    "2006-01-02 15:04",
    "2006-01-02",
    "Mon, 02 Jan 2006 15:04:05 -0700",
    "Mon, 02 Jan 2006 15:04:05 MST",
    "02 Jan 06 15:04 -0700",
    "02 Jan 06 15:04 MST",
    "Monday, 02-Jan-06 15:04:05 MST",
    "Mon Jan _2 15:04:05 2006",
    "Mon Jan _2 15:04:05 MST 2006",
    "Mon Jan 02 15:04:05 -0700 2006",
    "2 Jan 2006",
    "2 January 2006",
    "Jan 2, 2006",
    "January 2, 2006",
];

/// In RFC 3339, at UTC. `layout` is tried before the common ones.
pub fn date(text: &str, layout: Option<&str>) -> Option<String> {
    let mut layouts = layout.into_iter().chain(DATE_LAYOUTS);
    let (civil, offset) =
        layouts.find_map(|layout| date_layout::parse(layout, text.trim()).ok())?;
    let nanoseconds = DateTime::from_civil(civil, offset).nanoseconds();
    Some(DateTime::from_nanoseconds(nanoseconds, Offset::UTC).ok()?.rfc3339())
}

/// The first number in a text, whatever currency or unit stands beside it.
pub fn number(text: &str) -> Option<f64> {
    let (before, mut rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
    // The point of `.5` is part of the number, and that of `Rs.5` is not.
    let lead = before.strip_suffix('.').filter(|lead| !lead.ends_with(char::is_alphabetic));
    let mut groups = if lead.is_some() { vec![(' ', "0")] } else { Vec::new() };
    let mut separator = if lead.is_some() { '.' } else { ' ' };
    loop {
        let digits = leading_digits(rest);
        groups.push((separator, digits));
        rest = &rest[digits.len()..];
        let mut characters = rest.chars();
        let (next, following) = (characters.next(), leading_digits(characters.as_str()).len());
        match next {
            Some(mark @ ('.' | ',')) if following > 0 => separator = mark,
            Some(' ' | '\'' | '’' | '\u{a0}' | '\u{202f}')
                if following == 3 && separator == ' ' => {}
            _ => break,
        }
        rest = characters.as_str();
    }

    // The last mark is the decimal one, unless it repeats or is a comma that sets off thousands.
    let (&(mark, last), earlier) = groups.split_last()?;
    let marks = || earlier.iter().map(|group| group.0).filter(|&mark| mark != ' ');
    let is_thousands = mark == ',' && last.len() == 3 && marks().count() == 0 && groups[0].1 != "0";
    let repeats = marks().any(|other| other == mark);
    if repeats && last.len() != 3 {
        return None;
    }
    let mut plain: String = earlier.iter().map(|group| group.1).collect();
    plain.extend([if mark == ' ' || is_thousands || repeats { "" } else { "." }, last]);
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        let unsigned = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        let digits = leading_digits(unsigned).len();
        if digits > 0 {
            plain.push_str(&rest[..rest.len() - unsigned.len() + digits]);
        }
    }

    let is_symbol = |c: char| !c.is_alphanumeric() && !c.is_whitespace() && !"-−".contains(c);
    let is_negative = lead.unwrap_or(before).trim_end_matches(is_symbol).ends_with(['-', '−']);
    let number = plain.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some(if is_negative { -number } else { number })
}

fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}
