//! Go's notation for durations (`250ms`, `1h30m`), which flags, scripts and reports all use.

use std::fmt;
use std::time::Duration;

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    Malformed,
    OutOfRange,
}

/// Nanoseconds in a signed sequence of numbers with units, in any letter case. `d` is 24 hours.
pub fn parse_nanoseconds(text: &str) -> Result<i64, ParseError> {
    let negative = text.starts_with('-');
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total: i128 = 0;
    loop {
        let (number, after) = rest.split_at(number_length(rest));
        let unit_length = after.find(|c: char| c.is_ascii_digit() || c == '.');
        let (unit, after) = after.split_at(unit_length.unwrap_or(after.len()));
        total = total.saturating_add(scale(number, unit_size(unit)?)?);
        rest = after;
        if rest.is_empty() {
            let total = if negative { -total } else { total };
            return i64::try_from(total).map_err(|_| ParseError::OutOfRange);
        }
    }
}

pub const SECONDS_FORM: &str = "a number of seconds, or a duration like 500ms";

/// Reads a time limit in [`SECONDS_FORM`].
pub fn parse_seconds(text: &str) -> Option<Duration> {
    match (text.parse::<u64>(), text.parse::<f64>()) {
        (Ok(seconds), _) => Some(Duration::from_secs(seconds)),
        (_, Ok(seconds)) => Duration::try_from_secs_f64(seconds).ok(),
        _ => parse(text),
    }
}

/// A duration that is not negative.
pub fn parse(text: &str) -> Option<Duration> {
    u64::try_from(parse_nanoseconds(text).ok()?).ok().map(Duration::from_nanos)
}

fn number_length(text: &str) -> usize {
    let run = |text: &str, also: char| {
        text.find(|c: char| !c.is_ascii_digit() && c != also).unwrap_or(text.len())
    };
    let mantissa = run(text, '.');
    let Some(exponent) = text[mantissa..].strip_prefix(['e', 'E']) else { return mantissa };
    let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    text.len() - digits.len() + run(digits, '0')
}

fn unit_size(unit: &str) -> Result<u64, ParseError> {
    Ok(match unit.to_ascii_lowercase().as_str() {
        "ns" => 1,
        "us" | "µs" | "μs" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        "d" => 24 * HOUR,
        _ => return Err(ParseError::Malformed),
    })
}

/// `number` times `unit`, in decimal so that `0.3s` is exact. Parts of a nanosecond are dropped.
fn scale(number: &str, unit: u64) -> Result<i128, ParseError> {
    number.parse::<f64>().map_err(|_| ParseError::Malformed)?;
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let overflowed = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = i64::from(exponent.parse().unwrap_or(overflowed)) - fraction.len() as i64;
    let mut digits: i128 = 0;
    for digit in whole.bytes().chain(fraction.bytes()) {
        // Digits past the 23rd cannot change a 64-bit result, and would overflow the product.
        if digits < 10_i128.pow(22) {
            digits = digits * 10 + i128::from(digit - b'0');
        } else {
            exponent += 1;
        }
    }
    let product = digits * i128::from(unit);
    let power = 10_i128.saturating_pow(exponent.unsigned_abs().min(40) as u32);
    Ok(if exponent < 0 { product / power } else { product.saturating_mul(power) })
}

/// Displays signed nanoseconds as Go does: `0s`, `259.136µs`, `2m0s`.
pub struct Nanoseconds(pub i64);

pub fn display(duration: Duration) -> Nanoseconds {
    Nanoseconds(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
}

impl fmt::Display for Nanoseconds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.unsigned_abs();
        if self.0 < 0 {
            out.write_str("-")?;
        }
        let (unit, suffix) = match rest {
            1..MICROSECOND => (1, "ns"),
            MICROSECOND..MILLISECOND => (MICROSECOND, "µs"),
            MILLISECOND..SECOND => (MILLISECOND, "ms"),
            _ => (SECOND, "s"),
        };
        if rest >= HOUR {
            write!(out, "{}h", rest / HOUR)?;
        }
        if rest >= MINUTE {
            write!(out, "{}m", rest % HOUR / MINUTE)?;
            rest %= MINUTE;
        }
        write!(out, "{}", rest / unit)?;
        let (mut fraction, mut width) = (rest % unit, unit.ilog10() as usize);
        if fraction != 0 {
            while fraction % 10 == 0 {
                fraction /= 10;
                width -= 1;
            }
            write!(out, ".{fraction:0width$}")?;
        }
        out.write_str(suffix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_displayed_parses_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let samples = (0..5000).map(|_| random.i64(..) >> random.u32(..64));
        for nanoseconds in samples.chain([0, i64::MIN, i64::MAX]) {
            let text = Nanoseconds(nanoseconds).to_string();
            assert_eq!(parse_nanoseconds(&text), Ok(nanoseconds), "{text}");
        }
    }

    #[test]
    fn a_number_needs_a_unit_and_must_fit() {
        for text in ["", "5", "s", "1.2.3s", "1 s", "1es", "--1s"] {
            assert_eq!(parse_nanoseconds(text), Err(ParseError::Malformed), "{text}");
        }
        assert_eq!(parse_nanoseconds("1e999s"), Err(ParseError::OutOfRange));
        assert_eq!(parse_nanoseconds("0.3s"), Ok(300_000_000));
    }
}
