//! The filters, methods, attributes and arithmetic of dates and times.

use std::cmp::Ordering;

use jiff::civil::{self, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::given::*;
use super::{Args, Context, Filter, Method, Result};
use crate::ops::{self, Operator};
use wexec_vars::Value;
use wexec_vars::time::{DAY, Time, Zone, civil_time, delta_parts, difference};

const FIELDS: [&str; 7] = [
    "year",
    "month",
    "day",
    "hour",
    "minute",
    "second",
    "microsecond",
];

pub const FILTERS: &[Filter] = &[
    Filter::volatile("strftime", strftime),
    Filter::pure("to_datetime", to_datetime),
];

pub fn attribute(time: &Time, name: &str) -> Option<Value> {
    let known = match time {
        Time::Delta(span) => {
            let part = delta_parts(*span).into_iter().find(|part| part.0 == name);
            return part.map(|(_, count)| Value::Int(count));
        }
        Time::DateTime(_, zone) if name == "tzinfo" => {
            return Some(
                zone.clone()
                    .map(Time::Zone)
                    .map_or(Value::Null, Value::from),
            );
        }
        Time::Date(_) => &FIELDS[..3],
        Time::Clock(_) => &FIELDS[3..],
        Time::DateTime(..) => &FIELDS[..],
        Time::Zone(_) => &[],
    };
    let index = FIELDS.iter().position(|field| *field == name)?;
    let numbers = numbers(civil_time(time)?.0);
    known.contains(&name).then(|| Value::Int(numbers[index]))
}

fn numbers(at: DateTime) -> [i128; 7] {
    [
        at.year().into(),
        at.month().into(),
        at.day().into(),
        at.hour().into(),
        at.minute().into(),
        at.second().into(),
        (at.subsec_nanosecond() / 1000).into(),
    ]
}

pub fn method(receiver: &Time, name: &str) -> Option<Method> {
    use Time::{Clock, Date, DateTime, Delta};
    Some(match (receiver, name) {
        (Delta(_), "total_seconds") => |time, args| {
            let seconds = of(time).and_then(delta).unwrap_or(0) as f64 / 1e6;
            bare(args, Value::Float(seconds))
        },
        (Date(_) | DateTime(..) | Clock(_), "strftime") => {
            |time, args| formatted(time, string(&only(args, "format")?)?).map(Value::from)
        }
        (Date(_) | DateTime(..) | Clock(_), "isoformat") => isoformat,
        (Date(_) | DateTime(..) | Clock(_), "replace") => replace,
        (Date(_) | DateTime(..), "ctime") => |time, args| bare(args, formatted(time, "%c")?),
        (Date(_) | DateTime(..), "weekday") => |time, args| {
            let day = moment(time)?.0.weekday().to_monday_zero_offset();
            bare(args, Value::Int(day.into()))
        },
        (Date(_) | DateTime(..), "isoweekday") => |time, args| {
            let day = moment(time)?.0.weekday().to_monday_one_offset();
            bare(args, Value::Int(day.into()))
        },
        (Date(_) | DateTime(..), "isocalendar") => |time, args| {
            let at = moment(time)?.0.date().iso_week_date();
            let day = at.weekday().to_monday_one_offset();
            let parts: [i128; 3] = [at.year().into(), at.week().into(), day.into()];
            bare(args, Value::tuple(parts.map(Value::Int)))
        },
        (Date(_) | DateTime(..), "toordinal") => |time, args| {
            let since = moment(time)?.0.date().duration_since(civil::date(1, 1, 1));
            bare(args, Value::Int(since.as_micros() / DAY + 1))
        },
        (DateTime(..), "date") => |time, args| bare(args, Date(moment(time)?.0.date())),
        (DateTime(..), "time") => |time, args| bare(args, Clock(moment(time)?.0.time())),
        (DateTime(..), "timestamp") => |time, args| {
            let micros = zoned(time)?.timestamp().as_microsecond();
            bare(args, Value::Float(micros as f64 / 1e6))
        },
        (DateTime(..), "utcoffset") => |time, args| {
            let offset = moment(time)?.1.map(|zone| Delta(zone.micros()));
            bare(args, offset.map_or(Value::Null, Value::from))
        },
        (DateTime(..), "tzname") => |time, args| {
            let name = moment(time)?.1.map(Zone::to_string);
            bare(args, name.map_or(Value::Null, Value::from))
        },
        (DateTime(..), "astimezone") => astimezone,
        _ => return None,
    })
}

fn of(value: &Value) -> Option<&Time> {
    match value {
        Value::Time(time) => Some(time),
        _ => None,
    }
}

fn delta(time: &Time) -> Option<i128> {
    match time {
        Time::Delta(span) => Some(*span),
        _ => None,
    }
}

fn moment(value: &Value) -> Result<(DateTime, Option<&Zone>)> {
    (of(value).and_then(civil_time)).ok_or_else(|| failure("it needs a date and time"))
}

/// Returns a time of the same type as `like`.
fn retimed(like: &Time, at: DateTime, zone: Option<Zone>) -> Time {
    match like {
        Time::Date(_) => Time::Date(at.date()),
        Time::Clock(_) => Time::Clock(at.time()),
        _ => Time::DateTime(at, zone),
    }
}

/// Returns a date and time with its zone, which is the controller's if it has none.
fn zoned(value: &Value) -> Result<ZonedDateTime> {
    let (at, zone) = moment(value)?;
    let zone = zone.map_or_else(TimeZone::system, |zone| TimeZone::fixed(zone.offset));
    at.to_zoned_datetime(zone).map_err(failure)
}

fn given_zone(value: Option<Value>) -> Result<Option<Zone>> {
    let zone = |value: Value| match of(&value) {
        Some(Time::Zone(zone)) => Ok(zone.clone()),
        _ => mistyped("the `tzinfo` of another time", &value),
    };
    value.given().map(zone).transpose()
}

fn astimezone(time: &Value, args: Args) -> Result<Value> {
    let ([zone], at) = (args.bind(["tz"])?, zoned(time)?.timestamp());
    let zone = given_zone(zone)?.unwrap_or_else(|| {
        let local = TimeZone::system();
        let local = local.to_offset_info(at);
        Zone {
            offset: local.offset(),
            name: Some(local.abbreviation().into()),
        }
    });
    Ok(Time::DateTime(zone.offset.to_datetime(at), Some(zone)).into())
}

fn replace(time: &Value, mut args: Args) -> Result<Value> {
    let (at, zone) = moment(time)?;
    let zone = match args.take("tzinfo") {
        None => zone.cloned(),
        given => given_zone(given)?,
    };
    let mut parts = numbers(at);
    for (part, given) in parts.iter_mut().zip(args.bind(FIELDS)?) {
        *part = given.whole_or(*part)?;
    }
    let [year, month, day, hour, minute, second, micro] = parts;
    let text =
        format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micro:06}");
    match (text.parse(), of(time)) {
        (Ok(at), Some(like)) if micro < 1_000_000 => Ok(retimed(like, at, zone).into()),
        _ => fail(format!("there is no such time as {text}")),
    }
}

fn isoformat(time: &Value, args: Args) -> Result<Value> {
    let [separator, precision] = match of(time) {
        Some(Time::Date(at)) => return bare(args, at.to_string()),
        Some(Time::Clock(_)) => args.bind(["timespec"]).map(|[given]| [None, given])?,
        _ => args.bind(["sep", "timespec"])?,
    };
    let (at, zone) = moment(time)?;
    let clock = at.strftime(match &*precision.text_or("auto")? {
        "hours" => "%H",
        "minutes" => "%H:%M",
        "auto" if at.subsec_nanosecond() == 0 => "%T",
        "seconds" => "%T",
        "milliseconds" => "%T.%3f",
        "auto" | "microseconds" => "%T.%6f",
        other => return fail(format!("'{other}' is not a timespec")),
    });
    let (separator, zone) = (separator.text_or("T")?, zone.map(Zone::distance));
    Ok(Value::from(match of(time) {
        Some(Time::Clock(_)) => clock.to_string(),
        _ => format!(
            "{}{separator}{clock}{}",
            at.date(),
            zone.unwrap_or_default()
        ),
    }))
}

pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    difference(of(left)?, of(right)?).map(|difference| difference.cmp(&0))
}

/// Applies an operator, or returns `None` unless the operands are times that it takes.
pub fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    use Operator::{Add, Divide, FloorDivide, Multiply, Remainder, Subtract};
    use Time::{Date, DateTime, Delta};
    let on_micros = |span: i128, other: &Value| ops::apply(operator, &Value::Int(span), other).ok();
    let as_delta = |micros: Value| match micros {
        Value::Int(span) => Some(Delta(span)),
        Value::Float(span) if span.abs() < 1e30 => Some(Delta(span.round_ties_even() as i128)),
        _ => None,
    };
    let time = match (operator, of(left), of(right)) {
        (Add | Subtract | Remainder, Some(Delta(a)), Some(Delta(b))) => {
            as_delta(on_micros(*a, &Value::Int(*b))?)?
        }
        (Divide | FloorDivide, Some(Delta(a)), Some(Delta(b))) => {
            return on_micros(*a, &Value::Int(*b));
        }
        (Multiply | Divide | FloorDivide, Some(Delta(span)), None) => {
            as_delta(on_micros(*span, right)?)?
        }
        (Multiply, None, Some(Delta(span))) => as_delta(on_micros(*span, left)?)?,
        (Add | Subtract, Some(time @ (Date(_) | DateTime(..))), Some(Delta(span)))
        | (Add, Some(Delta(span)), Some(time @ (Date(_) | DateTime(..)))) => {
            let span = match time {
                Date(_) => span.checked_sub(span.rem_euclid(DAY))?,
                _ => *span,
            };
            let sign = if operator == Add { 1 } else { -1 };
            let span = SignedDuration::from_micros(i64::try_from(span).ok()?.checked_mul(sign)?);
            let (at, zone) = civil_time(time)?;
            retimed(time, at.checked_add(span).ok()?, zone.cloned())
        }
        (Subtract, Some(a), Some(b)) => Delta(difference(a, b)?),
        _ => return None,
    };
    Some(time.into())
}

fn respelled(format: &str, spell: impl Fn(char) -> Option<String>) -> String {
    let (mut result, mut chars) = (String::new(), format.chars());
    while let Some(c) = chars.next() {
        let field = if c == '%' { chars.next() } else { None };
        match field.and_then(&spell) {
            Some(spelling) => result += &spelling,
            None => result.extend(std::iter::once(c).chain(field)),
        }
    }
    result
}

pub fn formatted(time: &Value, format: &str) -> Result<String> {
    let zone = moment(time)?.1;
    let format = respelled(format, |field| match (field, zone) {
        ('z' | 'Z', None) => Some(String::new()),
        ('Z', Some(zone)) => Some(zone.to_string()),
        _ => None,
    });
    formatted_in_zone(&zoned(time)?, &format)
}

/// Formats a time as C's `strftime` does. A `%` that starts no field stays.
pub fn formatted_in_zone(at: &ZonedDateTime, format: &str) -> Result<String> {
    let mut format = respelled(format, |field| match field {
        'f' => Some("%6f".to_owned()),
        _ if field.is_ascii_alphanumeric() || "%-_^#:".contains(field) => None,
        _ => Some(format!("%%{field}")),
    });
    if (format.len() - format.trim_end_matches('%').len()) % 2 == 1 {
        format.push('%');
    }
    let config = Config::new().custom(PosixCustom::new());
    (BrokenDownTime::from(at).to_string_with_config(&config, format)).map_err(failure)
}

fn zone(is_utc: Option<Value>) -> Result<TimeZone> {
    Ok(if is_utc.flag(false)? {
        TimeZone::UTC
    } else {
        TimeZone::system()
    })
}

/// Returns what the clocks of a zone show, to the microsecond.
pub fn in_zone(at: Timestamp, zone: &TimeZone) -> Value {
    let at = Timestamp::from_microsecond(at.as_microsecond()).unwrap_or(at);
    Time::DateTime(zone.to_datetime(at), None).into()
}

pub fn now(_: &mut Context, args: Args) -> Result<Value> {
    let [is_utc, format] = args.bind(["utc", "fmt"])?;
    let now = in_zone(Timestamp::now(), &zone(is_utc)?);
    match &*format.text_or("")? {
        "" => Ok(now),
        format => formatted(&now, format).map(Value::from),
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
    formatted_in_zone(&at.to_zoned_datetime(zone(is_utc)?), string(&format)?).map(Value::from)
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
    let parse = |offset: &str| {
        let format = respelled(&format, |field| (field == 'z').then(|| offset.to_owned()));
        BrokenDownTime::parse(format, &text)
    };
    let mut fields = parse("%z").or_else(|_| parse("%:z")).map_err(failure)?;
    if fields.timestamp().is_some() {
        return fail("it cannot read `%s`; put the number through the filter `strftime` first");
    }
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
    let at = fields.to_datetime().map_err(failure)?;
    Ok(Time::DateTime(at, fields.offset().map(Zone::from)).into())
}
