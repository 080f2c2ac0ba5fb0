//! Which Linux this is.

use wexec_sdk::{Map, Result};

use crate::{Facts, read};

/// The `ID` in os-release, the distribution, and its family.
const KNOWN: &[(&str, &str, &str)] = &[
    ("almalinux", "AlmaLinux", "RedHat"),
    ("alpine", "Alpine", "Alpine"),
    ("amzn", "Amazon", "RedHat"),
    ("arch", "Archlinux", "Archlinux"),
    ("archarm", "Archlinux", "Archlinux"),
    ("centos", "CentOS", "RedHat"),
    ("cloudlinux", "CloudLinux", "RedHat"),
    ("debian", "Debian", "Debian"),
    ("devuan", "Devuan", "Debian"),
    ("fedora", "Fedora", "RedHat"),
    ("gentoo", "Gentoo", "Gentoo"),
    ("kali", "Kali", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"),
    ("ol", "OracleLinux", "RedHat"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("openwrt", "OpenWrt", "OpenWrt"),
    ("pop", "Pop!_OS", "Debian"),
    ("raspbian", "Debian", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("sled", "SLED", "Suse"),
    ("sles", "SLES", "Suse"),
    ("sles_sap", "SLES_SAP", "Suse"),
    ("suse", "SUSE", "Suse"),
    ("ubuntu", "Ubuntu", "Debian"),
];

/// Files that mark a variety, the more telling first.
const VARIETIES: [(&str, &str); 6] = [
    ("/etc/oracle-release", "OracleLinux"),
    ("/etc/redhat-release", "RedHat"),
    ("/etc/system-release", "Amazon"),
    ("/etc/alpine-release", "Alpine"),
    ("/etc/arch-release", "Archlinux"),
    ("/etc/gentoo-release", "Gentoo"),
];

fn os_release() -> String {
    read::text("/etc/os-release").unwrap_or_else(|| read::or_empty("/usr/lib/os-release"))
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    let first = letters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(letters).collect()
}

fn in_brackets(text: &str) -> Option<&str> {
    Some(text.rsplit_once('(')?.1.split_once(')')?.0)
}

/// As in `CentOS Linux release 7.9.2009 (Core)`.
fn version_in(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace();
    words.find(|word| word.starts_with(|letter: char| letter.is_ascii_digit()))
}

pub fn gather(facts: &mut Facts) -> Result<()> {
    let text = os_release();
    let field = |name| read::field(&text, '=', name);
    let id = field("ID").unwrap_or_default();
    let known = |id: &str| KNOWN.iter().find(|known| known.0 == id);
    let name = match known(id) {
        Some((_, name, _)) => (*name).to_owned(),
        None => field("NAME").unwrap_or("OtherLinux").to_owned(),
    };
    let like = field("ID_LIKE").unwrap_or_default().split_whitespace();
    let family = [id].into_iter().chain(like).find_map(known);
    let family = family.map_or(name.as_str(), |known| known.2);
    let marker = VARIETIES.iter().find(|(path, _)| read::exists(path));
    let line = marker
        .map(|(path, _)| read::or_empty(path))
        .unwrap_or_default();

    let mut version = field("VERSION_ID").unwrap_or_default().to_owned();
    let mut release = (field("VERSION_CODENAME").or(field("UBUNTU_CODENAME")))
        .or_else(|| in_brackets(field("VERSION")?))
        .or_else(|| in_brackets(&line))
        .unwrap_or_default()
        .to_owned();
    let part = |version: &str, index| version.split('.').nth(index).map(str::to_owned);
    let mut minor = None;
    match id {
        "debian" | "raspbian" => {
            let exact = read::or_empty("/etc/debian_version");
            if version_in(&exact).is_some() {
                minor = part(&exact, 1);
                if id == "debian" {
                    version = exact;
                }
            }
        }
        "centos" => {
            let exact = version_in(&line).unwrap_or(&version);
            version = exact.split('.').take(2).collect::<Vec<_>>().join(".");
            if field("NAME") == Some("CentOS Stream") {
                release = "Stream".to_owned();
            }
        }
        "amzn" | "ol" => release.clear(),
        "alpine" if !line.is_empty() => version.clone_from(&line),
        "opensuse-leap" => release = part(&version, 1).unwrap_or(release),
        "sles" | "sled" | "sles_sap" => release = part(&version, 1).unwrap_or("0".to_owned()),
        _ => {}
    }
    let or_unknown = |text: &str| if text.is_empty() { "NA" } else { text }.to_owned();
    facts.set("distribution", name.as_str());
    facts.set("os_family", family);
    facts.set("distribution_version", or_unknown(&version));
    facts.set("distribution_major_version", part(&or_unknown(&version), 0));
    if let Some(minor) = minor {
        facts.set("distribution_minor_version", minor);
    }
    if id != "fedora" {
        release = or_unknown(&release);
    }
    facts.set("distribution_release", release);
    if !text.is_empty() {
        let (path, variety) = match (marker, family) {
            _ if field("NAME") == Some("CentOS Stream") => ("/etc/centos-release", "CentOS"),
            (Some((_, "Amazon")), _) => ("/etc/os-release", "Amazon"),
            (Some(marker), _) => *marker,
            (None, "Debian") => ("/etc/os-release", "Debian"),
            (None, "Suse") => ("/etc/os-release", "SUSE"),
            (None, _) => ("/etc/os-release", "NA"),
        };
        facts.set("distribution_file_path", path);
        facts.set("distribution_file_variety", variety);
        if variety != "Archlinux" {
            facts.set("distribution_file_parsed", true);
        }
        if let Some(words) = ["Red Hat", "Oracle Linux"]
            .into_iter()
            .find(|words| line.contains(words))
        {
            facts.set("distribution_file_search_string", words);
        }
    }
    Ok(())
}

/// What `lsb_release` would say, from the files that it reads.
pub fn lsb(facts: &mut Facts) -> Result<()> {
    let own = read::or_empty("/etc/lsb-release");
    let has_program = read::has_program("lsb_release");
    let general = if has_program {
        os_release()
    } else {
        String::new()
    };
    let mut lsb = Map::new();
    for (name, in_own, in_general) in [
        ("id", "DISTRIB_ID", "ID"),
        ("release", "DISTRIB_RELEASE", "VERSION_ID"),
        ("description", "DISTRIB_DESCRIPTION", "PRETTY_NAME"),
        ("codename", "DISTRIB_CODENAME", "VERSION_CODENAME"),
    ] {
        let found = read::field(&own, '=', in_own).or(read::field(&general, '=', in_general));
        let Some(value) = found.or(has_program.then_some("n/a")) else {
            continue;
        };
        let value = if name == "id" {
            capitalized(value)
        } else {
            value.to_owned()
        };
        if name == "release" {
            lsb.insert("major_release".to_owned(), value.split('.').next().into());
        }
        lsb.insert(name.to_owned(), value.into());
    }
    facts.set("lsb", lsb);
    Ok(())
}
