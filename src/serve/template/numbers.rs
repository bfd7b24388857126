//! Template functions that calculate, compare and choose.

use std::cmp::Ordering;

use gotmpl::Value;

use super::call::{Arguments, Function, MANY, Outcome, display, float, give, integer};
use super::reserve;
use crate::error::Error;

pub static FUNCTIONS: &[Function] = &[
    // These replace the built-in comparisons, which refuse to compare an integer with a float.
    Function("eq", 2..=MANY, |it| {
        it.0[1..]
            .iter()
            .try_fold(false, |found, other| Ok(found || equal(&it.0[0], other)?))
            .and_then(give)
    }),
    Function("ne", 2..=2, |it| give(!equal(&it.0[0], &it.0[1])?)),
    Function("lt", 2..=2, |it| give(order(&it.0[0], &it.0[1])?.is_lt())),
    Function("le", 2..=2, |it| give(order(&it.0[0], &it.0[1])?.is_le())),
    Function("gt", 2..=2, |it| give(order(&it.0[0], &it.0[1])?.is_gt())),
    Function("ge", 2..=2, |it| give(order(&it.0[0], &it.0[1])?.is_ge())),
    Function("default", 1..=2, |it| {
        give(it.0.get(1).filter(|it| it.is_truthy()).unwrap_or(&it.0[0]))
    }),
    Function("empty", 1..=1, |it| give(!it.0[0].is_truthy())),
    Function("coalesce", 0..=MANY, |it| give(it.0.iter().find(|value| value.is_truthy()))),
    Function("all", 0..=MANY, |it| give(it.0.iter().all(Value::is_truthy))),
    Function("any", 0..=MANY, |it| give(it.0.iter().any(Value::is_truthy))),
    Function("ternary", 3..=3, |it| give(&it.0[usize::from(!it.0[2].is_truthy())])),
    Function("fail", 1..=1, |it| Err(Error::usage(display(&it.0[0])))),
    Function("kindOf", 1..=1, |it| give(kind(&it.0[0]))),
    Function("kindIs", 2..=2, |it| give(it.text(0)? == kind(&it.0[1]))),
    Function("int", 1..=1, |it| give(it.integer(0))),
    Function("int64", 1..=1, |it| give(it.integer(0))),
    Function("atoi", 1..=1, |it| give(it.text(0)?.parse::<i64>().unwrap_or(0))),
    Function("float64", 1..=1, |it| give(it.float(0))),
    Function("add", 1..=MANY, |it| integers(it, i64::checked_add)),
    Function("add1", 1..=1, |it| {
        integers(Arguments(&[it.0[0].clone(), Value::Int(1)]), i64::checked_add)
    }),
    Function("sub", 2..=2, |it| integers(it, i64::checked_sub)),
    Function("mul", 1..=MANY, |it| integers(it, i64::checked_mul)),
    Function("div", 2..=2, |it| integers(it, i64::checked_div)),
    Function("mod", 2..=2, |it| integers(it, i64::checked_rem)),
    Function("max", 1..=MANY, |it| give(it.0.iter().map(integer).max())),
    Function("min", 1..=MANY, |it| give(it.0.iter().map(integer).min())),
    Function("addf", 1..=MANY, |it| floats(it, |left, right| left + right)),
    Function("add1f", 1..=1, |it| decimal(it.float(0) + 1.0)),
    Function("subf", 1..=MANY, |it| floats(it, |left, right| left - right)),
    Function("mulf", 1..=MANY, |it| floats(it, |left, right| left * right)),
    Function("divf", 1..=MANY, |it| floats(it, |left, right| left / right)),
    Function("maxf", 1..=MANY, |it| give(it.0.iter().map(float).reduce(f64::max))),
    Function("minf", 1..=MANY, |it| give(it.0.iter().map(float).reduce(f64::min))),
    Function("floor", 1..=1, |it| give(it.float(0).floor())),
    Function("ceil", 1..=1, |it| give(it.float(0).ceil())),
    Function("round", 2..=2, |it| {
        let scale = 10f64.powf(it.float(1));
        decimal((it.float(0) * scale).round() / scale)
    }),
    Function("randInt", 2..=2, |it| match it.integer(0)..it.integer(1) {
        range if range.is_empty() => {
            Err(Error::usage("the first number must be less than the second"))
        }
        range => give(fastrand::i64(range)),
    }),
    Function("until", 1..=1, |it| {
        steps(0, it.integer(0).into(), it.integer(0).signum()).map(Value::from)
    }),
    Function("untilStep", 3..=3, |it| {
        steps(it.integer(0), it.integer(1).into(), it.integer(2)).map(Value::from)
    }),
    Function("seq", 1..=3, |it| {
        let first = if it.0.len() > 1 { it.integer(0) } else { 1 };
        let last = it.integer(it.0.len() - 1);
        let direction = if last < first { -1 } else { 1 };
        let step = if it.0.len() == 3 { it.integer(1) } else { direction };
        let numbers = steps(first, i128::from(last) + i128::from(direction), step)?;
        give(Value::from(numbers).to_string().trim_matches(['[', ']']))
    }),
];

/// Equal in depth, with numbers compared by value.
pub fn same(left: &Value, right: &Value) -> bool {
    left == right || order(left, right).is_ok_and(Ordering::is_eq)
}

fn equal(left: &Value, right: &Value) -> Outcome<bool> {
    match (left, right) {
        (Value::Nil, _) | (_, Value::Nil) | (Value::Bool(_), Value::Bool(_)) => Ok(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &Value, right: &Value) -> Outcome<Ordering> {
    let by_value = || left.as_float()?.partial_cmp(&right.as_float()?);
    left.partial_cmp(right).or_else(by_value).ok_or_else(|| {
        Error::usage(format!("cannot compare {} with {}", left.type_name(), right.type_name()))
    })
}

/// The names of Go's `reflect.Kind`.
fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::List(_) => "slice",
        other => other.type_name(),
    }
}

fn integers(arguments: Arguments<'_>, combine: fn(i64, i64) -> Option<i64>) -> Outcome {
    let result = arguments.0[1..].iter().map(integer).try_fold(arguments.integer(0), combine);
    result.map(Value::Int).ok_or_else(|| Error::usage("division by zero, or a result past 64 bits"))
}

fn floats(arguments: Arguments<'_>, combine: fn(f64, f64) -> f64) -> Outcome {
    decimal(arguments.0[1..].iter().map(float).fold(arguments.float(0), combine))
}

/// Sprig calculates in decimals, so that 0.1 + 0.2 is 0.3. Keeping 15 digits has that effect.
fn decimal(number: f64) -> Outcome {
    if !number.is_finite() {
        return Err(Error::usage("division by zero, or a result that is too large"));
    }
    if number.fract() == 0.0 {
        return give(number);
    }
    give(format!("{number:.14e}").parse().unwrap_or(number))
}

/// From `start` up or down to `end`, which is left out.
fn steps(start: i64, end: i128, step: i64) -> Outcome<Vec<Value>> {
    let (start, step) = (i128::from(start), i128::from(step));
    let count = (end - start + step - step.signum()).checked_div(step).unwrap_or(0).max(0);
    reserve(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(size_of::<Value>()))?;
    Ok((0..count).map(|index| Value::Int((start + index * step) as i64)).collect())
}
