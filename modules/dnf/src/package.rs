//! What rpm knows of packages, and which of them a name stands for.

use std::cmp::Ordering;
use std::fmt;
use std::path::Path;

use wexec_sdk::Result;
use wexec_sdk::process::Command;

use crate::version;

const FORMAT: &str = "%{NAME} %{EPOCHNUM} %{VERSION} %{RELEASE} %{ARCH}[ %{PROVIDENAME}]\n";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    pub name: String,
    pub epoch: String,
    pub version: String,
    pub release: String,
    pub arch: String,
    /// The further words of its line; from rpm, the names that it provides.
    pub rest: String,
}

/// An `rpm` command that asks about the system at `root`.
pub fn query(root: &Path) -> Command {
    let mut rpm = Command::new("rpm");
    rpm.args([
        "--query",
        "--nodigest",
        "--nosignature",
        "--queryformat",
        FORMAT,
    ]);
    rpm.arg("--root").arg(root);
    rpm
}

/// Sorted.
pub fn installed(root: &Path) -> Result<Vec<Package>> {
    if root != Path::new("/") && !wexec_sdk::files::exists(root)? {
        return Ok(Vec::new());
    }
    let mut all = parse(&query(root).arg("--all").run()?.stdout_text());
    all.retain(|package| package.name != "gpg-pubkey");
    all.sort();
    Ok(all)
}

/// Reads lines of name, epoch, version, release and architecture.
pub fn parse(text: &str) -> Vec<Package> {
    let package = |line: &str| {
        let mut words = line.splitn(6, ' ').map(str::to_owned);
        Some(Package {
            name: words.next()?,
            epoch: words.next().filter(|epoch| epoch.parse::<u64>().is_ok())?,
            version: words.next()?,
            release: words.next()?,
            arch: words.next()?,
            rest: words.next().unwrap_or_default(),
        })
    };
    text.lines().filter_map(package).collect()
}

impl Package {
    pub fn provides(&self, name: &str) -> bool {
        self.rest.split(' ').any(|provided| provided == name)
    }

    /// Whether `spec`, such as `a`, `a*`, `a-1.0` or `a >= 1`, stands for this package.
    pub fn matches(&self, spec: &str) -> bool {
        if let Some((name, operator, version)) = comparison(spec) {
            return name == self.name
                && operator.contains(match self.compare(version) {
                    Ordering::Less => '<',
                    Ordering::Equal => '=',
                    Ordering::Greater => '>',
                });
        }
        if !spec.contains(['*', '?', '[']) {
            return spec.starts_with(&self.name) && self.spellings().any(|known| known == spec);
        }
        let pattern = wildcard::Wildcard::new(spec);
        self.spellings().any(|known| pattern.matches(&known))
    }

    /// How this package stands to the version that `spec` names, if it names one of this package.
    pub fn stands_to(&self, spec: &str) -> Option<Ordering> {
        if let Some((name, _, version)) = comparison(spec) {
            return (name == self.name).then(|| self.compare(version));
        }
        let version = spec.strip_prefix(&self.name)?.strip_prefix('-')?;
        let version = version
            .strip_suffix(&format!(".{}", self.arch))
            .unwrap_or(version);
        let is_number = |part: &str| part.starts_with(|first: char| first.is_ascii_digit());
        version
            .split('-')
            .all(is_number)
            .then(|| self.compare(version))
    }

    /// An epoch or release that `wanted` leaves out does not count.
    fn compare(&self, wanted: &str) -> Ordering {
        let (epoch, rest) = wanted.split_once(':').unwrap_or((&self.epoch, wanted));
        let (wanted, release) = rest.split_once('-').unwrap_or((rest, &self.release));
        version::compare(&self.epoch, epoch)
            .then_with(|| version::compare(&self.version, wanted))
            .then_with(|| version::compare(&self.release, release))
    }

    fn spellings(&self) -> impl Iterator<Item = String> {
        let Package {
            name,
            epoch,
            version,
            release,
            arch,
            ..
        } = self;
        let versioned = [
            format!("{name}-{version}"),
            format!("{name}-{epoch}:{version}"),
        ];
        let full = versioned.into_iter().flat_map(move |start| {
            [
                format!("{start}-{release}.{arch}"),
                format!("{start}-{release}"),
                start,
            ]
        });
        [name.clone(), format!("{name}.{arch}")]
            .into_iter()
            .chain(full)
    }
}

/// The three parts of `a >= 1`.
fn comparison(spec: &str) -> Option<(&str, &str, &str)> {
    const SIGNS: [char; 3] = ['<', '=', '>'];
    let (name, rest) = spec.split_at(spec.find(SIGNS)?);
    let version = rest.trim_start_matches(SIGNS);
    Some((
        name.trim(),
        &rest[..rest.len() - version.len()],
        version.trim(),
    ))
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-", self.name)?;
        if self.epoch != "0" {
            write!(f, "{}:", self.epoch)?;
        }
        write!(f, "{}-{}.{}", self.version, self.release, self.arch)
    }
}
