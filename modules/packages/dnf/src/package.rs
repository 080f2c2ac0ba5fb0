//! What rpm knows of packages, and which of them a name stands for.

use std::cmp::Ordering;
use std::fmt;
use std::path::Path;

use wexec_sdk::Result;
use wexec_sdk::process::Command;

use crate::version;

const FORMAT: &str = "%{NAME} %{EPOCHNUM} %{VERSION} %{RELEASE} %{ARCH} \
                      [%{PROVIDENAME} %{PROVIDEFLAGS:depflags} %{PROVIDEVERSION}\t]\n";
pub const GLOB_SIGNS: [char; 3] = ['*', '?', '['];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    pub name: String,
    pub epoch: String,
    pub version: String,
    pub release: String,
    pub arch: String,
    /// The further words of its line; from rpm, what it provides, with tabs between.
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

/// Returns the installed packages, sorted.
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
    /// Whether it provides `spec`, such as `a`, `a*` or `a >= 1`. A package provides its own name.
    pub fn provides(&self, spec: &str) -> bool {
        let (name, signs, version) = comparison(spec).unwrap_or((spec, "", ""));
        let pattern = name
            .contains(GLOB_SIGNS)
            .then(|| wildcard::Wildcard::new(name));
        self.rest.split('\t').any(|provided| {
            let mut words = provided.split(' ');
            let mut word = || words.next().unwrap_or_default();
            let (own_name, own_signs, own_version) = (word(), word(), word());
            pattern
                .as_ref()
                .map_or(own_name == name, |it| it.matches(own_name))
                && version::overlap((own_signs, own_version), (signs, version))
        })
    }

    /// Whether `spec`, such as `a`, `a*` or `a-1.0`, spells this package.
    pub fn matches(&self, spec: &str) -> bool {
        if !spec.contains(GLOB_SIGNS) {
            return spec.starts_with(&self.name) && self.spellings().any(|known| known == spec);
        }
        let pattern = wildcard::Wildcard::new(spec);
        self.spellings().any(|known| pattern.matches(&known))
    }

    /// How this package stands to the version that `spec` names, if it names one of this package.
    pub fn stands_to(&self, spec: &str) -> Option<Ordering> {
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
        let own = format!("{}:{}-{}", self.epoch, self.version, self.release);
        version::compare_whole(&own, wanted, &self.epoch)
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
pub fn comparison(spec: &str) -> Option<(&str, &str, &str)> {
    const SIGNS: [char; 3] = ['<', '=', '>'];
    // A name such as `font(:lang=en)` has a sign of its own.
    let start = spec.rfind(')').unwrap_or(0);
    let (name, rest) = spec.split_at(start + spec[start..].find(SIGNS)?);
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
