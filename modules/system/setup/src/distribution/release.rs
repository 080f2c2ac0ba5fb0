//! What a system says of itself: in os-release, through the LSB, and in a release file of its own.

use std::cell::OnceCell;

use wexec_sdk::files;

use crate::read;

/// Files that are named like a release file, and do not say which distribution this is.
const NOT_RELEASE_FILES: &str = "board-release debian_version ec2_version iredmail-release \
    lsb-release oem-release os-release plesk-release system-release";

/// The value of a shell variable in a file such as os-release.
pub fn variable(text: &str, name: &str) -> Option<String> {
    let mut lines = text.lines().rev().map(str::trim);
    let value = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
    Some(shlex::split(value).map_or_else(|| value.to_owned(), |words| words.join(" ")))
}

pub fn os_release() -> String {
    read::text("/etc/os-release").unwrap_or_else(|| read::or_empty("/usr/lib/os-release"))
}

pub fn in_brackets(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.rsplit_once(')')?.0)
}

/// The release as one source describes it. What that does not know is empty.
#[derive(Default)]
struct Claim {
    id: String,
    version: String,
    codename: String,
}

impl Claim {
    /// Reads a line such as `CentOS Linux release 7.9.2009 (Core)`.
    fn in_line(line: &str) -> Claim {
        let codename = in_brackets(line);
        let before = codename.and(line.split('(').next()).unwrap_or(line).trim();
        let fits = |letter: char| matches!(letter, '0'..='9' | 'a'..='z' | '.' | '+' | '-');
        let is_version = |word: &&str| {
            word.starts_with(|first: char| first.is_ascii_digit()) && word.chars().all(fits)
        };
        let last = before.trim_end_matches(" LTS").rsplit_once(' ');
        match last.map(|(_, word)| word).filter(is_version) {
            Some(version) => Claim {
                id: String::new(),
                version: version.to_owned(),
                codename: codename.unwrap_or_default().to_owned(),
            },
            None => Claim::default(),
        }
    }
}

/// The three sources. The second and the third are asked only for what os-release leaves open.
pub struct Release {
    general: String,
    lsb: OnceCell<Claim>,
    own_file: OnceCell<Claim>,
}

impl Release {
    pub fn read() -> Release {
        Release {
            general: os_release(),
            lsb: OnceCell::new(),
            own_file: OnceCell::new(),
        }
    }

    /// Returns the distribution's id in lower case, such as `rhel`. It is empty if no source has
    /// one.
    pub fn id(&self) -> String {
        let id = (self.general("ID")).or_else(|| self.ask_others(|claim| &claim.id));
        let id = id.unwrap_or_default().to_lowercase().replace(' ', "_");
        match id.as_str() {
            "ol" | "enterpriseenterpriseas" | "enterpriseenterpriseserver" => "oracle".to_owned(),
            "opensuse-leap" => "opensuse".to_owned(),
            _ if id == "redhat" || id.starts_with("redhatenterprise") => "rhel".to_owned(),
            _ => id,
        }
    }

    pub fn version(&self, id: &str) -> Option<String> {
        let debian = || read::text("/etc/debian_version");
        let exact = match id {
            "debian" => debian(),
            "centos" => Some(self.own_file().version.clone()),
            _ => None,
        };
        // These two leave the point release out of os-release.
        let has_dot = |version: &String| version.contains('.');
        let from_lsb = || matches!(id, "debian" | "centos").then(|| self.lsb().version.clone());
        let exact = exact.filter(has_dot).or_else(|| from_lsb().filter(has_dot));
        let in_name = || Some(Claim::in_line(&self.general("PRETTY_NAME")?).version);
        let likeness = self.general("ID_LIKE").unwrap_or_default();
        let is_like_debian = id == "debian" || likeness.split(' ').any(|like| like == "debian");
        let version = exact
            .or_else(|| self.general("VERSION_ID"))
            .or_else(|| self.ask_others(|claim| &claim.version))
            .or_else(|| in_name().filter(|version| !version.is_empty()))
            .or_else(|| is_like_debian.then(debian).flatten())?;
        Some(match id {
            "centos" => version.split('.').take(2).collect::<Vec<_>>().join("."),
            _ => version,
        })
    }

    /// Returns the release's codename, which is empty where os-release says so, as Fedora's does.
    pub fn codename(&self, id: &str) -> Option<String> {
        let from_lsb = || Some(self.lsb().codename.clone()).filter(|name| !name.is_empty());
        variable(&self.general, "VERSION_CODENAME")
            .or_else(|| variable(&self.general, "UBUNTU_CODENAME"))
            .or_else(|| (id == "ubuntu").then(from_lsb).flatten())
            .or_else(|| codename_in(&self.general("VERSION")?).map(str::to_owned))
            .or_else(|| self.ask_others(|claim| &claim.codename))
    }

    fn general(&self, name: &str) -> Option<String> {
        variable(&self.general, name).filter(|value| !value.is_empty())
    }

    fn ask_others(&self, part: fn(&Claim) -> &String) -> Option<String> {
        let known = |claim: &Claim| Some(part(claim).clone()).filter(|text| !text.is_empty());
        known(self.lsb()).or_else(|| known(self.own_file()))
    }

    fn lsb(&self) -> &Claim {
        self.lsb.get_or_init(|| {
            let id = self.general("ID").unwrap_or_default();
            let file = read::or_empty("/etc/lsb-release");
            // These ship the file, but never the program whose answer it stands for.
            let counts = !matches!(id.as_str(), "coreos" | "flatcar");
            if let Some(id) = variable(&file, "DISTRIB_ID")
                && counts
            {
                let codename = variable(&file, "DISTRIB_CODENAME");
                return Claim {
                    id,
                    version: variable(&file, "DISTRIB_RELEASE").unwrap_or_default(),
                    codename: codename.unwrap_or_else(|| "n/a".to_owned()),
                };
            }
            let answer = read::output_if_installed("lsb_release", &["-a"]).unwrap_or_default();
            // Roles know Debian's testing release by this placeholder.
            let says_something = |value: &&str| *value != "n/a" || id == "debian";
            let field = |name| read::field(&answer, ':', name).filter(says_something);
            let [id, version, codename] = ["Distributor ID", "Release", "Codename"]
                .map(|name| field(name).unwrap_or_default().to_owned());
            Claim {
                id,
                version,
                codename,
            }
        })
    }

    fn own_file(&self) -> &Claim {
        let claim = |name: &String| {
            let (id, kind) = name.rsplit_once(['-', '_'])?;
            let is_word = id.chars().all(|it| it.is_alphanumeric() || it == '_');
            if !matches!(kind, "release" | "version")
                || !is_word
                || NOT_RELEASE_FILES.split(' ').any(|other| other == name)
            {
                return None;
            }
            let path = format!("/etc/{name}");
            files::stat(&path).ok()?.filter(|found| found.is_file())?;
            let text = read::text(&path)?;
            let line = text.lines().next()?;
            let is_cloud_linux = line.to_lowercase().contains("cloudlinux");
            Some(Claim {
                id: if is_cloud_linux { "cloudlinux" } else { id }.to_owned(),
                ..Claim::in_line(line)
            })
        };
        let find = || read::names("/etc").iter().find_map(claim);
        self.own_file.get_or_init(|| find().unwrap_or_default())
    }
}

/// The name in `9.4 (Plow)` or `14.04, Trusty Tahr`. A name has no digits.
fn codename_in(version: &str) -> Option<&str> {
    version.match_indices(['(', ',']).find_map(|(at, mark)| {
        let mut pieces = version[at + 1..].split(|letter: char| letter.is_ascii_digit());
        let words = pieces.next()?;
        let name = match mark {
            "(" => words.rsplit_once(')')?.0,
            _ => words.trim_start(),
        };
        Some(name).filter(|name| !name.is_empty())
    })
}
