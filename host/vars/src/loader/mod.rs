//! Reading the user's files, vaulted or not.

mod masking;
mod names;
mod unsealing;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_cache::FileCache;
use indexmap::IndexSet;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wexec_manifest::Secrets;

use self::unsealing::Vaults;
use crate::Value;
use crate::vault::{self, Keyring, VaultError};
use crate::yaml::{Kind, Node, Source, SyntaxError};

/// Why a file cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The file is a vault that cannot be opened.
    #[error("cannot decrypt {}: {source}", path.display())]
    Vault {
        /// The file.
        path: PathBuf,
        /// Why it cannot be opened.
        source: VaultError,
    },
    /// The file is not valid.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// A key is twice in a mapping, and the configuration forbids that.
    #[error("the setting duplicate_dict_key makes this an error: {0}")]
    DuplicateKey(String),
}

impl LoadError {
    /// Returns whether the mistake is in the file's text.
    pub fn is_syntax(&self) -> bool {
        matches!(self, Self::Syntax(_) | Self::DuplicateKey(_))
    }
}

/// A reader of YAML and JSON files. It reads one again only when it changes, and remembers what
/// came out of vaults.
#[derive(Default)]
pub struct Loader {
    vaults: Arc<Vaults>,
    nodes: FileCache<PathBuf, Node>,
    values: FileCache<PathBuf, Value>,
    refuses_duplicate_keys: bool,
    /// The content of vaults by their digest, since a file may change during a run.
    plain_bytes: Mutex<HashMap<[u8; 32], Vec<u8>>>,
    warnings: Mutex<IndexSet<String>>,
}

impl Loader {
    /// Returns a loader that opens vaults with these passwords.
    pub fn new(keyring: Keyring) -> Self {
        Self {
            vaults: Arc::new(Vaults::new(keyring)),
            ..Self::default()
        }
    }

    /// Sets whether a key that is twice in a mapping is an error, and not a warning.
    pub fn refuse_duplicate_keys(mut self, refuses: bool) -> Self {
        self.refuses_duplicate_keys = refuses;
        self
    }

    /// Returns the vault passwords.
    pub fn keyring(&self) -> &Keyring {
        &self.vaults.keyring
    }

    /// Returns a file's one document. An empty file is null.
    pub fn node(&self, path: &Path) -> Result<Node, LoadError> {
        self.nodes.try_get(path.to_owned(), |stamps, _| {
            stamps.add(path);
            let bytes = read(path)?;
            if !vault::is_vault(&bytes) {
                return self.parse_node(utf8(&bytes, path)?, path);
            }
            let plain = self.decrypt(&bytes, path)?;
            let node = self.document(utf8(&plain, path)?, &Source::hidden(path))?;
            self.vaults.hide(&masking::of_node(&node));
            Ok(node)
        })
    }

    /// Works as [`Self::node`], but only for a path that was read before, so no password is needed.
    pub fn already_read(&self, path: &Path) -> Option<Node> {
        match (self.nodes).try_get(path.to_owned(), |_, old| Err(old.is_some())) {
            Ok(node) => Some(node),
            Err(was_read) => was_read.then(|| self.node(path).ok())?,
        }
    }

    /// Returns a file's one document, without its spans.
    pub fn value(&self, path: &Path) -> Result<Value, LoadError> {
        self.values.try_get(path.to_owned(), |stamps, _| {
            stamps.add(path);
            Ok(self.node(path)?.to_value())
        })
    }

    /// Parses text that the user wrote. Errors call it `name`.
    pub fn parse_node(&self, text: &str, name: &Path) -> Result<Node, LoadError> {
        self.document(text, &Source::shown(name, text))
    }

    /// Returns a file's bytes, decrypted if it is a vault.
    pub fn bytes(&self, path: &Path) -> Result<Vec<u8>, LoadError> {
        let bytes = read(path)?;
        if !vault::is_vault(&bytes) {
            return Ok(bytes);
        }
        self.open_vault(&bytes, path)
    }

    /// Returns a vault's content, which is masked from now on. Errors call it `path`.
    pub fn open_vault(&self, bytes: &[u8], path: &Path) -> Result<Vec<u8>, LoadError> {
        let digest: [u8; 32] = Sha256::digest(bytes).into();
        if let Some(known) = self.plain_bytes.lock().get(&digest) {
            return Ok(known.clone());
        }
        // The lock is not held meanwhile, so that files are decrypted side by side.
        let plain = self.decrypt(bytes, path)?;
        if let Ok(text) = str::from_utf8(&plain) {
            self.vaults.hide(&masking::of_text(text));
        }
        self.plain_bytes.lock().insert(digest, plain.clone());
        Ok(plain)
    }

    /// Returns whether a file is a vault, and reads only its header to tell.
    pub fn is_vault(path: &Path) -> bool {
        let mut start = Vec::new();
        let read = |file: File| {
            file.take(vault::HEADER_REACH as u64)
                .read_to_end(&mut start)
        };
        // Opening a FIFO would wait for a writer.
        path.is_file() && File::open(path).and_then(read).is_ok() && vault::is_vault(&start)
    }

    /// Returns what has been decrypted so far, to be masked where it is displayed.
    pub fn secrets(&self) -> Arc<Secrets> {
        self.vaults.secrets()
    }

    /// Adds to [`Self::secrets`].
    pub fn keep_secret(&self, more: &Secrets) {
        self.vaults.hide(more);
    }

    /// Returns the warnings since the last call, such as those about duplicate keys.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.lock().drain(..).collect()
    }

    fn decrypt(&self, vault: &[u8], path: &Path) -> Result<Vec<u8>, LoadError> {
        let (plain, _) = (self.keyring().decrypt(vault)).map_err(|source| LoadError::Vault {
            path: path.into(),
            source,
        })?;
        Ok(plain)
    }

    fn document(&self, text: &str, source: &Arc<Source>) -> Result<Node, LoadError> {
        let mut read = self.vaults.read(text, source)?;
        if self.refuses_duplicate_keys
            && let Some(first) = read.warnings.first()
        {
            return Err(LoadError::DuplicateKey(first.clone()));
        }
        self.warnings.lock().extend(read.warnings);
        if let Some(second) = read.documents.get(1) {
            let problem = "a second document starts here; remove the --- before it";
            return Err(second.place.error(problem).into());
        }
        Ok(read.documents.pop().unwrap_or_else(|| Node {
            place: source.place(1, 1),
            kind: Kind::Scalar(Value::Null),
        }))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, LoadError> {
    fs::read(path).map_err(|source| LoadError::Unreadable {
        path: path.into(),
        source,
    })
}

pub(crate) fn utf8<'a>(bytes: &'a [u8], path: &Path) -> Result<&'a str, SyntaxError> {
    str::from_utf8(bytes).map_err(|error| {
        let start = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
        let place = Source::hidden(path).place_after(&start);
        place.error("this is not UTF-8; save the file as UTF-8")
    })
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
