//! The files that hold the keys which apt trusts.

use std::path::{Path, PathBuf};

use wexec_sdk::files::{self, Replace, Time};
use wexec_sdk::{Result, bail, task};

use crate::Key;

const LEGACY_KEYRING: &str = "/etc/apt/trusted.gpg";
const KEYRINGS: &str = "/etc/apt/trusted.gpg.d";

/// The keyrings to work on: all of apt's, or the one that a task has chosen.
pub struct Keyrings {
    all: Vec<Keyring>,
    chosen: Option<PathBuf>,
}

struct Keyring {
    path: PathBuf,
    keys: Vec<Key>,
}

impl Keyrings {
    /// One of apt's own that cannot be read is a warning, and a chosen one is an error.
    pub fn read(chosen: Option<&Path>) -> Result<Keyrings> {
        let chosen = chosen.map(Path::to_owned);
        if let Some(path) = &chosen {
            let all = vec![Keyring::read(path.clone())?];
            return Ok(Keyrings { all, chosen });
        }
        let mut paths = vec![PathBuf::from(LEGACY_KEYRING)];
        if files::exists(KEYRINGS)? {
            let entries = files::read_dir(KEYRINGS)?.into_iter();
            paths.extend(entries.map(|entry| Path::new(KEYRINGS).join(entry.name)));
        }
        paths.retain(|path| {
            path.extension()
                .is_some_and(|end| end == "gpg" || end == "asc")
        });
        let read = |path| {
            Keyring::read(path)
                .inspect_err(|why| task::warn(why.to_string()))
                .ok()
        };
        let all = paths.into_iter().filter_map(read).collect();
        Ok(Keyrings { all, chosen })
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        self.all.iter().flat_map(|keyring| &keyring.keys)
    }

    /// A key that has expired does not count, so that its renewal is fetched.
    pub fn valid_keys(&self) -> impl Iterator<Item = &Key> {
        let now = Time::now().seconds;
        self.keys()
            .filter(move |key| key.expires.is_none_or(|end| end > now))
    }

    /// Whether a valid key has this id or fingerprint.
    pub fn trusts(&self, id: &str) -> bool {
        self.valid_keys().any(|key| key.has_id(id))
    }

    /// Whether any key, even an expired one, has this id or fingerprint.
    pub fn holds(&self, id: &str) -> bool {
        self.keys().any(|key| key.has_id(id))
    }

    /// Puts the key in place of an older copy, or else into the chosen keyring or the default one.
    /// Where apt has no default one, the key gets the file `stem.gpg`. Returns whether a file changed.
    pub fn add(&mut self, key: Key, stem: &str) -> Result<bool> {
        let fingerprint = &key.fingerprints[0];
        for keyring in &mut self.all {
            if let Some(old) = keyring.keys.iter_mut().find(|old| old.has_id(fingerprint)) {
                return Ok(std::mem::replace(old, key.clone()) != key && keyring.save()?);
            }
        }
        let path = match &self.chosen {
            Some(path) => path.clone(),
            // The apt that dropped apt-key also stopped reading its keyring.
            None if files::lstat("/usr/bin/apt-key")?.is_some() => LEGACY_KEYRING.into(),
            None => Path::new(KEYRINGS).join(format!("{stem}.gpg")),
        };
        let known = self.all.iter().position(|keyring| keyring.path == path);
        let index = known.unwrap_or(self.all.len());
        if known.is_none() {
            self.all.push(Keyring::read(path)?);
        }
        self.all[index].keys.push(key);
        self.all[index].save()
    }

    /// Takes the key out of every keyring. Returns whether a file changed.
    pub fn remove(&mut self, id: &str) -> Result<bool> {
        let mut changed = false;
        for keyring in &mut self.all {
            if keyring.keys.iter().any(|key| key.has_id(id)) {
                keyring.keys.retain(|key| !key.has_id(id));
                changed |= keyring.save()?;
            }
        }
        Ok(changed)
    }
}

impl Keyring {
    fn read(path: PathBuf) -> Result<Keyring> {
        let keys = if files::exists(&path)? {
            crate::parse(&files::read(&path)?)
        } else {
            Ok(Vec::new())
        };
        match keys {
            Ok(keys) => Ok(Keyring { path, keys }),
            Err(why) => bail!("the keyring {} cannot be used: {why}", path.display()),
        }
    }

    fn save(&self) -> Result<bool> {
        if self.keys.is_empty() {
            return files::remove(&self.path);
        }
        let content = if self.path.extension().is_some_and(|end| end == "asc") {
            crate::armored(&self.keys)
        } else {
            crate::binary(&self.keys)
        };
        let mut replace = Replace::new(&self.path).parents(true);
        // apt reads keys as a user without privileges.
        if !files::exists(&self.path)? {
            replace = replace.mode(0o644);
        }
        Ok(replace.write(content)?.changed())
    }
}
