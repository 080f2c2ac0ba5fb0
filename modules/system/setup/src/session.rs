//! Who the call runs as, in what environment, and when.

use jiff::Timestamp;
use jiff::tz::Offset;
use wexec_sdk::files::Time;
use wexec_sdk::{Map, Result, raw_bytes, system};

use crate::Facts;

pub fn user(facts: &mut Facts) -> Result<()> {
    let ids = system::whoami();
    facts.set("real_user_id", ids.user);
    facts.set("effective_user_id", ids.effective_user);
    facts.set("real_group_id", ids.group);
    facts.set("effective_group_id", ids.effective_group);
    // A container may run under an id that has no account.
    let Some(user) = system::user_by_id(ids.user)? else {
        facts.set("user_id", ids.user.to_string());
        facts.set("user_uid", ids.user);
        facts.set("user_gid", ids.group);
        return Ok(());
    };
    facts.set("user_id", user.name);
    facts.set("user_uid", user.id);
    facts.set("user_gid", user.group);
    facts.set("user_gecos", user.comment);
    facts.set("user_dir", raw_bytes::decode_path(&user.home));
    facts.set("user_shell", raw_bytes::decode_path(&user.shell));
    Ok(())
}

pub fn environment(facts: &mut Facts) -> Result<()> {
    let all = system::vars().into_iter();
    facts.set(
        "env",
        all.map(|(name, value)| (name, value.into()))
            .collect::<Map>(),
    );
    Ok(())
}

const LOCAL_FORMATS: [(&str, &str); 13] = [
    ("year", "%Y"),
    ("month", "%m"),
    ("weekday", "%A"),
    ("weekday_number", "%w"),
    ("weeknumber", "%W"),
    ("day", "%d"),
    ("hour", "%H"),
    ("minute", "%M"),
    ("second", "%S"),
    ("date", "%Y-%m-%d"),
    ("time", "%H:%M:%S"),
    ("iso8601_basic", "%Y%m%dT%H%M%S%6f"),
    ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
];

pub fn date_time(facts: &mut Facts) -> Result<()> {
    const DAY: i64 = 86_400;
    let now = Time::now();
    let utc = Timestamp::new(now.seconds, now.nanoseconds.cast_signed())?;
    let offset = Offset::from_seconds(system::utc_offset(now.seconds))?;
    let local = offset.to_datetime(utc);
    let in_utc = Offset::UTC.to_datetime(utc);
    let minutes = offset.seconds().abs() / 60;
    let sign = if offset.seconds() < 0 { '-' } else { '+' };
    let january = now.seconds - i64::from(local.day_of_year() - 1) * DAY;
    let july = january + 182 * DAY;
    let is_southern = system::utc_offset(january) > system::utc_offset(july);
    let summer = if is_southern { january } else { july };
    let others = [
        ("iso8601", in_utc.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
        (
            "iso8601_micro",
            in_utc.strftime("%Y-%m-%dT%H:%M:%S.%6fZ").to_string(),
        ),
        ("epoch", now.seconds.to_string()),
        ("epoch_int", now.seconds.to_string()),
        (
            "tz_offset",
            format!("{sign}{:02}{:02}", minutes / 60, minutes % 60),
        ),
        ("tz", system::zone_name(now.seconds)),
        ("tz_dst", system::zone_name(summer)),
    ];
    let all = LOCAL_FORMATS.map(|(name, format)| (name, local.strftime(format).to_string()));
    let all = all.into_iter().chain(others);
    facts.set(
        "date_time",
        all.map(|(name, text)| (name.to_owned(), text.into()))
            .collect::<Map>(),
    );
    Ok(())
}
