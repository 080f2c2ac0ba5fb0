//! A private key on disk: read once a run, and its passphrase asked for once.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::{self, Algorithm, Certificate, PrivateKey, PublicKey};
use tokio::sync::OnceCell;

use crate::prompt::Prompts;

const PASSPHRASE_TRIES: usize = 3;

pub struct KeyFile {
    pub path: PathBuf,
    /// Known without the passphrase, except for a PEM file with no `.pub` beside it.
    pub public: Option<PublicKey>,
    /// From the `-cert.pub` file beside it.
    pub certificate: Option<Certificate>,
    pub private: Private,
}

pub enum Private {
    Ready(Arc<PrivateKey>),
    Encrypted(Encrypted),
    Missing,
    /// With the reason. An agent may hold the key all the same.
    Unusable(String),
}

pub struct Encrypted {
    text: Arc<str>,
    unlocked: OnceCell<Option<Arc<PrivateKey>>>,
}

impl KeyFile {
    pub fn read(path: &Path) -> Self {
        let beside = |suffix: &str| {
            let mut name = path.as_os_str().to_owned();
            name.push(suffix);
            read_text(name.as_ref()).unwrap_or_default()
        };
        let (public, private) = match read_text(path) {
            Ok(text) => decode(path, text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (None, Private::Missing),
            Err(error) => (None, Private::Unusable(format!("cannot be read: {error}"))),
        };
        Self {
            path: path.to_owned(),
            public: public.or_else(|| PublicKey::from_openssh(&beside(".pub")).ok()),
            certificate: Certificate::from_openssh(&beside("-cert.pub")).ok(),
            private,
        }
    }
}

/// Without the BOM, carriage returns and blank edges that a paste or an editor may have added.
pub fn read_text(path: &Path) -> io::Result<String> {
    let text = std::fs::read_to_string(path)?;
    Ok(text.trim_start_matches('\u{feff}').trim().replace('\r', ""))
}

fn decode(path: &Path, text: String) -> (Option<PublicKey>, Private) {
    let unusable = |why: &str| Private::Unusable(why.to_owned());
    if let Ok(public) = PublicKey::from_openssh(&text) {
        return (
            Some(public),
            unusable("is a public key that no agent holds"),
        );
    }
    let decoded = keys::decode_secret_key(&text, None);
    let public = match &decoded {
        Ok(key) => Some(key.public_key().clone()),
        Err(_) => PrivateKey::from_openssh(&text)
            .ok()
            .map(|key| key.public_key().clone()),
    };
    let is_exposed = std::fs::metadata(path).is_ok_and(|file| {
        file.is_file()
            && file.uid() == rustix::process::getuid().as_raw()
            && file.mode() & 0o077 != 0
    });
    let private = match decoded {
        _ if is_exposed => unusable("is open to other users and needs chmod 600"),
        Ok(key) if can_sign(&key) => Private::Ready(Arc::new(key)),
        Ok(_) => unusable("is of a type that works only through ssh-agent"),
        Err(error)
            if matches!(error, keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") =>
        {
            Private::Encrypted(Encrypted {
                text: text.into(),
                unlocked: OnceCell::new(),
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
    /// What came of asking, if that is over.
    pub fn outcome(&self) -> Option<Option<Arc<PrivateKey>>> {
        self.unlocked.get().cloned()
    }

    /// A refusal is remembered too.
    pub async fn unlock(&self, path: &Path, prompts: &Prompts) -> Option<Arc<PrivateKey>> {
        let ask = || async {
            let text = self.text.clone();
            let prompt = format!("Passphrase for key {}: ", path.display());
            let turn = prompts.turn().await;
            turn.ask(move |prompter| {
                (0..PASSPHRASE_TRIES)
                    .map_while(|_| prompter.secret(&prompt).filter(|answer| !answer.is_empty()))
                    .find_map(|answer| keys::decode_secret_key(&text, Some(&answer)).ok())
                    .filter(can_sign)
                    .map(Arc::new)
            })
            .await
        };
        self.unlocked.get_or_init(ask).await.clone()
    }
}
