//! Signatures of files, as `ssh-keygen -Y sign` makes them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::{self, LineEnding, SshSig};
use russh::keys::{Algorithm, HashAlg, PublicKey};

use crate::Prompter;
use crate::key_file::{KeyFile, Private};
use crate::prompt::Prompts;

const HASH: HashAlg = HashAlg::Sha512;
/// How long the agent may take, which is long enough to touch a token.
const AGENT_TIMEOUT: Duration = Duration::from_secs(120);

/// A public key. It is read from, and shown as, a line of a `.pub` file.
#[derive(Debug, Clone)]
pub struct Signer(PublicKey);

impl Signer {
    /// Returns who made `signature`, if it is a good one of this message and in this namespace.
    pub fn of(signature: &[u8], namespace: &str, message: &[u8]) -> Option<Signer> {
        let signature = SshSig::from_pem(signature).ok()?;
        let key = PublicKey::from(signature.public_key().clone());
        let is_sha1 = signature.algorithm() == Algorithm::Rsa { hash: None };
        (!is_sha1 && key.verify(namespace, message, &signature).is_ok()).then_some(Signer(key))
    }

    /// Returns the fingerprint as `ssh-keygen -l` gives it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }
}

/// The keys' comments do not count.
impl PartialEq for Signer {
    fn eq(&self, other: &Signer) -> bool {
        self.0.key_data() == other.0.key_data()
    }
}

impl Eq for Signer {}

impl fmt::Display for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_openssh().map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Signer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Signer, Self::Err> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        match PublicKey::from_openssh(&line) {
            Ok(key) if !text.contains('\n') && !line.contains("-cert-v01@") => Ok(Signer(key)),
            _ => Err("a signer is one public key, as in a .pub file"),
        }
    }
}

/// Why [`sign`] made no signature.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SignError {
    /// The file holds no key that can be used, for this reason.
    #[error("the key {0} {1}")]
    Unusable(PathBuf, String),
    /// The agent holds the file's key, but did not sign with it.
    #[error("the key {0} cannot be used: {1}")]
    ThroughAgent(PathBuf, #[source] Box<SignError>),
    /// The file's key could not make a signature.
    #[error("the key {0} cannot sign: {1}")]
    Key(PathBuf, #[source] ssh_key::Error),
    /// No file was named, and no agent has exactly one key.
    #[error("name a key, or have an agent that holds exactly one")]
    NoKey,
    /// The agent refused.
    #[error("the agent refused to sign")]
    AgentRefused,
    /// The agent took too long.
    #[error("the agent did not answer")]
    AgentSilent,
    /// The signature could not be encoded.
    #[error(transparent)]
    Encoding(#[from] ssh_key::Error),
}

/// Returns an armoured signature by the key in a file, or else by the agent's only key. The agent
/// stands in for a file that is encrypted or holds only the public half.
pub async fn sign(
    key: Option<&Path>,
    prompter: Arc<dyn Prompter>,
    namespace: &str,
    message: &[u8],
) -> Result<String, SignError> {
    let signature = match key {
        Some(path) => by_file(path, prompter, namespace, message).await?,
        None => (by_agent(None, namespace, message).await?).ok_or(SignError::NoKey)?,
    };
    Ok(signature.to_pem(LineEnding::LF)?)
}

async fn by_file(
    path: &Path,
    prompter: Arc<dyn Prompter>,
    namespace: &str,
    message: &[u8],
) -> Result<SshSig, SignError> {
    let file = KeyFile::read(path, &mut Default::default(), None);
    if !matches!(file.private, Private::Ready(_))
        && let Some(public) = &file.public
        && let Some(signature) = (by_agent(Some(public), namespace, message).await)
            .map_err(|why| SignError::ThroughAgent(path.to_owned(), why.into()))?
    {
        return Ok(signature);
    }
    let key = match &file.private {
        Private::Ready(key) => Ok(key.clone()),
        Private::Encrypted(locked) => (locked.unlock(path, &Prompts::new(prompter)).await)
            .ok_or("is encrypted; give its passphrase on a terminal, or load it with ssh-add"),
        Private::Missing => Err("does not exist"),
        Private::Unusable(why) => Err(&**why),
    };
    let key = key.map_err(|why| SignError::Unusable(path.to_owned(), why.to_owned()))?;
    SshSig::sign(&*key, namespace, HASH, message).map_err(|why| SignError::Key(path.into(), why))
}

/// Has the agent sign. Returns `None` if there is no agent, or not exactly one of its keys will do.
async fn by_agent(
    wanted: Option<&PublicKey>,
    namespace: &str,
    message: &[u8],
) -> Result<Option<SshSig>, SignError> {
    let ask = async {
        let Ok(mut agent) = AgentClient::connect_env().await else {
            return Ok(None);
        };
        let identities = agent.request_identities().await.unwrap_or_default();
        let keys = identities.iter().filter_map(|identity| match identity {
            AgentIdentity::PublicKey { key, .. } => Some(key),
            AgentIdentity::Certificate { .. } => None,
        });
        let keys: Vec<_> = keys
            .filter(|key| wanted.is_none_or(|wanted| wanted.key_data() == key.key_data()))
            .collect();
        let [key] = keys[..] else { return Ok(None) };
        let data = SshSig::signed_data(namespace, HASH, message)?;
        let signature = (agent.sign_request_signature(key, Some(HASH), &data).await)
            .map_err(|_| SignError::AgentRefused)?;
        let signature = SshSig::new(key.key_data().clone(), namespace, HASH, signature);
        Ok(Some(signature?))
    };
    let answer = tokio::time::timeout(AGENT_TIMEOUT, ask).await;
    answer.map_err(|_| SignError::AgentSilent)?
}
