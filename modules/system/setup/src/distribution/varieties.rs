//! The files that mark a variety of Linux, and what each adds to the general answer.

use wexec_sdk::files;

use super::release::{in_brackets, variable};
use super::{Distribution, UNKNOWN};
use crate::read;

const OS_RELEASE: &str = "/etc/os-release";

/// Corrects the general answer by a file's text. `None` if the file is not of this variety.
type Refine = fn(&mut Distribution, &str) -> Option<()>;

pub enum Sign {
    /// The file counts even if it is empty.
    Exists,
    /// The file has these words, or else its first word is the distribution.
    Words(&'static str),
    Text(Refine),
}

/// The first that fits is the variety.
#[rustfmt::skip]
pub const VARIETIES: &[(&str, &str, Sign)] = &[
    ("Altlinux", "/etc/altlinux-release", Sign::Words("ALT")),
    ("OracleLinux", "/etc/oracle-release", Sign::Words("Oracle Linux")),
    ("Slackware", "/etc/slackware-version", Sign::Text(slackware)),
    ("CentOS", "/etc/centos-release", Sign::Text(centos)),
    ("RedHat", "/etc/redhat-release", Sign::Words("Red Hat")),
    ("VMwareESX", "/etc/vmware-release", Sign::Exists),
    ("OpenWrt", "/etc/openwrt_release", Sign::Text(|found, text| found.by_lsb_file(text, "OpenWrt"))),
    ("Amazon", OS_RELEASE, Sign::Text(amazon)),
    ("Amazon", "/etc/system-release", Sign::Text(old_amazon)),
    ("Alpine", "/etc/alpine-release", Sign::Text(alpine)),
    ("Archlinux", "/etc/arch-release", Sign::Exists),
    ("Archlinux", OS_RELEASE, Sign::Text(|_, text| mentions(text, "Arch Linux"))),
    ("SUSE", OS_RELEASE, Sign::Text(suse)),
    ("SUSE", "/etc/SuSE-release", Sign::Text(old_suse)),
    ("Debian", OS_RELEASE, Sign::Text(debian)),
    ("Debian", "/etc/lsb-release", Sign::Text(debian)),
    ("Mandriva", "/etc/lsb-release", Sign::Text(|found, text| found.by_lsb_file(text, "Mandriva"))),
    ("SMGL", "/etc/sourcemage-release", Sign::Words("Source Mage GNU/Linux")),
    ("ClearLinux", "/usr/lib/os-release", Sign::Text(clear_linux)),
    ("Coreos", "/etc/coreos/update.conf", Sign::Text(coreos)),
    ("Flatcar", OS_RELEASE, Sign::Text(flatcar)),
    (UNKNOWN, OS_RELEASE, Sign::Text(any_other)),
];

/// A distribution of Debian's variety, and the words that give it away. The first that fits counts.
const LIKE_DEBIAN: [(&str, &[&str]); 11] = [
    ("Debian", &["Debian", "Raspbian"]),
    ("Ubuntu", &["Ubuntu"]),
    ("SteamOS", &["SteamOS"]),
    ("Kali", &["Kali"]),
    ("Parrot", &["Parrot"]),
    ("Devuan", &["Devuan"]),
    ("Cumulus Linux", &["Cumulus"]),
    ("Linux Mint", &["Mint"]),
    ("Uos", &["UOS", "Uos", "uos"]),
    ("Deepin", &["Deepin", "deepin"]),
    ("Linux Mint Debian Edition", &["LMDE"]),
];

fn mentions(text: &str, words: &str) -> Option<()> {
    text.contains(words).then_some(())
}

fn replace(fact: &mut String, better: Option<impl Into<String>>) {
    if let Some(better) = better {
        *fact = better.into();
    }
}

/// The digits that `text` starts with.
fn number(text: &str) -> &str {
    let mut pieces = text.split(|letter: char| !letter.is_ascii_digit());
    pieces.next().unwrap_or_default()
}

impl Distribution {
    fn by_lsb_file(&mut self, text: &str, name: &str) -> Option<()> {
        mentions(text, name)?;
        replace(&mut self.version, variable(text, "DISTRIB_RELEASE"));
        replace(&mut self.release, variable(text, "DISTRIB_CODENAME"));
        Some(())
    }
}

fn slackware(found: &mut Distribution, text: &str) -> Option<()> {
    mentions(text, "Slackware")?;
    let version = text.split_whitespace().find(|word| word.contains('.'));
    replace(&mut found.version, version);
    Some(())
}

fn centos(found: &mut Distribution, text: &str) -> Option<()> {
    if text.contains("CentOS Stream") {
        found.release = "Stream".to_owned();
    } else {
        mentions(text, "TencentOS Server")?;
        found.name = "TencentOS".to_owned();
    }
    Some(())
}

fn amazon(found: &mut Distribution, text: &str) -> Option<()> {
    mentions(text, "Amazon")?;
    if let Some(version) = variable(text, "VERSION_ID") {
        found.minor = Some(version.split('.').nth(1).unwrap_or(UNKNOWN).to_owned());
        found.set_version(Some(version));
    }
    Some(())
}

fn old_amazon(found: &mut Distribution, text: &str) -> Option<()> {
    mentions(text, "Amazon")?;
    let version = text.split_whitespace().find(|word| number(word) == *word);
    found.set_version(version.map(str::to_owned));
    Some(())
}

fn alpine(found: &mut Distribution, text: &str) -> Option<()> {
    text.clone_into(&mut found.version);
    Some(())
}

fn suse(found: &mut Distribution, text: &str) -> Option<()> {
    let lower = text.to_lowercase();
    mentions(&lower, "suse")?;
    replace(&mut found.name, variable(text, "NAME"));
    let version = variable(text, "VERSION_ID").unwrap_or_default();
    let major = number(&version);
    if !major.is_empty() {
        let minor = version[major.len()..].strip_prefix('.').map(number);
        found.set_version(Some(
            minor.map_or_else(|| major.to_owned(), |minor| format!("{major}.{minor}")),
        ));
        if lower.contains("open") {
            replace(&mut found.release, minor.or(Some("")));
        } else if lower.contains("enterprise") {
            replace(&mut found.release, minor.or(Some("0")));
        }
    }
    replace(&mut found.name, suse_product(text));
    Some(())
}

fn old_suse(found: &mut Distribution, text: &str) -> Option<()> {
    let lower = text.to_lowercase();
    mentions(&lower, "suse")?;
    if lower.contains("open") {
        replace(&mut found.name, text.split_whitespace().next());
        replace(&mut found.release, read::field(text, '=', "CODENAME"));
    } else if lower.contains("enterprise") {
        replace(&mut found.name, text.contains("Desktop").then_some("SLED"));
        replace(&mut found.name, text.contains("Server").then_some("SLES"));
        if let Some(level) = read::field(text, '=', "PATCHLEVEL") {
            level.clone_into(&mut found.release);
            found.version = format!("{}.{level}", found.version);
        }
    }
    replace(&mut found.name, suse_product(text));
    Some(())
}

/// Some products call themselves SLES. Before version 16 only a link tells them apart.
fn suse_product(text: &str) -> Option<&'static str> {
    let product = variable(text, "VARIANT_ID").or_else(|| {
        let file = files::canonicalize("/etc/products.d/baseproduct").ok()?;
        Some(file.file_name()?.to_str()?.to_owned())
    });
    match product?.as_str() {
        "server-sap" | "sles-sap" | "SLES_SAP.prod" => Some("SLES_SAP"),
        "transactional" | "SL-Micro.prod" => Some("SL-Micro"),
        _ => None,
    }
}

fn debian(found: &mut Distribution, text: &str) -> Option<()> {
    let mut all = LIKE_DEBIAN.into_iter();
    let (name, _) = all.find(|(_, signs)| signs.iter().any(|sign| text.contains(sign)))?;
    name.clone_into(&mut found.name);
    let pretty = variable(text, "PRETTY_NAME").unwrap_or_default();
    let release = match name {
        "Debian" => {
            let exact = read::or_empty("/etc/debian_version");
            let minor = exact.split('.').nth(1).map(number);
            found.minor = minor.filter(|it| !it.is_empty()).map(str::to_owned);
            in_brackets(&pretty).map(str::to_owned)
        }
        "Devuan" => {
            let bracketed = in_brackets(&pretty).and_then(|words| words.split(' ').next());
            let last = pretty.rsplit_once(' ').map(|(_, last)| last);
            bracketed.or(last).map(str::to_owned)
        }
        "Kali" | "Parrot" => variable(text, "DISTRIB_RELEASE"),
        "Cumulus Linux" => variable(text, "VERSION"),
        _ => None,
    };
    replace(&mut found.release, release);
    Some(())
}

fn clear_linux(found: &mut Distribution, text: &str) -> Option<()> {
    found.name = variable(text, "NAME").filter(|name| name.contains("Clear Linux"))?;
    found.set_version(variable(text, "VERSION_ID"));
    replace(&mut found.release, variable(text, "ID"));
    Some(())
}

fn coreos(found: &mut Distribution, text: &str) -> Option<()> {
    (found.id == "coreos").then(|| replace(&mut found.release, variable(text, "GROUP")))
}

fn flatcar(found: &mut Distribution, text: &str) -> Option<()> {
    (found.id == "flatcar").then(|| found.set_version(variable(text, "VERSION")))
}

fn any_other(found: &mut Distribution, text: &str) -> Option<()> {
    replace(&mut found.name, variable(text, "NAME"));
    if found.version == UNKNOWN {
        replace(&mut found.version, variable(text, "VERSION"));
    }
    Some(())
}
