use std::time::Duration;

use wexec_sdk::files::{self, Replace};
use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, bail, json, system, task};

const FILE: &str = "/etc/hostname";
/// The kernel's limit.
const LONGEST: usize = 64;
const RESOLVER_WAIT: Duration = Duration::from_secs(2);

/// Set the host's name, now and for later boots. `/etc/hosts` is left as it is.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The name, with or without a domain.
    name: String,
    /// `systemd` and `debian` run `hostnamectl`; `alpine` writes `/etc/hostname` and runs
    /// `hostname`. By default, the first where it works.
    #[arg(rename = "use")]
    strategy: Option<Strategy>,
}

#[derive(wexec_sdk::Args)]
enum Strategy {
    Alpine,
    Debian,
    Systemd,
}

#[wexec_sdk::module(
    read = ["/run/systemd/system"],
    write = ["/etc/hostname"],
    probe = ["hostnamectl status"],
    run = ["hostnamectl set-hostname", "hostname"],
    example = "- hostname:\n    name: web1"
)]
fn hostname(args: Args) -> Result<Outcome> {
    let name = args.name.as_str();
    let is_label = |label: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        !label.is_empty() && !label.starts_with('-') && label.chars().all(is_allowed)
    };
    if name.len() > LONGEST || !name.split('.').all(is_label) {
        bail!(
            "{name:?} is not a host name: use up to {LONGEST} letters, digits and hyphens, with dots between the parts"
        );
    }
    let (current, stored) = (system::uname().hostname, stored_name()?);
    let mut old = [&stored, &current].into_iter().find(|old| *old != name);
    if old.is_some() && !task::check_mode() {
        let uses_systemd = match args.strategy {
            Some(Strategy::Alpine) => false,
            Some(Strategy::Debian | Strategy::Systemd) => true,
            None => systemd_units::answers("hostnamectl")?,
        };
        if uses_systemd {
            let mut command = Command::new("hostnamectl");
            command.args(["set-hostname", "--static", "--transient"]);
            // A pretty name would go on showing the old one.
            command
                .args((stored != name).then_some("--pretty"))
                .arg(name)
                .run()?;
        } else {
            // A container may forbid this, and the file alone is then all that can be done.
            if current != name
                && let Err(error) = Command::new("hostname").arg(name).run()
            {
                task::warn(format!(
                    "the running name stays {current} until the next boot: {error}"
                ));
                if stored == name {
                    old = None;
                }
            }
            if stored != name {
                // In a container the file is often a mount.
                let file = Replace::new(FILE).in_place_fallback(true);
                file.write(format!("{name}\n"))?;
            }
        }
    }

    let is_in_use = current == name || !task::check_mode();
    let resolved = (is_in_use && !name.contains('.'))
        .then(|| system::resolved_hostname(RESOLVER_WAIT))
        .flatten();
    let fqdn = resolved.as_deref().unwrap_or(name);
    let facts = json!({
        "ansible_hostname": name.split('.').next(),
        "ansible_nodename": name,
        "ansible_fqdn": fqdn,
        "ansible_domain": fqdn.split_once('.').map_or("", |(_, domain)| domain),
    });
    let outcome = Outcome::new(old.is_some()).with("name", name);
    let outcome = outcome.with("ansible_facts", facts);
    Ok(match old {
        Some(old) if task::diff_mode() => {
            let line = |name| format!("hostname = {name}\n");
            outcome.with("diff", json!({"before": line(&**old), "after": line(name)}))
        }
        _ => outcome,
    })
}

fn stored_name() -> Result<String> {
    if !files::exists(FILE)? {
        return Ok(String::new());
    }
    let text = files::read_to_string(FILE)?;
    let mut lines = text.lines().map(str::trim);
    let name = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(name.unwrap_or_default().to_owned())
}
