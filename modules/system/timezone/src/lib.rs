mod record;

use wexec_sdk::files::{self, Algorithm};
use wexec_sdk::process::Command;
use wexec_sdk::{Map, Outcome, Result, bail, json, task};

use record::Record;

const ZONES: &str = "/usr/share/zoneinfo";
const LINK: &str = "/etc/localtime";
const ADJTIME: &str = "/etc/adjtime";

/// Set the time zone. Programs that are running, such as cron, keep the old one until restarted.
#[derive(wexec_sdk::Args)]
#[args(one_of = ["name", "hwclock"])]
struct Args {
    /// The zone, such as `Europe/Berlin`.
    name: Option<String>,
    /// The time that the hardware clock keeps.
    #[arg(alias = "rtc")]
    hwclock: Option<Clock>,
}

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
enum Clock {
    Local,
    #[arg(rename = "UTC")]
    Utc,
}

impl Clock {
    fn either(self, local: &'static str, utc: &'static str) -> &'static str {
        if self == Clock::Local { local } else { utc }
    }
}

#[wexec_sdk::module(
    read = ["/run/systemd/system", "/usr/share/zoneinfo", "/etc/adjtime", "/etc/debian_version", "/etc/sysconfig"],
    write = ["/etc/localtime", "/etc/timezone", "/etc/sysconfig/clock"],
    link = ["/usr/share/zoneinfo/{name}"],
    probe = ["timedatectl status"],
    run = ["timedatectl set-timezone", "timedatectl set-local-rtc", "hwclock --systohc"],
    example = "- timezone:\n    name: Europe/Berlin"
)]
fn timezone(args: Args) -> Result<Outcome> {
    let (mut before, mut after) = (Map::new(), Map::new());
    let mut note = |key: &str, old: &str, new: &str| {
        before.insert(key.to_owned(), old.into());
        after.insert(key.to_owned(), new.into());
    };
    if let Some(name) = &args.name {
        note("name", &set_zone(name)?, name);
    }
    if let Some(clock) = args.hwclock {
        let [old, new] = [set_clock(clock)?, clock].map(|clock| clock.either("local", "UTC"));
        note("hwclock", old, new);
    }
    let outcome = Outcome::new(before != after);
    if outcome.is_changed() && task::diff_mode() {
        return Ok(outcome.with("diff", json!({"before": before, "after": after})));
    }
    Ok(outcome)
}

/// Returns the zone that was set before, which is `name` only if nothing had to change.
fn set_zone(name: &str) -> Result<String> {
    let zone = format!("{ZONES}/{name}");
    let is_plain = |part: &str| part.starts_with(|c: char| c.is_ascii_alphanumeric());
    let is_zone = name.split('/').all(is_plain)
        && files::stat(&zone)?.is_some_and(|found| found.is_file())
        && files::read(&zone)?.starts_with(b"TZif");
    if !is_zone {
        bail!("{name:?} is not a time zone in {ZONES}; check its spelling, or install tzdata");
    }
    let digest = |path| files::digest(path, Algorithm::Sha256);
    let linked = match files::lstat(LINK)? {
        Some(found) if found.is_symlink() => {
            let target = files::read_link(LINK)?.to_string_lossy().into_owned();
            let (_, linked) = target.split_once("zoneinfo/").unwrap_or(("", &target));
            linked.to_owned()
        }
        Some(_) if digest(LINK)? == digest(&zone)? => name.to_owned(),
        _ => "n/a".to_owned(),
    };
    let stale = Record::find()?.filter(|record| record.zone() != name);
    if !task::check_mode() {
        if linked != name && systemd_units::answers("timedatectl")? {
            let words = ["set-timezone", name];
            Command::new("timedatectl").args(words).run()?;
        } else if linked != name {
            files::symlink(&zone, LINK)?;
        }
        if let Some(record) = &stale {
            record.set(name)?;
        }
    }
    Ok(match stale {
        Some(record) if linked == name => record.zone().to_owned(),
        _ => linked,
    })
}

/// Returns what the clock kept before.
fn set_clock(wanted: Clock) -> Result<Clock> {
    let is_local = text_of(ADJTIME)?.is_some_and(|text| text.ends_with("LOCAL"));
    let old = if is_local { Clock::Local } else { Clock::Utc };
    if old != wanted && !task::check_mode() {
        if systemd_units::answers("timedatectl")? {
            let words = ["set-local-rtc", wanted.either("yes", "no")];
            Command::new("timedatectl").args(words).run()?;
        } else {
            let words = ["--systohc", wanted.either("--localtime", "--utc")];
            Command::new("hwclock").args(words).run()?;
        }
    }
    Ok(old)
}

fn text_of(path: &str) -> Result<Option<String>> {
    let read = || Ok(files::read_to_string(path)?.trim().to_owned());
    files::exists(path)?.then(read).transpose()
}
