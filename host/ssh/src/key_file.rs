//! A private key on disk, whose passphrase is asked for once.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_cache::Stamps;
use russh::keys::{self, Algorithm, Certificate, PrivateKey, PublicKey};
use tokio::sync::OnceCell;

use crate::prompt::Prompts;

const PASSPHRASE_TRIES: usize = 3;

pub struct KeyFile {
    pub path: PathBuf,
    /// The public key. It is known without the passphrase, except for a PEM file with no `.pub`
    /// beside it.
    pub public: Option<PublicKey>,
    /// The certificate in the `-cert.pub` file beside it.
    pub certificate: Option<Certificate>,
    pub private: Private,
}

pub enum Private {
    Ready(Arc<PrivateKey>),
    Encrypted(Encrypted),
    Missing,
    /// It cannot be used, for this reason. An agent may hold the key all the same.
    Unusable(String),
}

#[derive(Clone)]
pub struct Encrypted {
    text: Arc<str>,
    unlocked: Arc<OnceCell<Option<Arc<PrivateKey>>>>,
}

impl KeyFile {
    /// Reads a key and the files beside it. `earlier` is what the path held before it, or a file
    /// beside it, changed.
    pub fn read(path: &Path, stamps: &mut Stamps, earlier: Option<&Self>) -> Self {
        stamps.add(path);
        let mut beside = |suffix: &str| {
            let mut name = path.as_os_str().to_owned();
            name.push(suffix);
            stamps.add(name.as_ref());
            read_text(name.as_ref()).unwrap_or_default()
        };
        let (public, mut private) = match read_text(path) {
            Ok(text) => decode(path, text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (None, Private::Missing),
            Err(error) => (None, Private::Unusable(format!("cannot be read: {error}"))),
        };
        if let Private::Encrypted(now) = &mut private
            && let Some(Private::Encrypted(before)) = earlier.map(|file| &file.private)
            && now.text == before.text
        {
            *now = before.clone();
        }
        Self {
            path: path.to_owned(),
            public: public.or_else(|| PublicKey::from_openssh(&beside(".pub")).ok()),
            certificate: Certificate::from_openssh(&beside("-cert.pub")).ok(),
            private,
        }
    }
}

/// Reads a key's text without the BOM, carriage returns and blanks that a paste or an editor may
/// have added.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = std::fs::read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let (mut lines, mut is_armored) = (Vec::new(), false);
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if line.starts_with("-----BEGIN ") {
            // OpenSSL passes over whatever comes before the key.
            lines.clear();
            is_armored = true;
        }
        let is_base64 = is_armored && !line.contains(['-', ':']);
        let words = Vec::from_iter(line.split_whitespace());
        if !words.is_empty() && !line.starts_with('#') {
            lines.push(words.join(if is_base64 { "" } else { " " }));
        }
        if line.starts_with("-----END ") && line.contains("PRIVATE KEY") {
            break;
        }
    }
    Ok(lines.join("\n"))
}

fn decode(path: &Path, text: String) -> (Option<PublicKey>, Private) {
    let unusable = |why: &str| Private::Unusable(why.to_owned());
    if let Ok(public) = PublicKey::from_openssh(&text) {
        let private = unusable("is a public key that no agent holds");
        return (Some(public), private);
    }
    let decoded = keys::decode_secret_key(&text, None);
    let public = match &decoded {
        Ok(key) => Some(key.public_key().clone()),
        Err(_) => (PrivateKey::from_openssh(&text).ok()).map(|key| key.public_key().clone()),
    };
    let user = rustix::process::getuid().as_raw();
    let is_exposed = std::fs::metadata(path)
        .is_ok_and(|file| file.is_file() && file.uid() == user && file.mode() & 0o077 != 0);
    let private = match decoded {
        _ if is_exposed => unusable("is open to other users and needs chmod 600"),
        Ok(key) if can_sign(&key) => Private::Ready(Arc::new(key)),
        Ok(_) => unusable("is of a type that works only through ssh-agent"),
        Err(error)
            if matches!(error, keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") =>
        {
            Private::Encrypted(Encrypted {
                text: text.into(),
                unlocked: Arc::default(),
            })
        }
        Err(error) => unusable(&format!("is not a private key: {error}")),
    };
    (public, private)
}

fn can_sign(key: &PrivateKey) -> bool {
    matches!(
        key.algorithm(),
        Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. }
    )
}

impl Encrypted {
    /// Returns what came of asking, if that is over.
    pub fn outcome(&self) -> Option<Option<Arc<PrivateKey>>> {
        self.unlocked.get().cloned()
    }

    /// Asks for the passphrase, once in a run. A refusal is remembered too.
    pub async fn unlock(&self, path: &Path, prompts: &Prompts) -> Option<Arc<PrivateKey>> {
        let text = self.text.clone();
        let prompt = format!("Passphrase for key {}: ", path.display());
        let ask = prompts.ask(move |prompter| {
            (0..PASSPHRASE_TRIES)
                .map_while(|_| prompter.secret(&prompt).filter(|answer| !answer.is_empty()))
                .find_map(|answer| keys::decode_secret_key(&text, Some(&answer)).ok())
                .filter(can_sign)
                .map(Arc::new)
        });
        self.unlocked.get_or_init(|| ask).await.clone()
    }
}
