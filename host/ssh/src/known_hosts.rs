//! One known_hosts file: indexed by name, and only ever appended to.

use std::collections::HashMap;
use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use file_cache::Stamps;
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::{PublicKey, parse_public_key_base64};
use sha1::Sha1;

use crate::pattern;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marker {
    None,
    Authority,
    Revoked,
    /// A plain line for the same host without the port. It can vouch for a key, but not against one.
    OtherPort,
}

/// A line that applies to a host.
pub struct Entry {
    pub marker: Marker,
    /// The key, or `None` for a type that cannot be used here. The host still counts as known.
    pub key: Option<PublicKey>,
    /// The file and the line.
    pub place: String,
}

impl Entry {
    pub fn for_another_port(mut self) -> Self {
        if self.marker == Marker::None {
            self.marker = Marker::OtherPort;
        }
        self
    }
}

struct Line {
    number: usize,
    marker: Marker,
    /// The key, which is decoded only when a host matches.
    base64: String,
}

#[derive(Default)]
pub struct KnownHosts {
    path: PathBuf,
    stamps: Stamps,
    line_count: usize,
    lines: Vec<Line>,
    by_name: HashMap<String, Vec<usize>>,
    by_pattern: Vec<(String, usize)>,
    by_hash: Vec<(Hmac<Sha1>, Vec<u8>, usize)>,
}

impl KnownHosts {
    /// Reads a file. A file that is missing or closed to this user lists no hosts, as for OpenSSH.
    pub fn read(path: &Path) -> Self {
        let mut stamps = Stamps::default();
        stamps.add(path);
        let bytes = std::fs::read(path).unwrap_or_default();
        let file = Self::parse(path, &String::from_utf8_lossy(&bytes));
        Self { stamps, ..file }
    }

    /// Reads the file again if someone else has changed it.
    pub fn refresh(&mut self) {
        if !self.stamps.are_current() {
            *self = Self::read(&self.path);
        }
    }

    pub fn parse(path: &Path, text: &str) -> Self {
        let mut file = Self {
            path: path.to_owned(),
            ..Self::default()
        };
        for line in text.trim_start_matches('\u{feff}').lines() {
            file.index(line);
        }
        file
    }

    /// Adds a line to the index. Returns `None` if it holds no entry.
    fn index(&mut self, line: &str) -> Option<()> {
        self.line_count += 1;
        let mut fields = line.split_ascii_whitespace();
        let (marker, names) = match fields.next()? {
            "@cert-authority" => (Marker::Authority, fields.next()?),
            "@revoked" => (Marker::Revoked, fields.next()?),
            other if other.starts_with(['#', '@']) => return None,
            names => (Marker::None, names),
        };
        let index = self.lines.len();
        self.lines.push(Line {
            number: self.line_count,
            marker,
            base64: fields.nth(1)?.to_owned(),
        });
        if let Some(hashed) = names.strip_prefix("|1|") {
            let (salt, hash) = hashed.split_once('|')?;
            let salted = Hmac::new_from_slice(&BASE64_STANDARD.decode(salt).ok()?).ok()?;
            self.by_hash
                .push((salted, BASE64_STANDARD.decode(hash).ok()?, index));
        } else if names.contains(['*', '?', '!']) {
            self.by_pattern.push((names.to_lowercase(), index));
        } else {
            for name in names.split(',') {
                let lines = self.by_name.entry(name.to_lowercase()).or_default();
                lines.push(index);
            }
        }
        Some(())
    }

    /// Returns a host's entries. `name` is in lower case, and has the form `[host]:port` for a port
    /// other than 22.
    pub fn lookup(&self, name: &str) -> Vec<Entry> {
        let named = self.by_name.get(name).into_iter().flatten();
        let matched = self.by_pattern.iter().filter_map(|(patterns, index)| {
            pattern::list_matches(patterns.split(','), name).then_some(index)
        });
        let hashed = self.by_hash.iter().filter_map(|(salted, hash, index)| {
            (salted.clone().chain_update(name).finalize().into_bytes()[..] == hash[..])
                .then_some(index)
        });
        let entry = |line: &Line| Entry {
            marker: line.marker,
            key: parse_public_key_base64(&line.base64).ok(),
            place: format!("{}:{}", self.path.display(), line.number),
        };
        let indices = named.chain(matched).chain(hashed);
        indices.map(|&index| entry(&self.lines[index])).collect()
    }

    /// Trusts the key until the file changes, even if it cannot be written down.
    pub fn add(&mut self, name: &str, key: &PublicKey, hashed: bool) -> io::Result<()> {
        let name = if hashed {
            hash_name(name)?
        } else {
            name.to_owned()
        };
        let line = format!("{name} {}\n", key.to_openssh().map_err(io::Error::other)?);
        self.index(&line);
        self.stamps.excuse(|| append(&self.path, &line))
    }
}

fn append(path: &Path, line: &str) -> io::Result<()> {
    if let Some(folder) = path.parent().filter(|folder| folder.ends_with(".ssh")) {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700).create(folder)?;
    }
    let mut options = OpenOptions::new();
    let mut file = options.read(true).append(true).create(true).open(path)?;
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    let separator = if last == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{separator}{line}").as_bytes())
}

fn hash_name(name: &str) -> io::Result<String> {
    let mut salt = [0; 20];
    getrandom::fill(&mut salt).map_err(|error| io::Error::other(error.to_string()))?;
    let salted = Hmac::<Sha1>::new_from_slice(&salt).map_err(io::Error::other)?;
    let hash = salted.chain_update(name).finalize().into_bytes();
    let (salt, hash) = (BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash));
    Ok(format!("|1|{salt}|{hash}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use russh::keys::ssh_key::public::{Ed25519PublicKey, KeyData};

    fn key() -> PublicKey {
        KeyData::Ed25519(Ed25519PublicKey([7; 32])).into()
    }

    #[test]
    fn names_patterns_and_markers_are_read_however_the_file_was_saved() {
        let text = "\u{feff}Web1,[web2]:2222 KEY\r\n\r\n# web1 KEY\n  *.lan,!db.lan\tKEY note\n\
            @revoked web1 KEY\n@cert-authority *.lan KEY\n@unheard-of web1 KEY\nweb1 cut-short";
        let file = KnownHosts::parse(
            Path::new("f"),
            &text.replace("KEY", &key().to_openssh().unwrap()),
        );
        let found = |name| {
            let entries = file.lookup(name);
            assert!(entries.iter().all(|entry| entry.key == Some(key())));
            entries
                .iter()
                .map(|entry| format!("{} {:?}", entry.place, entry.marker))
                .collect::<Vec<_>>()
        };
        assert_eq!(found("web1"), ["f:1 None", "f:5 Revoked"]);
        assert_eq!(found("[web2]:2222"), ["f:1 None"]);
        assert_eq!(found("app.lan"), ["f:4 None", "f:6 Authority"]);
        assert_eq!(found("db.lan"), ["f:6 Authority"]);
        assert!(found("web2").is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_added_key_is_found_again_and_the_rest_is_kept(
            before in "([|1@#=xé ,\r\n]|@revoked ){0,40}",
            name in "[a-c]{1,8}|\\[[a-c]{1,4}\\]:[0-9]{2,4}",
            hashed: bool,
        ) {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &before).unwrap();
            KnownHosts::read(file.path()).add(&name, &key(), hashed).unwrap();
            prop_assert!(std::fs::read_to_string(&file).unwrap().starts_with(&before));
            let again = KnownHosts::read(file.path());
            let keys: Vec<_> = again.lookup(&name).into_iter().map(|entry| entry.key).collect();
            prop_assert_eq!(keys, [Some(key())]);
            prop_assert!(again.lookup("other").is_empty());
        }
    }
}
