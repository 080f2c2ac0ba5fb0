//! Python's `datetime` and `timedelta`. They are objects within a template, and text in its result.

use std::cmp::Ordering;
use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::given::*;
use super::{Args, Context, Filter, Method, Result};
use crate::template::call::downcast;
use crate::template::ops::Operator;
use crate::{Object, Value};

const DAY: i128 = 86_400_000_000;

#[derive(Clone, Copy)]
enum Time {
    Moment(DateTime, Option<Offset>),
    Microseconds(i128),
}

impl Object for Time {
    fn get(&self, key: &str) -> Option<Value> {
        Some(Value::Int(match (*self, key) {
            (Time::Moment(at, _), "year") => at.year().into(),
            (Time::Moment(at, _), "month") => at.month().into(),
            (Time::Moment(at, _), "day") => at.day().into(),
            (Time::Moment(at, _), "hour") => at.hour().into(),
            (Time::Moment(at, _), "minute") => at.minute().into(),
            (Time::Moment(at, _), "second") => at.second().into(),
            (Time::Moment(at, _), "microsecond") => (at.subsec_nanosecond() / 1000).into(),
            (Time::Microseconds(span), "days") => span.div_euclid(DAY),
            (Time::Microseconds(span), "seconds") => span.rem_euclid(DAY) / 1_000_000,
            (Time::Microseconds(span), "microseconds") => span.rem_euclid(1_000_000),
            _ => return None,
        }))
    }

    fn keys(&self) -> Vec<Arc<str>> {
        Vec::new()
    }
}

pub fn filter(name: &str) -> Option<Filter> {
    match name {
        "strftime" => Some(strftime),
        "to_datetime" => Some(to_datetime),
        _ => None,
    }
}

pub fn method(name: &str) -> Option<Method> {
    Some(match name {
        "strftime" => {
            |time, args| formatted(fields(time)?, string(&only(args, "format")?)?).map(Value::from)
        }
        "isoformat" => |time, args| {
            let [separator, precision] = args.bind(["sep", "timespec"])?;
            iso(time, &separator.text_or("T")?, &precision.text_or("auto")?).map(Value::from)
        },
        "timestamp" => |time, args| {
            bare(
                args,
                Value::Float(zoned(time)?.timestamp().as_microsecond() as f64 / 1e6),
            )
        },
        "weekday" => |time, args| {
            bare(
                args,
                Value::Int(moment(time)?.0.weekday().to_monday_zero_offset().into()),
            )
        },
        "isoweekday" => |time, args| {
            bare(
                args,
                Value::Int(moment(time)?.0.weekday().to_monday_one_offset().into()),
            )
        },
        "replace" => |time, args| {
            let (at, offset) = moment(time)?;
            let names = [
                "year",
                "month",
                "day",
                "hour",
                "minute",
                "second",
                "microsecond",
            ];
            let mut parts = [0; 7];
            for ((part, name), given) in parts.iter_mut().zip(names).zip(args.bind(names)?) {
                let now = Time::Moment(at, offset).get(name);
                *part = given.or(now).whole_or(0)?;
            }
            let [year, month, day, hour, minute, second, micro] = parts;
            let text = format!(
                "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micro:06}"
            );
            match text.parse() {
                Ok(at) if micro < 1_000_000 => Ok(Value::object(Time::Moment(at, offset))),
                _ => fail(format!("there is no such time as {text}")),
            }
        },
        "date" => |time, args| bare(args, moment(time)?.0.date().to_string()),
        "total_seconds" => |time, args| match downcast(time) {
            Some(Time::Microseconds(span)) => bare(args, Value::Float(*span as f64 / 1e6)),
            _ => fail("it needs the difference of two times"),
        },
        _ => return None,
    })
}

pub fn is_time(value: &Value) -> bool {
    downcast::<Time>(value).is_some()
}

pub fn type_name(value: &Value) -> &'static str {
    match downcast(value) {
        Some(Time::Moment(..)) => "datetime",
        Some(Time::Microseconds(_)) => "timedelta",
        None if super::bytes::of(value).is_some() => "bytes",
        None => value.type_name(),
    }
}

/// Python's `str`, if the value is a time.
pub fn text(value: &Value) -> Option<String> {
    let Time::Microseconds(span) = downcast(value)? else {
        return iso(value, " ", "auto").ok();
    };
    let (seconds, fraction) = (span.rem_euclid(DAY) / 1_000_000, span.rem_euclid(1_000_000));
    let days = match span.div_euclid(DAY) {
        0 => String::new(),
        days @ (1 | -1) => format!("{days} day, "),
        days => format!("{days} days, "),
    };
    let fraction = if fraction == 0 {
        String::new()
    } else {
        format!(".{fraction:06}")
    };
    Some(format!(
        "{days}{}:{:02}:{:02}{fraction}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    ))
}

/// `None` unless both are times of one kind.
fn difference(left: &Value, right: &Value) -> Option<i128> {
    match (*downcast(left)?, *downcast(right)?) {
        (Time::Microseconds(a), Time::Microseconds(b)) => a.checked_sub(b),
        (Time::Moment(a, a_offset), Time::Moment(b, b_offset))
            if a_offset.is_some() == b_offset.is_some() =>
        {
            let seconds = |offset: Option<Offset>| i128::from(offset.map_or(0, Offset::seconds));
            Some(
                a.duration_since(b).as_micros()
                    - (seconds(a_offset) - seconds(b_offset)) * 1_000_000,
            )
        }
        _ => None,
    }
}

pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    difference(left, right).map(|difference| difference.cmp(&0))
}

pub fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    let sign = match operator {
        Operator::Add => 1,
        Operator::Subtract => -1,
        _ => return None,
    };
    Some(Value::object(match (*downcast(left)?, *downcast(right)?) {
        (Time::Moment(at, offset), Time::Microseconds(span)) => {
            let span = SignedDuration::from_micros(i64::try_from(span).ok()?.checked_mul(sign)?);
            Time::Moment(at.checked_add(span).ok()?, offset)
        }
        (Time::Microseconds(a), Time::Microseconds(b)) if sign == 1 => {
            Time::Microseconds(a.checked_add(b)?)
        }
        _ => Time::Microseconds(difference(left, right).filter(|_| sign == -1)?),
    }))
}

fn moment(value: &Value) -> Result<(DateTime, Option<Offset>)> {
    match downcast(value) {
        Some(Time::Moment(at, offset)) => Ok((*at, *offset)),
        _ => fail("it needs a date and time"),
    }
}

fn zoned(value: &Value) -> Result<ZonedDateTime> {
    let (at, offset) = moment(value)?;
    at.to_zoned_datetime(offset.map_or_else(TimeZone::system, TimeZone::fixed))
        .map_err(failure)
}

/// The fields, and whether they are without a zone in Python.
fn fields(value: &Value) -> Result<(BrokenDownTime, bool)> {
    Ok(((&zoned(value)?).into(), moment(value)?.1.is_none()))
}

fn respelled(format: &str, spell: impl Fn(char) -> Option<&'static str>) -> String {
    let (mut result, mut chars) = (String::new(), format.chars());
    while let Some(c) = chars.next() {
        let field = if c == '%' { chars.next() } else { None };
        match field.and_then(&spell) {
            Some(spelling) => result += spelling,
            None => result.extend(std::iter::once(c).chain(field)),
        }
    }
    result
}

fn formatted((fields, is_naive): (BrokenDownTime, bool), format: &str) -> Result<String> {
    let format = respelled(format, |field| match field {
        'f' => Some("%6f"),
        'z' | 'Z' if is_naive => Some(""),
        _ => None,
    });
    let config = Config::new().custom(PosixCustom::new());
    fields
        .to_string_with_config(&config, format)
        .map_err(failure)
}

fn iso(value: &Value, separator: &str, precision: &str) -> Result<String> {
    let (at, offset) = moment(value)?;
    let clock = match precision {
        "hours" => "%H",
        "minutes" => "%H:%M",
        "auto" if at.subsec_nanosecond() == 0 => "%T",
        "seconds" => "%T",
        "milliseconds" => "%T.%3f",
        "auto" | "microseconds" => "%T.%6f",
        _ => return fail(format!("'{precision}' is not a timespec")),
    };
    let offset = if offset.is_some() {
        formatted(fields(value)?, "%:z")?
    } else {
        String::new()
    };
    Ok(format!(
        "{}{separator}{}{offset}",
        at.date(),
        at.strftime(clock)
    ))
}

fn zone(is_utc: Option<Value>) -> Result<TimeZone> {
    Ok(if is_utc.flag(false)? {
        TimeZone::UTC
    } else {
        TimeZone::system()
    })
}

pub fn now(_: &mut Context, args: Args) -> Result<Value> {
    let [is_utc, format] = args.bind(["utc", "fmt"])?;
    let now = Timestamp::from_microsecond(Timestamp::now().as_microsecond()).map_err(failure)?;
    let now = Value::object(Time::Moment(
        now.to_zoned_datetime(zone(is_utc)?).datetime(),
        None,
    ));
    match &*format.text_or("")? {
        "" => Ok(now),
        format => formatted(fields(&now)?, format).map(Value::from),
    }
}

fn strftime(_: &mut Context, format: Value, args: Args) -> Result<Value> {
    let [second, is_utc] = args.bind(["second", "utc"])?;
    let at = match second.given() {
        None => Timestamp::now(),
        Some(second) => {
            let second = super::numbers::to_float(&second).filter(|second| second.is_finite());
            let second = second.ok_or_else(|| failure("the time must be a number of seconds"))?;
            Timestamp::from_microsecond((second * 1e6).round() as i64).map_err(failure)?
        }
    };
    formatted(
        ((&at.to_zoned_datetime(zone(is_utc)?)).into(), false),
        string(&format)?,
    )
    .map(Value::from)
}

fn to_datetime(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [format] = args.bind(["format"])?;
    let (mut text, mut format) = (
        string(&text)?.to_string(),
        format.text_or("%Y-%m-%d %H:%M:%S")?,
    );
    if format.ends_with("%z") && text.ends_with('Z') {
        text = text[..text.len() - 1].to_owned() + "+0000";
    }
    if format.ends_with("%Z") && (text.ends_with("UTC") || text.ends_with("GMT")) {
        text.truncate(text.len() - 3);
        format.truncate(format.len() - 2);
    }
    let parse = |offset| {
        BrokenDownTime::parse(
            respelled(&format, |field| (field == 'z').then_some(offset)),
            &text,
        )
    };
    let mut fields = parse("%z").or_else(|_| parse("%:z")).map_err(failure)?;
    fields.set_weekday(None);
    fields
        .set_year(fields.year().or(Some(1900)))
        .map_err(failure)?;
    if fields.day_of_year().is_none() {
        fields
            .set_month(fields.month().or(Some(1)))
            .map_err(failure)?;
        fields.set_day(fields.day().or(Some(1))).map_err(failure)?;
    }
    Ok(Value::object(Time::Moment(
        fields.to_datetime().map_err(failure)?,
        fields.offset(),
    )))
}
