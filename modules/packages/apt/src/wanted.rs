//! One entry of `name`.

use std::fmt;

use apt_system::version;
use glob::Pattern;
use wexec_sdk::{Result, bail};

#[derive(Clone)]
pub struct Wanted {
    /// Perhaps with `:architecture`.
    pub name: String,
    pub version: Version,
}

#[derive(Clone)]
pub enum Version {
    Any,
    Matching(Pattern),
    AtLeast(String),
    OfRelease(String),
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Wanted> {
        let (name, rest) = text.split_at(text.find(['=', '>', '/']).unwrap_or(text.len()));
        let name = name.trim_end();
        let value = rest.trim_start_matches(['=', '>', '/']);
        let (operator, value) = (&rest[..rest.len() - value.len()], value.trim_start());
        let is_plain = |text: &str| {
            let fits = |c: char| c.is_ascii_alphanumeric() || "+-.:~_*?[]!".contains(c);
            text.starts_with(|c: char| c.is_ascii_alphanumeric() || "*?[".contains(c))
                && text.chars().all(fits)
        };
        let version = match operator {
            _ if !is_plain(name) => None,
            "" => Some(Version::Any),
            _ if !is_plain(value) => None,
            "=" => Pattern::new(value).ok().map(Version::Matching),
            ">=" => Some(Version::AtLeast(value.to_owned())),
            "/" => Some(Version::OfRelease(value.to_owned())),
            _ => None,
        };
        let Some(version) = version else {
            bail!(
                "`{text}` is no package: write foo, foo=1.2 or foo>=1.2, several as a list, and a file as `deb`"
            );
        };
        Ok(Wanted {
            name: name.to_owned(),
            version,
        })
    }

    /// Whether this installed version leaves nothing to ask. A wildcard may fit a newer one too.
    pub fn is_settled_by(&self, installed: &str) -> bool {
        match &self.version {
            Version::Matching(pattern) => pattern.as_str() == installed,
            _ => self.accepts(installed),
        }
    }

    pub fn accepts(&self, found: &str) -> bool {
        match &self.version {
            Version::Any | Version::OfRelease(_) => true,
            Version::Matching(pattern) => pattern.matches(found),
            Version::AtLeast(least) => version::compare(found, least).is_ge(),
        }
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match &self.version {
            Version::Any => f.write_str(name),
            Version::Matching(pattern) => write!(f, "{name}={pattern}"),
            Version::AtLeast(least) => write!(f, "{name}>={least}"),
            Version::OfRelease(release) => write!(f, "{name}/{release}"),
        }
    }
}
