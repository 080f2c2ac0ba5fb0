//! The file that names the zone a second time, beside the link.

use wexec_sdk::{Result, files};

use crate::text_of;

const DEBIAN: &str = "/etc/timezone";
const RED_HAT: &str = "/etc/sysconfig/clock";
/// Red Hat's, and SUSE's.
const KEYS: [&str; 2] = ["ZONE", "TIMEZONE"];

pub struct Record {
    path: &'static str,
    text: String,
}

impl Record {
    /// systemd needs none, so there one is only kept right. Elsewhere a missing one is due.
    pub fn find() -> Result<Option<Record>> {
        let path = if files::exists(DEBIAN)? {
            DEBIAN
        } else if systemd_units::is_running()? {
            return Ok(None);
        } else if files::exists("/etc/debian_version")? {
            DEBIAN
        } else if files::exists("/etc/sysconfig")? {
            RED_HAT
        } else {
            return Ok(None);
        };
        let text = text_of(path)?.unwrap_or_default();
        Ok(Some(Record { path, text }))
    }

    pub fn zone(&self) -> &str {
        let zone = match self.path {
            DEBIAN => self.text.split_whitespace().next(),
            _ => self.text.lines().find_map(setting).map(|(_, zone)| zone),
        };
        zone.unwrap_or("n/a")
    }

    pub fn set(&self, zone: &str) -> Result<bool> {
        if self.path == DEBIAN {
            return files::write(DEBIAN, format!("{zone}\n"));
        }
        let mut lines: Vec<_> = self.text.lines().collect();
        let first = (lines.iter().enumerate()).find_map(|(at, line)| Some((at, setting(line)?.0)));
        let (at, key) = first.unwrap_or((0, KEYS[0]));
        let wanted = format!("{key}=\"{zone}\"");
        lines.retain(|line| setting(line).is_none());
        lines.insert(at, &wanted);
        files::write(RED_HAT, lines.join("\n") + "\n")
    }
}

fn setting(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once('=')?;
    let key = key.trim_end();
    KEYS.contains(&key)
        .then(|| (key, value.trim().trim_matches('"')))
}
