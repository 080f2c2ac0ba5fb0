//! Filters that make numbers, and sizes for people to read.

use num_bigint::BigInt;

use super::given::*;
use super::{Args, Context, Filter, Result};
use crate::ops;
use crate::ops::arithmetic::{big_integer, truncated};
use wexec_vars::Value;

const UNITS: &str = "BKMGTPEZY";

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("bool", |_, value, args| bare(args, is_on(&value))),
    Filter::pure("int", int),
    Filter::pure("float", |_, value, args| {
        let [default] = args.bind(["default"])?;
        Ok(to_float(&value)
            .map(Value::Float).or(default)
            .unwrap_or(Value::Float(0.0)))
    }),
    Filter::pure("abs", |_, value, args| match value {
        Value::Float(float) => bare(args, Value::Float(float.abs())),
        other => match big_integer(&other) {
            Some(int) => bare(args, BigInt::from(int.into_parts().1)),
            None => mistyped("a number", &other),
        },
    }),
    Filter::pure("round", round),
    Filter::pure("pow", |_, value, args| finite(real(&value)?.powf(real(&only(args, "y")?)?))),
    Filter::pure("log", |_, value, args| {
        let [base] = args.bind(["base"])?;
        let value = real(&value)?;
        finite(match base.as_ref().map(real).transpose()? {
            None => value.ln(),
            Some(10.0) => value.log10(),
            Some(base) => value.ln() / base.ln(),
        })
    }),
    Filter::pure("root", |_, value, args| {
        let [base] = args.bind(["base"])?;
        let value = real(&value)?;
        finite(match base.as_ref().map(real).transpose()? {
            None | Some(2.0) => value.sqrt(),
            Some(base) => value.powf(1.0 / base),
        })
    }),
    Filter::pure("filesizeformat", filesizeformat),
    Filter::pure("human_readable", human_readable),
    Filter::pure("human_to_bytes", human_to_bytes),
];

fn finite(float: f64) -> Result<Value> {
    if float.is_finite() {
        Ok(Value::Float(float))
    } else {
        fail("the result is not a finite number")
    }
}

fn is_on(value: &Value) -> bool {
    match value {
        Value::Text(text) => ["yes", "on", "true", "1"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word)),
        other => ops::number(other) == Some(1.0),
    }
}

/// Returns a number without the spaces around it and the underscores that Python allows in it.
fn digits(text: &str) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_alphanumeric();
    let text = text.trim();
    let is_between =
        |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_')
        .all(is_between)
        .then(|| text.replace('_', ""))
}

pub fn to_float(value: &Value) -> Option<f64> {
    match value {
        Value::Text(_) | Value::Bytes(_) => digits(&ops::decoded(value).ok()?)?.parse().ok(),
        other => ops::number(other),
    }
}

fn parse_int(text: &str, base: i128) -> Option<Value> {
    let text = digits(text)?.to_lowercase();
    let (sign, text) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .filter(|(_, radix)| base == *radix || base == 0)
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)));
    let (text, base) = prefixed.unwrap_or((text, if base == 0 { 10 } else { base }));
    let base = (2..=36).contains(&base).then_some(base as u32)?;
    Value::from_digits(&format!("{sign}{text}"), base)
}

fn int(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [default, base] = args.bind(["default", "base"])?;
    let exact = match &value {
        Value::Text(text) => parse_int(text, base.whole_or(10)?),
        Value::BigInt(_) => Some(value.clone()),
        other => ops::integer(other).map(Value::Int),
    };
    Ok(match (exact, to_float(&value)) {
        (Some(int), _) => int,
        (None, Some(float)) if float.is_finite() => truncated(float)?,
        _ => default.unwrap_or(Value::Int(0)),
    })
}

fn round(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let precision = precision.whole_or(0)?.clamp(-300, 300) as i32;
    let (number, scale) = (real(&value)?, 10f64.powi(precision));
    let coarse = || (number / 10f64.powi(-precision)).round_ties_even() * 10f64.powi(-precision);
    Ok(match (&*method.text_or("common")?, big_integer(&value)) {
        ("ceil", _) => Value::Float((number * scale).ceil() / scale + 0.0),
        ("floor", _) => Value::Float((number * scale).floor() / scale + 0.0),
        ("common", Some(int)) if precision >= 0 => int.into(),
        ("common", Some(int)) => rounded(int, BigInt::from(10).pow(precision.unsigned_abs())),
        // It is rounded by printing, since scaling it would round twice.
        ("common", None) if precision >= 0 => Value::Float(
            format!("{number:.0$}", precision as usize)
                .parse()
                .map_err(failure)?,
        ),
        ("common", None) => Value::Float(coarse()),
        _ => return fail("the method must be common, ceil or floor"),
    })
}

/// Returns the nearest multiple of an even `step`, and of two such the even one.
fn rounded(int: BigInt, step: BigInt) -> Value {
    let raised = int + &step / 2u8;
    let excess = (&raised % &step + &step) % &step;
    let nearest = raised - &excess;
    let is_odd_tie = excess == BigInt::ZERO && (&nearest / &step).bit(0);
    Value::from(if is_odd_tie { nearest - step } else { nearest })
}

fn filesizeformat(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [binary] = args.bind(["binary"])?;
    let bytes = to_float(&value).map_or_else(|| mistyped("a number", &value), Ok)?;
    let binary = binary.flag(false)?;
    let base: f64 = if binary { 1024.0 } else { 1000.0 };
    let power = (0..8)
        .find(|power| bytes < base.powi(power + 1))
        .unwrap_or(8);
    let (size, letter) = (bytes / base.powi(power), &UNITS[power as usize..][..1]);
    Ok(match power {
        0 if bytes == 1.0 => "1 Byte".to_owned(),
        0 => format!("{} Bytes", bytes as i128),
        _ if binary => format!("{size:.1} {letter}iB"),
        1 => format!("{size:.1} kB"),
        _ => format!("{size:.1} {letter}B"),
    }
    .into())
}

fn human_readable(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [is_bits, unit] = args.bind(["isbits", "unit"])?;
    let (size, base) = (
        real(&value)?,
        if is_bits.flag(false)? {
            "bits"
        } else {
            "Bytes"
        },
    );
    let power = match unit.given() {
        Some(unit) => {
            (string(&unit)?.get(..1)).and_then(|letter| UNITS.find(&letter.to_uppercase()))
        }
        None => (0..UNITS.len()).rfind(|power| size >= 1024f64.powi(*power as i32)),
    };
    let power = power.unwrap_or(0);
    let suffix = match power {
        0 => base.to_owned(),
        _ => format!("{}{}", &UNITS[power..=power], &base[..1]),
    };
    Ok(format!("{:.2} {suffix}", size / 1024f64.powi(power as i32)).into())
}

fn human_to_bytes(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    const PREFIXES: [&str; 9] = [
        "", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta",
    ];
    let [default_unit, is_bits] = args.bind(["default_unit", "isbits"])?;
    let text = ops::text(&value)?;
    let invalid = || failure(format!("{text:?} is not a size such as 10 MB"));
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let number: f64 = number.parse().map_err(|_| invalid())?;
    let unit = match unit.trim() {
        "" => default_unit.text_or("B")?,
        unit => unit.to_owned(),
    };
    let letter = unit.get(..1).ok_or_else(invalid)?.to_uppercase();
    let power = UNITS.find(&letter).ok_or_else(invalid)?;
    let (sign, word) = if is_bits.flag(false)? {
        ("b", "bit")
    } else {
        ("B", "byte")
    };
    let is_spelled_out = unit.to_lowercase() == format!("{}{word}", PREFIXES[power]);
    if unit.len() > 1 && !is_spelled_out && (power == 0 || unit != letter + sign) {
        return Err(invalid());
    }
    truncated((number * 1024f64.powi(power as i32)).round_ties_even())
}
