//! The name of a component in a registry.

use std::fmt;
use std::str::FromStr;

use wexec_manifest::Digest;

pub const SCHEME: &str = "oci://";
const DEFAULT_TAG: &str = "latest";
const MAX_NAME_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;

/// A name of the form `oci://HOST/NAME[:TAG][@DIGEST]`. The digest is that of the manifest, and
/// outranks the tag.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    host: String,
    name: String,
    tag: Option<String>,
    digest: Option<Digest>,
}

impl Reference {
    /// Returns the registry's host, with its port.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Returns the repository within the registry.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the tag, which is `latest` if none was given.
    pub fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or(DEFAULT_TAG)
    }

    /// Returns the digest that follows `@`.
    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }
}

impl FromStr for Reference {
    /// The message. It never repeats the text, since that may hold a password.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Reference, Self::Err> {
        const FORM: &str = "a module in a registry is named oci://HOST/NAME[:TAG|@DIGEST]";
        let text = text.strip_prefix(SCHEME).ok_or(FORM)?;
        let (text, digest) = match text.rsplit_once('@') {
            Some((_, after)) if after.contains('/') => {
                return Err("an oci:// name takes no user or password; use `docker login`");
            }
            Some((before, after)) => (before, Some(after.parse()?)),
            None => (text, None),
        };
        let (host, path) = text.split_once('/').ok_or(FORM)?;
        let (name, tag) = match path.split_once(':') {
            Some((name, tag)) => (name, Some(tag)),
            None => (path, digest.is_none().then_some(DEFAULT_TAG)),
        };
        if !consists_of(host, ".-_:[]") || url::Url::parse(&format!("https://{host}")).is_err() {
            return Err(
                "the HOST of an oci:// name is a host's name or address, and perhaps a port",
            );
        }
        if name.len() > MAX_NAME_BYTES || !name.split('/').all(is_segment) {
            return Err(
                "the NAME of an oci:// name is lower-case letters and digits, parted by one of / . _ -",
            );
        }
        let is_tag = |tag: &str| {
            consists_of(tag, "._-") && !tag.starts_with(['.', '-']) && tag.len() <= MAX_TAG_BYTES
        };
        if !tag.is_none_or(is_tag) {
            return Err(
                "the TAG of an oci:// name is up to 128 letters, digits and . _ -, and starts with no . or -",
            );
        }
        Ok(Reference {
            host: host.to_ascii_lowercase(),
            name: name.to_owned(),
            tag: tag.map(str::to_owned),
            digest,
        })
    }
}

fn consists_of(text: &str, marks: &str) -> bool {
    !text.is_empty() && (text.chars()).all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn is_segment(segment: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |gap: &str| matches!(gap, "." | "_" | "__") || gap.chars().all(|c| c == '-');
    segment.starts_with(is_plain)
        && segment.ends_with(is_plain)
        && segment.split(is_plain).all(is_separator)
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.host, self.name)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|it| write!(f, "@{it}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_have_one_spelling() {
        let digest = Digest::of(b"");
        for (given, shown) in [
            (
                "Registry.example.com/a/b",
                "registry.example.com/a/b:latest",
            ),
            ("[::1]:5000/a__b--c:V1.0", "[::1]:5000/a__b--c:V1.0"),
            (&format!("h/a@{digest}"), &format!("h/a@{digest}")),
            (&format!("h/a:1@{digest}"), &format!("h/a:1@{digest}")),
        ] {
            let reference: Reference = format!("{SCHEME}{given}").parse().unwrap();
            assert_eq!(reference.to_string(), format!("{SCHEME}{shown}"));
        }
        for wrong in [
            "h", "/a", "h/", "h/A", "h/a/../b", "h/a:", "h/a:1?x", "h:x/a", "u:p@h/a",
        ] {
            let parsed = format!("{SCHEME}{wrong}").parse::<Reference>();
            assert!(parsed.is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(crate::module::oci::seeded())]

        #[test]
        fn what_is_accepted_stays_within_its_url(text in "oci://[ab:.]{1,3}/[ab/.:_?#%@é-]{1,5}") {
            if let Ok(reference) = text.parse::<Reference>() {
                let path = format!("/v2/{}/manifests/{}", reference.name(), reference.tag());
                let url = url::Url::parse(&format!("https://{}{path}", reference.host())).unwrap();
                prop_assert_eq!(url.path(), path);
                prop_assert_eq!(reference.to_string().parse(), Ok(reference));
            }
        }
    }
}
