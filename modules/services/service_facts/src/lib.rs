use wexec_sdk::process::{self, Command};
use wexec_sdk::{Map, Outcome, Result, Value, bail, files, json};

/// Words that say more of a unit than whether it is enabled.
const TROUBLE: [&str; 3] = ["not-found", "masked", "failed"];

/// List the services of systemd and SysV, with their states, in the fact `services`.
#[derive(wexec_sdk::Args)]
struct Args {}

#[wexec_sdk::module(
    read = ["/run/systemd/system", "/run/openrc"],
    probe = [
        "service", "chkconfig --list",
        "systemctl list-units", "systemctl list-unit-files", "systemctl show"
    ],
    set_env = ["LC_ALL"],
    example = "- service_facts:\n- debug:\n    var: ansible_facts.services['ssh.service'].state"
)]
fn service_facts(_: Args) -> Result<Outcome> {
    let mut services = Map::new();
    if files::exists("/run/openrc")? {
        bail!("OpenRC is not supported; run rc-status with `command`");
    }
    if process::which("chkconfig")?.is_some() {
        add_chkconfig_scripts(&mut services)?;
    } else if process::which("service")?.is_some() {
        add_scripts(&mut services)?;
    }
    if systemd_units::is_running()? {
        add_units(&mut services)?;
    }
    if services.is_empty() {
        return Ok(Outcome::skipped(
            "found no services; this may need `become`, or the service manager is not supported",
        ));
    }
    Ok(Outcome::unchanged().with("ansible_facts", json!({"services": services})))
}

fn add_scripts(services: &mut Map) -> Result<()> {
    let listing = Command::new("service").arg("--status-all").output()?;
    for line in listing.stdout_text().lines() {
        if let ["[", mark, "]", name] = words(line)[..] {
            let state = if mark == "+" { "running" } else { "stopped" };
            let service = json!({"name": name, "state": state, "source": "sysv"});
            services.insert(name.to_owned(), service);
        }
    }
    Ok(())
}

/// Reads lines such as `network 0:off 1:off 2:on 3:on 4:on 5:on 6:off`.
fn add_chkconfig_scripts(services: &mut Map) -> Result<()> {
    let listing = Command::new("chkconfig")
        .arg("--list")
        .locale("C")
        .output()?;
    for line in listing.stdout_text().lines() {
        if let [name, _, _, _, level @ ("3:on" | "3:off"), _, _, _] = words(line)[..] {
            let answer = Command::new("service").args([name, "status"]).output();
            let is_running = answer.is_ok_and(|answer| answer.success());
            let state = if is_running { "running" } else { "stopped" };
            let status = if level == "3:on" {
                "enabled"
            } else {
                "disabled"
            };
            let service = json!({"name": name, "state": state, "status": status, "source": "sysv"});
            services.insert(name.to_owned(), service);
        }
    }
    Ok(())
}

fn add_units(services: &mut Map) -> Result<()> {
    for line in list("list-units")?.lines() {
        if let [name, load, active, detail, ..] = words(line)[..] {
            let state = match detail {
                "running" => "running",
                _ => "stopped",
            };
            let status = if TROUBLE.contains(&load) {
                load
            } else {
                active
            };
            services.insert(name.to_owned(), unit(name, state, status));
        }
    }
    let files = list("list-unit-files")?;
    let mut unlisted = Vec::new();
    for line in files.lines() {
        let [name, status, ..] = words(line)[..] else {
            continue;
        };
        match services.get_mut(name) {
            Some(known) if TROUBLE.iter().any(|word| known["status"] == *word) => {}
            Some(known) => known["status"] = status.into(),
            None => {
                services.insert(name.to_owned(), unit(name, "unknown", status));
                // A template has no state.
                unlisted.extend((!name.ends_with("@.service")).then_some(name));
            }
        }
    }
    if !unlisted.is_empty() {
        let shown = systemctl(&["show", "--property=ActiveState", "--"], &unlisted)?;
        let states = shown.lines().filter_map(|l| l.strip_prefix("ActiveState="));
        for (name, state) in unlisted.into_iter().zip(states) {
            services[name]["state"] = state.into();
        }
    }
    Ok(())
}

fn unit(name: &str, state: &str, status: &str) -> Value {
    json!({"name": name, "state": state, "status": status, "source": "systemd"})
}

fn list(verb: &str) -> Result<String> {
    let options = [
        "--type=service",
        "--all",
        "--plain",
        "--no-legend",
        "--full",
    ];
    systemctl(&[verb], &options)
}

fn systemctl(first: &[&str], rest: &[&str]) -> Result<String> {
    let output = Command::new("systemctl").args(first).args(rest).run()?;
    Ok(output.stdout_text().into_owned())
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}
