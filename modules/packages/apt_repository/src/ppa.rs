//! Ubuntu's personal package archives.

use apt_system::text_of;
use pgp_keys::Keyrings;
use wexec_sdk::{Result, Value, bail};

pub struct Ppa<'a> {
    owner: &'a str,
    name: &'a str,
    codename: String,
}

impl<'a> Ppa<'a> {
    /// Makes a PPA from `path`, which is what follows `ppa:`.
    pub fn new(path: &'a str, codename: Option<&str>) -> Result<Ppa<'a>> {
        let (owner, name) = path.split_once('/').unwrap_or((path, "ppa"));
        let codename = codename.map_or_else(own_codename, |given| Ok(given.to_owned()))?;
        let fits = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
        if [owner, name, &codename]
            .iter()
            .any(|part| part.is_empty() || !part.chars().all(fits))
        {
            bail!("a PPA is written ppa:OWNER/NAME, and needs a `codename` such as noble");
        }
        Ok(Ppa {
            owner,
            name,
            codename,
        })
    }

    pub fn source(&self) -> String {
        let Ppa {
            owner,
            name,
            codename,
        } = self;
        format!("deb https://ppa.launchpadcontent.net/{owner}/{name}/ubuntu {codename} main")
    }

    pub fn file_stem(&self) -> String {
        crate::underscored(&format!(
            "ppa {} {} {}",
            self.owner, self.name, self.codename
        ))
    }

    /// Trusts the key that Launchpad names. Returns its fingerprint, if apt did not have it.
    pub fn trust(&self, verify: bool) -> Result<Option<String>> {
        let url = format!(
            "https://api.launchpad.net/1.0/~{}/+archive/{}",
            self.owner, self.name
        );
        let about: Value = String::from_utf8(pgp_keys::download(&url, verify)?)?.parse()?;
        let fingerprint = about["signing_key_fingerprint"].as_str();
        let Some(fingerprint) = fingerprint.filter(|hex| hex.len() == 40) else {
            bail!("Launchpad names no signing key for this PPA");
        };
        let mut keyrings = Keyrings::read(None)?;
        let is_new = !keyrings.holds(fingerprint);
        if !keyrings.trusts(fingerprint) {
            for key in pgp_keys::receive("hkps://keyserver.ubuntu.com", fingerprint, verify)? {
                keyrings.add(key, &self.file_stem())?;
            }
        }
        Ok(is_new.then(|| fingerprint.to_owned()))
    }
}

fn own_codename() -> Result<String> {
    let release = text_of("/etc/os-release")?;
    let field = |name| release.lines().find_map(|line| line.strip_prefix(name));
    let codename = field("UBUNTU_CODENAME=").or_else(|| field("VERSION_CODENAME="));
    Ok(codename
        .unwrap_or_default()
        .trim()
        .trim_matches('"')
        .to_owned())
}
