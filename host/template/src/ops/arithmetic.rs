//! Python's arithmetic, in which whole numbers are exact at any size.

use std::cmp::Ordering;

use num_bigint::BigInt;

use crate::ops::Operator;
use crate::{Error, Result, fail, library};
use wexec_vars::{MAX_BITS, MAX_DIGITS, Value};

/// The bound up to which a float holds every whole number.
const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Returns a whole number that fits 128 bits.
pub fn integer(value: &Value) -> Option<i128> {
    match value {
        Value::Int(int) => Some(*int),
        Value::Bool(flag) => Some(i128::from(*flag)),
        _ => None,
    }
}

/// Returns a whole number of any size.
pub fn big_integer(value: &Value) -> Option<BigInt> {
    match value {
        Value::BigInt(big) => Some((**big).clone()),
        other => integer(other).map(BigInt::from),
    }
}

/// Returns any number as the nearest float.
pub fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Float(float) => Some(*float),
        Value::BigInt(big) => big.to_string().parse().ok(),
        other => integer(other).map(|int| int as f64),
    }
}

/// Returns the whole part of a finite float.
pub fn truncated(float: f64) -> Result<Value> {
    if float.abs() < i128::MAX as f64 {
        return Ok(Value::Int(float as i128));
    }
    Value::from_digits(&format!("{float:.0}"), 10)
        .ok_or_else(|| Error::new("the number is not finite"))
}

/// Returns the order of two numbers, or `None` if either is NaN or no number.
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    let (a, b) = (number(left)?, number(right)?);
    // Large whole numbers that differ can be nearest to the same float.
    if a != b || a.abs() < MAX_EXACT {
        return a.partial_cmp(&b);
    }
    let exact = |value: &Value| big_integer(value).or_else(|| big_integer(&truncated(a).ok()?));
    Some(exact(left).cmp(&exact(right)))
}

pub fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    use Operator::*;
    if let Some(time) = library::time::arithmetic(operator, left, right) {
        return Ok(time);
    }
    let Some((a, b)) = number(left).zip(number(right)) else {
        let verb = format!("{operator:?}").to_lowercase();
        let (left, right) = (left.type_name(), right.type_name());
        return fail(format!(
            "cannot {verb} {left} and {right}; convert one with `| int` or `| string`"
        ));
    };
    if b == 0.0 && matches!(operator, Divide | FloorDivide | Remainder) {
        return fail("division by zero");
    }
    if operator != Divide && (operator != Power || b >= 0.0) {
        let both = integer(left).zip(integer(right));
        if let Some(int) = both.and_then(|(a, b)| on_small(operator, a, b)) {
            return Ok(Value::Int(int));
        }
        if let Some((a, b)) = big_integer(left).zip(big_integer(right)) {
            let int = on_big(operator, a, b).filter(|int| int.bits() <= MAX_BITS);
            let too_large = || Error::new(format!("the number has more than {MAX_DIGITS} digits"));
            return int.map(Value::from).ok_or_else(too_large);
        }
    }
    if operator == Divide
        && a.abs().max(b.abs()) >= MAX_EXACT
        && let Some((a, b)) = big_integer(left).zip(big_integer(right))
    {
        let quotient = quotient(a, b).map(Value::Float);
        return quotient.ok_or_else(|| Error::new("the quotient is too large for a float"));
    }
    let is_too_large =
        |value: &Value, near: f64| near.is_infinite() && big_integer(value).is_some();
    if is_too_large(left, a) || is_too_large(right, b) {
        return fail("the number is too large for a float");
    }
    Ok(Value::Float(match operator {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        FloorDivide => (a / b).floor(),
        Remainder if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        Remainder => a % b,
        _ => a.powf(b),
    }))
}

/// Returns the float that is nearest to `a / b`. Dividing their floats would round twice.
fn quotient(a: BigInt, b: BigInt) -> Option<f64> {
    let shift = 70 + b.bits() as i32 - a.bits() as i32;
    let (a, b) = (a << shift.max(0), b << (-shift).max(0));
    // An odd last bit says that more follows.
    let size =
        u128::try_from(a.magnitude() / b.magnitude()).ok()? | u128::from(&a % &b != BigInt::ZERO);
    let size = size as f64 * 2f64.powi(-shift / 2) * 2f64.powi(-shift - -shift / 2);
    let is_negative = (a < BigInt::ZERO) != (b < BigInt::ZERO);
    size.is_finite()
        .then_some(if is_negative { -size } else { size })
}

/// Applies an operator to 128-bit numbers. Returns `None` if the result does not fit.
fn on_small(operator: Operator, a: i128, b: i128) -> Option<i128> {
    // Python rounds a quotient down, so a remainder has the divisor's sign.
    let floor = || Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0)));
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::FloorDivide => floor(),
        Operator::Remainder => floor().map(|quotient| a.wrapping_sub(quotient.wrapping_mul(b))),
        _ => a.checked_pow(u32::try_from(b).ok()?),
    }
}

/// Applies an operator to numbers of any size. Returns `None` for a power that is sure to be too
/// large.
fn on_big(operator: Operator, a: BigInt, b: BigInt) -> Option<BigInt> {
    let remainder = || (&a % &b + &b) % &b;
    Some(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::FloorDivide => (&a - remainder()) / &b,
        Operator::Remainder => remainder(),
        _ => {
            let exponent = u32::try_from(&b).ok()?;
            let least_bits = a.bits().saturating_sub(1) * u64::from(exponent);
            (least_bits <= MAX_BITS).then(|| a.pow(exponent))?
        }
    })
}
