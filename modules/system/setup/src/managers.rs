//! What manages packages and services.

use wexec_sdk::{Result, json};

use crate::{Facts, read};

/// The programs that tell a package manager. Where a system has several, the first counts.
const PACKAGE_PROGRAMS: [(&str, &str); 14] = [
    ("/usr/sbin/sorcery", "sorcery"),
    ("/usr/bin/swupd", "swupd"),
    ("/usr/bin/xbps-install", "xbps"),
    ("/usr/bin/emerge", "portage"),
    ("/sbin/apk", "apk"),
    ("/bin/opkg", "opkg"),
    ("/usr/bin/pacman", "pacman"),
    ("/usr/sbin/urpmi", "urpmi"),
    ("/usr/bin/zypper", "zypper"),
    ("/usr/bin/apt-get", "apt"),
    ("/usr/bin/dnf5", "dnf5"),
    ("/usr/bin/dnf-3", "dnf"),
    ("/usr/bin/yum", "dnf"),
    ("/usr/bin/rpm-ostree", "atomic_container"),
];

pub fn packages(facts: &mut Facts) -> Result<()> {
    let installed = || PACKAGE_PROGRAMS.iter().find(|(path, _)| read::exists(path));
    let manager = match facts.text("os_family") {
        "Debian" => "apt",
        "RedHat" => red_hat_manager(),
        family => match installed() {
            Some((_, "apt")) if family == "Altlinux" => "apt_rpm",
            Some((_, manager)) => manager,
            None => "unknown",
        },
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
