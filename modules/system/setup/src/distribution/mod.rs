//! Which Linux this is.

mod release;
mod varieties;

use std::collections::BTreeMap;

use wexec_sdk::{Map, Result};

use self::release::{Release, os_release};
use self::varieties::{Sign, VARIETIES};
use crate::{Facts, read};

const UNKNOWN: &str = "NA";

/// The members of each `os_family`. Any other distribution is a family of its own.
const FAMILIES: [(&str, &str); 7] = [
    ("Archlinux", "Antergos,Manjaro"),
    ("ClearLinux", "Clear Linux Mix,Clear Linux OS"),
    (
        "Debian",
        "Cumulus Linux,Deepin,Devuan,Kali,KDE neon,Linux Mint,Linux Mint Debian Edition,Neon,OSMC,\
         Pardus GNU/Linux,Parrot,Pop!_OS,Raspbian,SteamOS,Ubuntu,Uos",
    ),
    ("Gentoo", "Funtoo"),
    ("Mandrake", "Mandriva"),
    (
        "RedHat",
        "Alibaba,AlmaLinux,Amazon,Amzn,Ascendos,CentOS,CloudLinux,EulerOS,EuroLinux,Fedora,\
         Kylin Linux Advanced Server,MIRACLE,OEL,openEuler,OracleLinux,OVS,PSBM,RHEL,Rocky,\
         Scientific,SLC,TencentOS,Virtuozzo,XenServer",
    ),
    (
        "Suse",
        "ALP-Dolomite,openSUSE,openSUSE Leap,openSUSE MicroOS,openSUSE Tumbleweed,SL-Micro,SLED,\
         SLES,SLES_SAP,SuSE,SUSE_LINUX",
    ),
];

#[derive(Clone)]
struct Distribution {
    id: String,
    name: String,
    version: String,
    major: String,
    minor: Option<String>,
    release: String,
}

impl Distribution {
    /// The general answer, which holds for every variety.
    fn of(release: &Release) -> Distribution {
        let id = release.id();
        let mut found = Distribution {
            name: match id.as_str() {
                "" => "OtherLinux".to_owned(),
                "amzn" => "Amazon".to_owned(),
                "rhel" => "Redhat".to_owned(),
                id => capitalized(id),
            },
            version: UNKNOWN.to_owned(),
            major: UNKNOWN.to_owned(),
            minor: None,
            release: release.codename(&id).unwrap_or_else(|| UNKNOWN.to_owned()),
            id,
        };
        found.set_version(release.version(&found.id));
        found
    }

    fn set_version(&mut self, version: Option<String>) {
        if let Some(version) = version {
            self.major = version.split('.').take(1).collect();
            self.version = version;
        }
    }

    fn family(&self) -> &str {
        let has_it = |members: &str| members.split(',').any(|member| member == self.name);
        let family = FAMILIES.iter().find(|(_, members)| has_it(members));
        family.map_or(&self.name, |(family, _)| family)
    }
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    let first = letters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(letters).collect()
}

pub fn gather(facts: &mut Facts) -> Result<()> {
    let general = Distribution::of(&Release::read());
    let found = by_variety(&general, facts).unwrap_or(general);
    facts.set("os_family", found.family());
    facts.set("distribution", found.name);
    facts.set("distribution_version", found.version);
    facts.set("distribution_major_version", found.major);
    facts.set("distribution_release", found.release);
    if let Some(minor) = found.minor {
        facts.set("distribution_minor_version", minor);
    }
    Ok(())
}

/// The answer of the first variety that fits. Sets the facts that say which file told.
fn by_variety(general: &Distribution, facts: &mut Facts) -> Option<Distribution> {
    let mut texts = BTreeMap::new();
    VARIETIES.iter().find_map(|(variety, path, sign)| {
        let text = texts.entry(*path).or_insert_with(|| read::text(path));
        let mut found = Distribution {
            name: (*variety).to_owned(),
            ..general.clone()
        };
        match (sign, text.as_deref()) {
            (Sign::Exists, _) if read::exists(path) => {}
            (Sign::Words(words), Some(text)) if text.contains(words) => {
                facts.set("distribution_file_search_string", *words);
            }
            (Sign::Words(_), Some(text)) => found.name = text.split_whitespace().take(1).collect(),
            (Sign::Text(refine), Some(text)) => refine(&mut found, text)?,
            _ => return None,
        }
        facts.set("distribution_file_path", *path);
        facts.set("distribution_file_variety", *variety);
        if !matches!(sign, Sign::Exists) {
            facts.set("distribution_file_parsed", true);
        }
        Some(found)
    })
}

/// Adds what `lsb_release` would say, from the files that it reads.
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
