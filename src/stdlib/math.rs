//! Functions of single numbers. Outside its domain a function gives NaN or an infinity, not an error.

use std::f64::consts::{E, PI};

use crate::fql::{Call, Family, Function, Result, Value};

macro_rules! unary {
    ($names:expr, $function:expr, $summary:expr) => {
        Function::new(
            $names,
            "number",
            |call| call.number(0).map($function).map(Value::Float),
            $summary,
        )
    };
}

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Mathematics", functions: &[
    unary!(&["MATH::ABS", "ABS"], f64::abs, "The absolute value, as a Float."),
    Function::new(&["MATH::CEIL", "CEIL"], "number", |call| to_whole(call, f64::ceil), "Rounds up to an Int."),
    Function::new(&["MATH::FLOOR", "FLOOR"], "number", |call| to_whole(call, f64::floor), "Rounds down to an Int."),
    Function::new(&["MATH::ROUND", "ROUND"], "number", |call| to_whole(call, f64::round),
        "Rounds to the nearest Int; a half goes away from zero."),
    Function::new(&["MATH::TRUNC"], "number", truncate, "Drops the fraction, and keeps the type."),
    Function::new(&["MATH::SIGN"], "number", sign, "-1, 0 or 1."),
    Function::new(&["MATH::CLAMP"], "number, least, most", clamp, "The number, or the bound that it is beyond."),
    unary!(&["MATH::SQRT", "SQRT"], f64::sqrt, "The square root."),
    unary!(&["MATH::CBRT"], f64::cbrt, "The cube root."),
    Function::new(&["MATH::HYPOT"], "x, y", |call| binary(call, f64::hypot), "The distance of a point from the origin."),
    Function::new(&["MATH::POW", "POW"], "base, exponent", |call| binary(call, f64::powf), "The power, as a Float."),
    unary!(&["MATH::EXP", "EXP"], f64::exp, "e to that power."),
    unary!(&["MATH::EXP2", "EXP2"], f64::exp2, "2 to that power."),
    unary!(&["MATH::EXPM1"], f64::exp_m1, "`EXP(number) - 1`, exact near zero."),
    unary!(&["MATH::LOG", "LOG"], f64::ln, "The natural logarithm."),
    unary!(&["MATH::LOG2", "LOG2"], f64::log2, "The logarithm to base 2."),
    unary!(&["MATH::LOG10", "LOG10"], f64::log10, "The logarithm to base 10."),
    unary!(&["MATH::LOG1P"], f64::ln_1p, "`LOG(1 + number)`, exact near zero."),
    unary!(&["MATH::SIN", "SIN"], f64::sin, "The sine of an angle in radians."),
    unary!(&["MATH::COS", "COS"], f64::cos, "The cosine."),
    unary!(&["MATH::TAN", "TAN"], libm::tan, "The tangent."),
    unary!(&["MATH::ASIN", "ASIN"], libm::asin, "The arcsine, in radians."),
    unary!(&["MATH::ACOS", "ACOS"], libm::acos, "The arccosine."),
    unary!(&["MATH::ATAN", "ATAN"], libm::atan, "The arctangent."),
    Function::new(&["MATH::ATAN2", "ATAN2"], "y, x", |call| binary(call, libm::atan2), "The angle of a point, in radians."),
    unary!(&["MATH::DEGREES", "DEGREES"], f64::to_degrees, "Radians as degrees."),
    unary!(&["MATH::RADIANS", "RADIANS"], f64::to_radians, "Degrees as radians."),
    Function::new(&["MATH::PI", "PI"], "", |_| Ok(PI.into()), "π."),
    Function::new(&["MATH::E"], "", |_| Ok(E.into()), "The base of the natural logarithm."),
]};

fn binary(call: &Call<'_>, function: fn(f64, f64) -> f64) -> Result<Value> {
    Ok(function(call.number(0)?, call.number(1)?).into())
}

fn to_whole(call: &Call<'_>, round: impl Fn(f64) -> f64) -> Result<Value> {
    if call.value(0).is_int() {
        return Ok(call.value(0).clone());
    }
    Ok(Value::Float(round(call.number(0)?)).to_int()?.into())
}

fn truncate(call: &Call<'_>) -> Result<Value> {
    match call.value(0) {
        whole if whole.is_int() => Ok(whole.clone()),
        _ => Ok(call.number(0)?.trunc().into()),
    }
}

fn ordered_number(call: &Call<'_>, index: usize) -> Result<f64> {
    let number = call.number(index)?;
    if number.is_nan() { Err(call.invalid(index, "must not be NaN")) } else { Ok(number) }
}

fn sign(call: &Call<'_>) -> Result<Value> {
    let number = ordered_number(call, 0)?;
    Ok(Value::Int(i64::from(number > 0.0) - i64::from(number < 0.0)))
}

fn clamp(call: &Call<'_>) -> Result<Value> {
    let is_nan = call.number(0)?.is_nan();
    call.number(2).and(ordered_number(call, 1)).and(ordered_number(call, 2))?;
    // Values are compared, because two large Ints may round to one Float.
    let [value, least, most] = [0, 1, 2].map(|index| call.value(index));
    if least.compare(most)?.is_gt() {
        return Err(call.invalid(2, "must not be below argument 2"));
    }
    let raised = if value.compare(least)?.is_lt() { least } else { value };
    Ok(if !is_nan && value.compare(most)?.is_gt() { most } else { raised }.clone())
}
