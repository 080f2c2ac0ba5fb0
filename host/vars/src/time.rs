//! The types of Python's `datetime` module, and how Python writes them.

use std::fmt;
use std::sync::Arc;

use jiff::civil;
use jiff::tz::Offset;

/// A second, in microseconds.
pub const SECOND: i128 = 1_000_000;
/// A day, in microseconds.
pub const DAY: i128 = 86_400 * SECOND;

/// A value of one of the types of Python's `datetime` module.
#[derive(Debug, Clone, PartialEq)]
pub enum Time {
    /// A `date`.
    Date(civil::Date),
    /// A `datetime`, which may have a zone.
    DateTime(civil::DateTime, Option<Zone>),
    /// A time of day.
    Clock(civil::Time),
    /// A `timedelta`, in microseconds.
    Delta(i128),
    /// A `timezone`.
    Zone(Zone),
}

/// A fixed distance from UTC.
#[derive(Debug, Clone, PartialEq)]
pub struct Zone {
    /// The distance.
    pub offset: Offset,
    /// The name, such as `CET`, if it has one.
    pub name: Option<Arc<str>>,
}

impl Time {
    /// Reads what [`Time::iso`] writes for a date, or a date and time.
    pub fn from_iso(text: &str) -> Option<Time> {
        crate::yaml::timestamp(text)
    }

    /// Returns Python's `isoformat()`, which is also how Ansible puts it in JSON.
    pub fn iso(&self) -> String {
        match self {
            Time::DateTime(..) => self.to_string().replacen(' ', "T", 1),
            other => other.to_string(),
        }
    }

    /// Returns Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Time::Date(_) => "date",
            Time::DateTime(..) => "datetime",
            Time::Clock(_) => "time",
            Time::Delta(_) => "timedelta",
            Time::Zone(_) => "timezone",
        }
    }

    /// Returns Python's `repr(time)`.
    pub fn repr(&self) -> String {
        let day = |at: civil::Date| format!("{}, {}, {}", at.year(), at.month(), at.day());
        let clock = |at: civil::Time| {
            let start = format!("{}, {}", at.hour(), at.minute());
            match (at.second(), at.subsec_nanosecond() / 1000) {
                (0, 0) => start,
                (second, 0) => format!("{start}, {second}"),
                (second, micros) => format!("{start}, {second}, {micros}"),
            }
        };
        let arguments = match self {
            Time::Date(at) => day(*at),
            Time::Clock(at) => clock(*at),
            Time::DateTime(at, zone) => {
                let zone = zone.clone().map(|zone| Time::Zone(zone).repr());
                let zone = zone.map_or(String::new(), |zone| format!(", tzinfo={zone}"));
                format!("{}, {}{zone}", day(at.date()), clock(at.time()))
            }
            Time::Delta(0) => "0".to_owned(),
            Time::Delta(span) => {
                let parts = delta_parts(*span).into_iter().filter(|part| part.1 != 0);
                Vec::from_iter(parts.map(|(name, count)| format!("{name}={count}"))).join(", ")
            }
            Time::Zone(zone) => match (&zone.name, Time::Delta(zone.micros()).repr()) {
                (None, _) if zone.offset.is_zero() => return "datetime.timezone.utc".to_owned(),
                (None, delta) => delta,
                (Some(name), delta) => format!("{delta}, '{name}'"),
            },
        };
        format!("datetime.{}({arguments})", self.type_name())
    }
}

/// Returns `left - right` in microseconds, or `None` unless Python can compare the two.
pub fn difference(left: &Time, right: &Time) -> Option<i128> {
    use Time::{Clock, Date, DateTime, Delta};
    match (left, right) {
        (Delta(a), Delta(b)) => a.checked_sub(*b),
        (Date(_), Date(_) | DateTime(..)) | (DateTime(..), Date(_)) => {
            let (a, b) = (civil_time(left)?.0.date(), civil_time(right)?.0.date());
            Some(a.duration_since(b).as_micros())
        }
        (DateTime(..), DateTime(..)) | (Clock(_), Clock(_)) => {
            let ((a, a_zone), (b, b_zone)) = (civil_time(left)?, civil_time(right)?);
            let apart = a_zone.map_or(0, Zone::micros) - b_zone.map_or(0, Zone::micros);
            (a_zone.is_some() == b_zone.is_some()).then(|| a.duration_since(b).as_micros() - apart)
        }
        _ => None,
    }
}

/// Returns a date and time with its zone. As in Python, a date is at midnight, and a time of day is
/// on the first day of 1900.
pub fn civil_time(time: &Time) -> Option<(civil::DateTime, Option<&Zone>)> {
    match time {
        Time::Date(at) => Some((at.at(0, 0, 0, 0), None)),
        Time::DateTime(at, zone) => Some((*at, zone.as_ref())),
        Time::Clock(at) => Some((civil::date(1900, 1, 1).to_datetime(*at), None)),
        Time::Delta(_) | Time::Zone(_) => None,
    }
}

/// Returns the attributes of a `timedelta`.
pub fn delta_parts(span: i128) -> [(&'static str, i128); 3] {
    [
        ("days", span.div_euclid(DAY)),
        ("seconds", span.rem_euclid(DAY) / SECOND),
        ("microseconds", span.rem_euclid(SECOND)),
    ]
}

impl Zone {
    /// Returns the distance from UTC in microseconds.
    pub fn micros(&self) -> i128 {
        i128::from(self.offset.seconds()) * SECOND
    }

    /// Returns the distance from UTC as text, such as `+05:30`.
    pub fn distance(&self) -> String {
        let sign = if self.offset.is_negative() { '-' } else { '+' };
        let seconds = self.offset.seconds().abs();
        let start = format!("{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
        match seconds % 60 {
            0 => start,
            rest => format!("{start}:{rest:02}"),
        }
    }
}

impl From<Offset> for Zone {
    fn from(offset: Offset) -> Zone {
        Zone { offset, name: None }
    }
}

/// Python's `tzname()`.
impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(name),
            None if self.offset.is_zero() => f.write_str("UTC"),
            None => write!(f, "UTC{}", self.distance()),
        }
    }
}

/// Python's `str(time)`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = |micros: i128| match micros {
            0 => String::new(),
            _ => format!(".{micros:06}"),
        };
        match self {
            Time::Date(at) => write!(f, "{at}"),
            Time::Clock(at) => {
                let fraction = fraction((at.subsec_nanosecond() / 1000).into());
                write!(f, "{}{fraction}", at.strftime("%T"))
            }
            Time::DateTime(at, zone) => {
                let zone = zone.as_ref().map(Zone::distance).unwrap_or_default();
                write!(f, "{} {}{zone}", at.date(), Time::Clock(at.time()))
            }
            Time::Delta(span) => {
                let [days, seconds, micros] = delta_parts(*span).map(|(_, count)| count);
                match days {
                    0 => {}
                    1 | -1 => write!(f, "{days} day, ")?,
                    _ => write!(f, "{days} days, ")?,
                }
                let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
                write!(f, "{hours}:{minutes:02}:{seconds:02}{}", fraction(micros))
            }
            Time::Zone(zone) => zone.fmt(f),
        }
    }
}
