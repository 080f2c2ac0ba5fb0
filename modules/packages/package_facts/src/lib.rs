mod origins;

use std::collections::BTreeMap;

use apt_system::status::{self, Status};
use wexec_sdk::process::{self, Command};
use wexec_sdk::{Outcome, Result, Value, bail, files, json};

/// List the installed packages in the fact `packages`.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Whom to ask: `apt`, `rpm` (also `dnf`, `dnf5`, `yum` and `zypper`), or `auto` for both.
    #[arg(default = ["auto"])]
    manager: Vec<String>,
    /// Whether to stop at the first manager that has packages.
    #[arg(default = "first")]
    strategy: Strategy,
}

#[derive(wexec_sdk::Args, PartialEq)]
enum Strategy {
    All,
    First,
}

#[derive(PartialEq, Clone, Copy)]
enum Manager {
    Apt,
    Rpm,
}

#[wexec_sdk::module(
    read = ["/var/lib/dpkg/status", "/var/lib/dpkg/updates"],
    probe = ["rpm -qa", "apt-cache policy"],
    set_env = ["DEBIAN_FRONTEND", "DEBIAN_PRIORITY", "LC_ALL", "LANGUAGE"],
    example = "- package_facts:"
)]
fn package_facts(args: Args) -> Result<Outcome> {
    let mut managers = Vec::new();
    for name in &args.manager {
        managers.extend_from_slice(match &*name.to_lowercase() {
            "auto" => &[Manager::Apt, Manager::Rpm],
            "apt" => &[Manager::Apt],
            "rpm" | "dnf" | "dnf5" | "yum" | "zypper" => &[Manager::Rpm],
            _ => bail!("the package manager `{name}` is not supported; use apt, rpm or auto"),
        });
    }
    let mut packages = BTreeMap::<String, Vec<Value>>::new();
    for (index, manager) in managers.iter().enumerate() {
        let is_done = args.strategy == Strategy::First && !packages.is_empty();
        if is_done || managers[..index].contains(manager) {
            continue;
        }
        let found = match manager {
            Manager::Apt => of_dpkg()?,
            Manager::Rpm => of_rpm()?,
        };
        for package in found {
            let name = package["name"].as_str().unwrap_or_default().to_owned();
            packages.entry(name).or_default().push(package);
        }
    }
    if packages.is_empty() {
        bail!(
            "no package manager with packages was found among: {}",
            args.manager.join(", ")
        );
    }
    Ok(Outcome::unchanged().with("ansible_facts", json!({"packages": packages})))
}

fn of_dpkg() -> Result<Vec<Value>> {
    if !files::exists(status::PATH)? {
        return Ok(Vec::new());
    }
    let database = status::read()?;
    let status = Status::parse(&database);
    let there = || status.packages().filter(|package| package.is_unpacked());
    let names: Vec<_> = there().map(|package| status.name_of(package)).collect();
    let origins = origins::of(&names)?;
    let described = there().zip(&names).map(|(package, name)| {
        json!({
            "name": name, "version": package.version, "arch": package.architecture,
            "category": package.section, "origin": origins.get(name).map_or("", String::as_str),
            "source": "apt",
        })
    });
    Ok(described.collect())
}

fn of_rpm() -> Result<Vec<Value>> {
    if process::which("rpm")?.is_none() {
        return Ok(Vec::new());
    }
    let format = "%{NAME} %{VERSION} %{RELEASE} %{EPOCH} %{ARCH}\\n";
    let listing = Command::new("rpm")
        .args(["-qa", "--queryformat", format])
        .run()?;
    let describe = |line: &str| {
        let [name, version, release, epoch, arch] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let [epoch, arch] = [epoch, arch].map(|text| text.replace("(none)", "None"));
        Some(json!({
            "name": name, "version": version, "release": release, "epoch": epoch, "arch": arch,
            "source": "rpm",
        }))
    };
    Ok(listing.stdout_text().lines().filter_map(describe).collect())
}
