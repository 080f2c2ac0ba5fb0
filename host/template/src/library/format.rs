//! Python's two ways of formatting: `%` and `str.format`.

use super::given::*;
use super::{Args, Result};
use crate::{ops, ops::arithmetic};
use wexec_vars::Value;

#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    is_alternate: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

fn take(rest: &mut &str, any_of: &str) -> Option<char> {
    let first = rest
        .chars()
        .next()
        .filter(|first| any_of.contains(*first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn take_number(rest: &mut &str, most: usize) -> Result<usize> {
    let mut number = 0;
    while let Some(digit) = take(rest, "0123456789") {
        number = number * 10 + (digit as usize - '0' as usize);
        ops::bounded(number, most)?;
    }
    Ok(number)
}

/// The largest precision, which is about the most that Rust's formatting takes.
const MAX_PRECISION: usize = 60_000;

/// Returns Python's `format % values`. Where that fails for a list, the list stands for a tuple.
pub fn percent_format(format: &str, values: &Value) -> Result<String> {
    match (values, percent_tuple(format, std::slice::from_ref(values))) {
        (Value::Tuple(items), _) | (Value::List(items), Err(_)) => percent_tuple(format, items),
        (_, text) => text,
    }
}

pub fn percent_tuple(format: &str, values: &[Value]) -> Result<String> {
    let (mut out, mut rest, mut unused) = (String::new(), format, values.iter());
    let mut next = || {
        unused
            .next()
            .cloned()
            .ok_or_else(|| failure("the format needs more values"))
    };
    while let Some((before, after)) = rest.split_once('%') {
        out += before;
        rest = after;
        if let Some(percent) = take(&mut rest, "%") {
            out.push(percent);
            continue;
        }
        let mut named = None;
        if let Some((name, after)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            let found = values.first().and_then(|map| map.get(name));
            named = Some(
                found
                    .ok_or_else(|| failure(format!("the format needs a mapping with '{name}'")))?,
            );
            rest = after;
        }
        let flags: String = std::iter::from_fn(|| take(&mut rest, "-+ #0")).collect();
        let mut count = |rest: &mut &str, most| match take(rest, "*") {
            Some(_) => Some(next()?)
                .size_or(0)
                .and_then(|count| ops::bounded(count, most).map(|()| count)),
            None => take_number(rest, most),
        };
        let mut spec = Spec {
            align: Some(if flags.contains('-') { '<' } else { '>' }),
            sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
            is_alternate: flags.contains('#'),
            width: count(&mut rest, ops::MAX_BYTES)?,
            precision: take(&mut rest, ".")
                .map(|_| count(&mut rest, MAX_PRECISION))
                .transpose()?,
            ..Spec::default()
        };
        take(&mut rest, "hlL");
        let kind = take(&mut rest, "srcdiuoxXeEfFgG").ok_or_else(|| {
            failure(format!(
                "the format {format:?} has a field that is not supported"
            ))
        })?;
        let value = named.map_or_else(&mut next, Ok)?;
        if flags.contains('0') && !flags.contains('-') && !"src".contains(kind) {
            (spec.fill, spec.align) = (Some('0'), Some('='));
        }
        let (kind, value) = match (kind, &value) {
            ('s', _) | ('c', Value::Text(_)) => ('s', ops::text(&value)?.into()),
            ('r', _) => ('s', ops::resolved(&value)?.repr().into()),
            ('d' | 'i' | 'u', Value::Float(float)) => ('d', arithmetic::truncated(*float)?),
            ('i' | 'u', _) => ('d', value),
            _ => (kind, value),
        };
        spec.kind = Some(kind);
        out += &spec.apply(&value)?;
        fits(1, out.len())?;
    }
    match next() {
        Ok(extra) if !is_mapping(&extra) && !matches!(extra, Value::List(_)) => {
            fail("the format has fewer fields than there are values")
        }
        _ => Ok(out + rest),
    }
}

pub fn brace_format(format: &str, args: &Args) -> Result<String> {
    fill_braces(format, args, &mut 0, true)
}

fn fill_braces(
    mut rest: &str,
    args: &Args,
    position: &mut usize,
    may_nest: bool,
) -> Result<String> {
    let mut out = String::new();
    while let Some(at) = rest.find(['{', '}']) {
        out += &rest[..at];
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            out += brace;
            rest = after;
            continue;
        }
        let mut depth = 1;
        let end = after.find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        });
        let (Some(end), "{") = (end, brace) else {
            return fail("the format has a single brace");
        };
        let (field, spec) = after[..end].split_once(':').unwrap_or((&after[..end], ""));
        let (name, conversion) = field.split_once('!').unwrap_or((field, ""));
        let value = field_value(name, args, position)?;
        let value = match conversion {
            "" => value,
            "s" => ops::text(&value)?.into(),
            "r" => ops::resolved(&value)?.repr().into(),
            _ => return fail(format!("the conversion !{conversion} is not supported")),
        };
        let spec = if may_nest {
            fill_braces(spec, args, position, false)?
        } else {
            spec.to_owned()
        };
        out += &if spec.is_empty() {
            ops::text(&value)?
        } else if let Value::Time(_) = value {
            super::time::formatted(&value, &spec)?
        } else {
            Spec::parse(&spec, &value)?.apply(&value)?
        };
        fits(1, out.len())?;
        rest = &after[end + 1..];
    }
    Ok(out + rest)
}

fn field_value(field: &str, args: &Args, position: &mut usize) -> Result<Value> {
    let (name, path) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
    let found = match name.parse::<usize>() {
        Ok(index) => args.positional.get(index),
        Err(_) if name.is_empty() => args
            .positional
            .get(std::mem::replace(position, *position + 1)),
        Err(_) => args
            .named
            .iter()
            .find(|(known, _)| **known == *name)
            .map(|(_, value)| value),
    };
    let found = found.ok_or_else(|| failure(format!("there is no value for {{{field}}}")))?;
    let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    let steps = steps.map(|step| step.parse().map_or_else(|_| step.into(), Value::Int));
    steps
        .fold(found.clone(), |value, step| ops::item(&value, &step))
        .defined()
}

impl Spec {
    fn parse(text: &str, value: &Value) -> Result<Spec> {
        let (mut spec, mut rest) = (Spec::default(), text);
        let mut chars = text.chars();
        if let (fill, Some('<' | '>' | '^' | '=')) = (chars.next(), chars.clone().next()) {
            (spec.fill, rest) = (fill, chars.as_str());
        }
        spec.align = take(&mut rest, "<>^=");
        spec.sign = take(&mut rest, "+- ").filter(|sign| *sign != '-');
        spec.is_alternate = take(&mut rest, "#").is_some();
        if take(&mut rest, "0").is_some() {
            spec.fill.get_or_insert('0');
            spec.align = spec.align.or(ops::number(value).map(|_| '='));
        }
        spec.width = take_number(&mut rest, ops::MAX_BYTES)?;
        spec.grouping = take(&mut rest, ",_");
        spec.precision = take(&mut rest, ".")
            .map(|_| take_number(&mut rest, MAX_PRECISION))
            .transpose()?;
        spec.kind = take(&mut rest, "sbcdoxXeEfFgG%");
        match rest {
            "" => Ok(spec),
            _ => fail(format!("the format {text:?} is not supported")),
        }
    }

    fn apply(&self, value: &Value) -> Result<String> {
        let (is_negative, prefix, digits) = match (self.kind, value) {
            (Some('s'), _) | (None, Value::Text(_)) => {
                let text: String = string(value)?
                    .chars()
                    .take(self.precision.unwrap_or(usize::MAX))
                    .collect();
                return Ok(self.padded("", &text, '<'));
            }
            (Some('c'), _) => {
                let c = u32::try_from(whole(value)?).ok().and_then(char::from_u32);
                return Ok(self.padded(
                    "",
                    &c.ok_or_else(|| failure("there is no such character"))?
                        .to_string(),
                    '>',
                ));
            }
            (Some('b' | 'd' | 'o' | 'x' | 'X'), _)
            | (None, Value::Int(_) | Value::BigInt(_) | Value::Bool(_)) => {
                let int = arithmetic::big_integer(value);
                let int = int.map_or_else(|| mistyped("a whole number", value), Ok)?;
                let size = int.magnitude();
                let (prefix, digits) = match self.kind {
                    Some('b') => ("0b", format!("{size:b}")),
                    Some('o') => ("0o", format!("{size:o}")),
                    Some('x' | 'X') => ("0x", format!("{size:x}")),
                    _ => ("", size.to_string()),
                };
                (
                    int < 0.into(),
                    prefix,
                    format!("{digits:0>0$}", self.precision.unwrap_or(0)),
                )
            }
            _ => {
                let float = real(value)?;
                (
                    float.is_sign_negative() && !float.is_nan(),
                    "",
                    self.float(float.abs()),
                )
            }
        };
        let mut head = String::from_iter(if is_negative { Some('-') } else { self.sign });
        head += if self.is_alternate { prefix } else { "" };
        let text = self.grouped(digits, !prefix.is_empty(), head.len());
        Ok(if self.kind.is_some_and(char::is_uppercase) {
            self.padded(&head.to_uppercase(), &text.to_uppercase(), '>')
        } else {
            self.padded(&head, &text, '>')
        })
    }

    fn float(&self, float: f64) -> String {
        let precision = self.precision.unwrap_or(6);
        let scientific = |precision: usize| {
            let text = format!("{float:.precision$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            (mantissa.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trimmed = |text: String| {
            if text.contains('.') && !self.is_alternate {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                text
            }
        };
        match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !float.is_finite() => Value::Float(float).to_string(),
            None if self.precision.is_none() => Value::Float(float).to_string(),
            Some('f') => format!("{float:.precision$}"),
            Some('%') => format!("{:.precision$}%", float * 100.0),
            Some('e') => {
                let (mantissa, exponent) = scientific(precision);
                format!("{mantissa}e{exponent:+03}")
            }
            kind => {
                let decimals = precision.max(1) - 1;
                let (mantissa, exponent) = scientific(decimals);
                if exponent < -4 || exponent + i32::from(kind.is_none()) > decimals as i32 {
                    return format!("{}e{exponent:+03}", trimmed(mantissa));
                }
                let text = trimmed(format!(
                    "{float:.0$}",
                    (decimals as i32 - exponent) as usize
                ));
                if kind.is_none() && !text.contains('.') {
                    text + ".0"
                } else {
                    text
                }
            }
        }
    }

    fn grouped(&self, digits: String, is_binary: bool, head: usize) -> String {
        let Some(separator) = self.grouping else {
            return digits;
        };
        let end = digits.find(|c: char| !is_binary && !c.is_ascii_digit());
        let (whole, tail) = digits.split_at(end.unwrap_or(digits.len()));
        let is_zero_filled = (self.fill, self.align) == (Some('0'), Some('='));
        let least = if is_zero_filled {
            self.width.saturating_sub(head + tail.len())
        } else {
            0
        };
        let mut reversed = String::new();
        for (index, digit) in whole
            .chars()
            .rev()
            .chain(std::iter::repeat('0'))
            .enumerate()
        {
            if index >= whole.len() && reversed.len() >= least {
                break;
            }
            reversed.extend(
                (index > 0 && index % if is_binary { 4 } else { 3 } == 0).then_some(separator),
            );
            reversed.push(digit);
        }
        reversed.chars().rev().chain(tail.chars()).collect()
    }

    fn padded(&self, head: &str, text: &str, default: char) -> String {
        let gap = self.width.saturating_sub(head.len() + text.chars().count());
        let fill = |count| self.fill.unwrap_or(' ').to_string().repeat(count);
        match self.align.unwrap_or(default) {
            '<' => [head, text, &fill(gap)].concat(),
            '=' => [head, &fill(gap), text].concat(),
            '^' => [&fill(gap / 2), head, text, &fill(gap - gap / 2)].concat(),
            _ => [&fill(gap), head, text].concat(),
        }
    }
}
