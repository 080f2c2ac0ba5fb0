//! What manages packages and services.

use wexec_sdk::{Result, json};

use crate::{Facts, read};

const PACKAGE_PROGRAMS: [(&str, &str); 9] = [
    ("apk", "apk"),
    ("pacman", "pacman"),
    ("zypper", "zypper"),
    ("emerge", "portage"),
    ("xbps-install", "xbps"),
    ("opkg", "opkg"),
    ("dnf", "dnf"),
    ("yum", "yum"),
    ("apt-get", "apt"),
];

pub fn packages(facts: &mut Facts) -> Result<()> {
    let manager = match facts.text("os_family") {
        "Debian" => "apt",
        "RedHat" => red_hat_manager(),
        _ => (PACKAGE_PROGRAMS.iter())
            .find(|(program, _)| read::has_program(program))
            .map_or("unknown", |(_, manager)| manager),
    };
    facts.set("pkg_mgr", manager);
    Ok(())
}

fn red_hat_manager() -> &'static str {
    if read::exists("/run/ostree-booted") {
        return "atomic_container";
    }
    let mut programs = ["/usr/bin/dnf", "/usr/bin/microdnf"].into_iter();
    match programs.find(|path| read::exists(path)) {
        Some(path) if read::link_name(path).is_some_and(|name| name == "dnf5") => "dnf5",
        Some(_) => "dnf",
        None if read::exists("/usr/bin/yum") => "yum",
        None => "unknown",
    }
}

pub fn services(facts: &mut Facts) -> Result<()> {
    let first = read::text("/proc/1/comm");
    // `init` could be any of them, and a shell is a container's.
    let manager = match first
        .as_deref()
        .filter(|name| *name != "init" && !name.ends_with("sh"))
    {
        Some("procd") => "openwrt_init",
        Some("runit-init") => "runit",
        Some("svscan") => "svc",
        Some("openrc-init") => "openrc",
        Some(name) => name,
        None if runs_systemd() => "systemd",
        None if read::has_program("initctl") => "upstart",
        None if read::has_program("openrc") => "openrc",
        None if read::link_name("/sbin/init").is_some_and(|name| name == "systemd") => "systemd",
        None if read::exists("/etc/init.d") => "sysvinit",
        None => "service",
    };
    facts.set("service_mgr", manager);
    Ok(())
}

fn runs_systemd() -> bool {
    read::exists("/run/systemd/system") && read::has_program("systemctl")
}

/// The features are known to the program alone.
pub fn systemd(facts: &mut Facts) -> Result<()> {
    if runs_systemd()
        && let Some(answer) = read::output("systemctl", &["--version"])
        && let Some(Ok(version)) = answer.split_whitespace().nth(1).map(str::parse::<u32>)
    {
        let features = answer.lines().nth(1);
        facts.set("systemd", json!({"version": version, "features": features}));
    }
    Ok(())
}
