//! The time zone that a program started now would have.

use std::io;
use std::process::Command;

use super::{accounts, name_service};

unsafe extern "C" {
    safe fn tzset();
}

pub struct Zone {
    /// Seconds east of UTC.
    pub offset: i32,
    pub name: String,
}

/// Returns the local time, or all zeros for a moment that the C library cannot express.
pub fn local_time(at: i64) -> libc::tm {
    // Without this, the C library keeps the zone that /etc/localtime named at its first use.
    tzset();
    // SAFETY: `tm` is plain data, and both pointers are valid during the call.
    unsafe {
        let mut time = std::mem::zeroed();
        libc::localtime_r(&at, &mut time);
        time
    }
}

/// Returns the zone at a moment, given the task's own `TZ` if it has one.
pub fn zone_at(of_task: Option<&String>, at: i64) -> io::Result<Zone> {
    if let Some(zone) = of_task {
        return ask_date(zone, at);
    }
    let time = local_time(at);
    Ok(Zone {
        offset: time.tm_gmtoff as i32,
        // SAFETY: `tm_zone` is null or a C string that the C library keeps.
        name: unsafe { accounts::text(time.tm_zone) },
    })
}

/// Asks `date`, since the C library has one zone for the whole process, which other calls share.
fn ask_date(zone: &str, at: i64) -> io::Result<Zone> {
    let mut date = Command::new("date");
    date.args(["-d", &format!("@{at}"), "+%z %Z"]);
    let said = name_service::output_of(date.env("TZ", zone))?;
    let parse = || {
        let (offset, name) = str::from_utf8(&said).ok()?.split_once(' ')?;
        let offset: i32 = offset.parse().ok()?;
        Some(Zone {
            offset: offset / 100 * 3600 + offset % 100 * 60,
            name: name.trim_end().to_owned(),
        })
    };
    parse().ok_or_else(|| io::Error::other("`date` cannot tell the zone that the task's TZ names"))
}
