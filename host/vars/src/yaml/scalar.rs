//! The types of scalars without quotes, in YAML 1.1.

use jiff::tz::Offset;

use crate::{Time, Value};

/// Returns what a scalar without quotes stands for, unless it is text.
pub(super) fn typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        ".nan" | ".NaN" | ".NAN" => Some(Value::Float(f64::NAN)),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => None,
        _ => int(text).or_else(|| float(text).map(Value::Float)),
    }
}

/// Returns whether some reader would take this text, without quotes, for something else.
pub(super) fn needs_quotes(text: &str) -> bool {
    let is_long_number = || is_decimal(split_sign(text).1) && !text.contains(['_', '+', '-']);
    typed(text).is_some()
        || matches!(text, "<<" | "=")
        || is_timestamp(text)
        || !text.starts_with('0') && is_long_number()
}

fn split_sign(text: &str) -> (i8, &str) {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    (sign, text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && is_digits(text, 10)
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    is_digits(text, radix).then(|| i128::from_str_radix(&text.replace('_', ""), radix).ok())?
}

/// Reads a number such as `90` or `1:30`.
fn base_sixty(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = digits(parts.next().filter(|first| is_decimal(first))?, 10)?;
    parts.try_fold(first, |sum, part| {
        let is_short = part.len() <= 2 && !part.contains('_');
        let part = digits(part, 10).filter(|part| is_short && *part < 60)?;
        sum.checked_mul(60)?.checked_add(part)
    })
}

fn int(text: &str) -> Option<Value> {
    let (sign, unsigned) = split_sign(text);
    let (digits, radix) = match unsigned.as_bytes() {
        [b'0', b'b', ..] => (&unsigned[2..], 2),
        [b'0', b'x', ..] => (&unsigned[2..], 16),
        [b'0', ..] => (unsigned, 8),
        _ if is_decimal(unsigned) => (unsigned, 10),
        _ => return Some(Value::Int(base_sixty(unsigned)? * i128::from(sign))),
    };
    let minus = if sign < 0 { "-" } else { "" };
    let signed = is_digits(digits, radix).then(|| minus.to_owned() + &digits.replace('_', ""))?;
    Value::from_digits(&signed, radix)
}

fn float(text: &str) -> Option<f64> {
    let (sign, unsigned) = split_sign(text);
    let (whole, rest) = unsigned.split_once('.')?;
    let size = if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        f64::INFINITY
    } else if whole.contains(':') {
        let fraction = is_digits(rest, 10).then(|| format!("0.{}", rest.replace('_', "")))?;
        base_sixty(whole)? as f64 + fraction.parse::<f64>().ok()?
    } else {
        let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
        let starts_well = is_decimal(whole) || text.starts_with('.') && is_decimal(fraction);
        let ends_well = exponent.starts_with(['+', '-']) && !exponent.contains('_');
        let is_float = starts_well && is_digits(fraction, 10) && ends_well;
        is_float.then(|| unsigned.replace('_', "").parse().ok())??
    };
    Some(size * f64::from(sign))
}

/// Returns whether the text has the form of `2001-12-14` or `2001-12-14 21:59:43.10 -5`.
fn is_timestamp(text: &str) -> bool {
    fn number(text: &str, least: usize, most: usize) -> Option<&str> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        ((least..=most).contains(&(text.len() - rest.len()))).then_some(rest)
    }
    fn field(text: &str, mark: char, least: usize) -> Option<&str> {
        number(text.strip_prefix(mark)?, least, 2)
    }
    let matched = || {
        let after_date = field(field(number(text, 4, 4)?, '-', 1)?, '-', 1)?;
        if after_date.is_empty() {
            return Some(text.len() == "2001-12-14".len());
        }
        let time = after_date.strip_prefix(['T', 't']);
        let time = time.unwrap_or(after_date.trim_start_matches([' ', '\t']));
        let mut rest = field(field(number(time, 1, 2)?, ':', 2)?, ':', 2)?;
        if let Some(fraction) = rest.strip_prefix('.') {
            rest = number(fraction, 0, usize::MAX)?;
        }
        let zone = rest.trim_start_matches([' ', '\t']);
        if rest.is_empty() || zone == "Z" {
            return Some(true);
        }
        let minutes = number(zone.strip_prefix(['+', '-'])?, 1, 2)?;
        Some(minutes.is_empty() || field(minutes, ':', 2)?.is_empty())
    };
    matched().unwrap_or(false)
}

/// Reads a timestamp. Returns `None` for another form, or for a time that does not exist.
pub(crate) fn timestamp(text: &str) -> Option<Time> {
    if !is_timestamp(text) {
        return None;
    }
    let Some((date, rest)) = text.split_once(['T', 't', ' ', '\t']) else {
        return text.parse().ok().map(Time::Date);
    };
    let padded = |text: &str, mark| {
        let fields = text.trim().split(mark).map(|field| format!("{field:0>2}"));
        Vec::from_iter(fields).join(mark)
    };
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (time, fraction) = time.trim().split_once('.').unwrap_or((time, ""));
    let seconds = match split_sign(zone) {
        (_, "") => None,
        (_, "Z") => Some(0),
        (sign, offset) => {
            let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "0"));
            let minutes = hours.parse::<i32>().ok()? * 60 + minutes.parse::<i32>().ok()?;
            Some(i32::from(sign) * minutes * 60)
        }
    };
    let offset = seconds.map(Offset::from_seconds).transpose().ok()?;
    let at = format!(
        "{}T{}.{fraction:0<6.6}",
        padded(date, "-"),
        padded(time, ":")
    );
    Some(Time::DateTime(at.parse().ok()?, offset.map(Into::into)))
}
