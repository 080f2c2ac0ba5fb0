//! Times in the target's time zone.

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::Offset;
use wexec_sdk::files::Time;
use wexec_sdk::{Result, bail, system};

/// Formats a time in the local zone, such as `2026-03-01 14:05:09.000123`.
pub fn format(time: Time) -> Result<String> {
    // The texts of jiff's errors would be a third of the code of `command`, which a first run compiles.
    let Ok(local) = Timestamp::from_second(time.seconds + offset(time.seconds)) else {
        bail!("the time {} is not within the years ±9999", time.seconds);
    };
    let local = Offset::UTC.to_datetime(local);
    Ok(format!(
        "{}-{:02}-{:02} {:02}:{:02}:{:02}.{:06}",
        local.year(),
        local.month(),
        local.day(),
        local.hour(),
        local.minute(),
        local.second(),
        time.nanoseconds / 1000
    ))
}

/// Reads `text` by a `strptime` format.
pub fn parse(text: &str, format: &str) -> Result<Time> {
    let local = Offset::UTC
        .to_timestamp(strtime::parse(format, text)?.to_datetime()?)?
        .as_second();
    // The offset depends on the moment that is sought, so a first guess is corrected once.
    let guess = local - offset(local);
    Ok(Time {
        seconds: local - offset(guess),
        nanoseconds: 0,
    })
}

fn offset(at: i64) -> i64 {
    system::utc_offset(at).into()
}
