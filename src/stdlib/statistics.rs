//! Functions of an array of numbers.
//!
//! With `STRICT`, as under `MATH::`, an item that is no number is an error; otherwise it is skipped.

use super::arguments::wrong_item;
use super::arrays::copy;
use crate::fql::value::sort_values;
use crate::fql::{Call, Family, Function, Result, Value};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Statistics", functions: &[
    Function::new(&["MATH::SUM"], "numbers", sum::<true>, "The sum as a Float, or the Int 0 for no items."),
    Function::new(&["MATH::MEAN"], "numbers", |call| Ok(mean::<true>(call)?.unwrap_or(f64::NAN).into()),
        "The mean, or NaN for no items."),
    Function::new(&["MATH::MIN"], "numbers", |call| extreme::<true>(call, f64::lt), "The least as a Float, or NONE."),
    Function::new(&["MATH::MAX"], "numbers", |call| extreme::<true>(call, f64::gt), "The greatest as a Float, or NONE."),
    Function::new(&["MATH::MEDIAN"], "numbers", |call| Ok(median::<true>(call)?.unwrap_or(f64::NAN.into())),
        "The middle number or the mean of the middle two; NaN for no items."),
    Function::new(&["MATH::PERCENTILE"], "numbers, percent", percentile,
        "The percentile for 0 to 100, interpolated; NaN for no items."),
    Function::new(&["MATH::VARIANCE"], "numbers", |call| Ok(variance::<true>(call, 0)?.into()),
        "The variance of a population."),
    Function::new(&["MATH::VARIANCE_SAMPLE"], "numbers", |call| Ok(variance::<true>(call, 1)?.into()),
        "The variance of a sample."),
    Function::new(&["MATH::STDDEV"], "numbers", |call| Ok(variance::<true>(call, 0)?.sqrt().into()),
        "The standard deviation of a population."),
    Function::new(&["MATH::STDDEV_SAMPLE"], "numbers", |call| Ok(variance::<true>(call, 1)?.sqrt().into()),
        "The standard deviation of a sample."),
    Function::new(&["SUM"], "values", sum::<false>, "As `MATH::SUM`, skipping items that are not numbers."),
    Function::new(&["AVERAGE"], "values", |call| Ok(mean::<false>(call)?.unwrap_or(0.0).into()),
        "The mean of the numbers among the items, or 0."),
    Function::new(&["MIN"], "values", |call| extreme::<false>(call, f64::lt), "The least number among the items, or NONE."),
    Function::new(&["MAX"], "values", |call| extreme::<false>(call, f64::gt), "The greatest number among them, or NONE."),
    Function::new(&["MEDIAN"], "values", |call| Ok(median::<false>(call)?.into()), "The median of the numbers, or NONE."),
    Function::new(&["PERCENTILE"], "values, percent, method?", ranked_percentile,
        "The percentile for an Int from 1 to 100, by nearest rank unless the method is `\"interpolation\"`."),
    Function::new(&["VARIANCE_POPULATION"], "values", |call| Ok(variance::<false>(call, 0)?.into()),
        "As `MATH::VARIANCE`, skipping items that are not numbers."),
    Function::new(&["VARIANCE_SAMPLE"], "values", |call| Ok(variance::<false>(call, 1)?.into()),
        "Likewise, for `MATH::VARIANCE_SAMPLE`."),
    Function::new(&["STDDEV_POPULATION"], "values", |call| Ok(variance::<false>(call, 0)?.sqrt().into()),
        "Likewise, for `MATH::STDDEV`."),
    Function::new(&["STDDEV_SAMPLE"], "values", |call| Ok(variance::<false>(call, 1)?.sqrt().into()),
        "Likewise, for `MATH::STDDEV_SAMPLE`."),
]};

fn each_number<const STRICT: bool>(call: &Call<'_>, mut visit: impl FnMut(f64)) -> Result<()> {
    for item in call.array(0)?.items().iter() {
        match item.as_number() {
            Some(number) => visit(number),
            None if STRICT => return Err(wrong_item(call, 0, "a number", item)),
            None => {}
        }
    }
    Ok(())
}

fn sum<const STRICT: bool>(call: &Call<'_>) -> Result<Value> {
    let mut sum = 0.0;
    each_number::<STRICT>(call, |number| sum += number)?;
    Ok(if call.array(0)?.is_empty() { Value::Int(0) } else { Value::Float(sum) })
}

fn mean<const STRICT: bool>(call: &Call<'_>) -> Result<Option<f64>> {
    let (mut sum, mut count) = (0.0, 0.0);
    each_number::<STRICT>(call, |number| (sum, count) = (sum + number, count + 1.0))?;
    Ok((count > 0.0).then_some(sum / count))
}

fn extreme<const STRICT: bool>(
    call: &Call<'_>,
    beats: impl Fn(&f64, &f64) -> bool,
) -> Result<Value> {
    let mut best = None;
    each_number::<STRICT>(call, |number| {
        if best.is_none_or(|best| beats(&number, &best)) {
            best = Some(number);
        }
    })?;
    Ok(best.into())
}

/// Welford's method, which keeps its precision when the numbers are large and close together.
fn variance<const STRICT: bool>(call: &Call<'_>, lost_degrees: u8) -> Result<f64> {
    let (mut count, mut mean, mut squares) = (0.0, 0.0, 0.0);
    each_number::<STRICT>(call, |number| {
        let distance = number - mean;
        count += 1.0;
        mean += distance / count;
        squares += distance * (number - mean);
    })?;
    let degrees = count - f64::from(lost_degrees);
    Ok(if degrees > 0.0 { squares / degrees } else { f64::NAN })
}

/// They stay values, so that a result which is one of them keeps its type.
fn sorted_numbers<const STRICT: bool>(call: &Call<'_>) -> Result<Vec<Value>> {
    each_number::<STRICT>(call, drop)?;
    let mut numbers = copy(call)?;
    numbers.retain(|item| item.as_number().is_some());
    sort_values(numbers)
}

fn number_at(sorted: &[Value], index: usize) -> f64 {
    sorted.get(index).and_then(Value::as_number).unwrap_or(f64::NAN)
}

fn median<const STRICT: bool>(call: &Call<'_>) -> Result<Option<Value>> {
    let sorted = sorted_numbers::<STRICT>(call)?;
    let middle = sorted.len() / 2;
    if sorted.is_empty() || sorted.len() % 2 == 1 {
        return Ok(sorted.get(middle).cloned());
    }
    Ok(Some(number_at(&sorted, middle - 1).midpoint(number_at(&sorted, middle)).into()))
}

fn interpolate(sorted: &[Value], percent: f64) -> Value {
    let position = percent / 100.0 * sorted.len().saturating_sub(1) as f64;
    let (index, fraction) = (position as usize, position.fract());
    match sorted.get(index) {
        Some(exact) if fraction == 0.0 => exact.clone(),
        _ => {
            let (below, above) = (number_at(sorted, index), number_at(sorted, index + 1));
            (below + (above - below) * fraction).into()
        }
    }
}

fn percentile(call: &Call<'_>) -> Result<Value> {
    let percent = call.array(0).and(call.number(1))?;
    if !(0.0..=100.0).contains(&percent) {
        return Err(call.invalid(1, "must be from 0 to 100"));
    }
    Ok(interpolate(&sorted_numbers::<true>(call)?, percent))
}

fn ranked_percentile(call: &Call<'_>) -> Result<Value> {
    let (sorted, percent) = (sorted_numbers::<false>(call)?, call.int(1)?);
    let method = call.optional(2, Call::string)?;
    if !(1..=100).contains(&percent) {
        return Err(call.invalid(1, "must be from 1 to 100"));
    }
    if sorted.is_empty() || method == Some("interpolation") {
        return Ok(interpolate(&sorted, percent as f64));
    }
    Ok(sorted[(percent as usize * sorted.len()).div_ceil(100) - 1].clone())
}
