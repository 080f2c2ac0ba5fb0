//! Signatures of files, as `ssh-keygen -Y sign` makes them.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::{LineEnding, SshSig};
use russh::keys::{Algorithm, HashAlg, PublicKey};

use crate::Prompter;
use crate::key_file::{KeyFile, Private};
use crate::prompt::Prompts;

const HASH: HashAlg = HashAlg::Sha512;
/// Long enough to touch a token.
const AGENT_PATIENCE: Duration = Duration::from_secs(120);

/// A public key. It is read from, and shown as, a line of a `.pub` file.
#[derive(Debug, Clone)]
pub struct Signer(PublicKey);

impl Signer {
    /// Who made `signature`. `None` unless it is a good one, of this message and in this namespace.
    pub fn of(signature: &[u8], namespace: &str, message: &[u8]) -> Option<Signer> {
        let signature = SshSig::from_pem(signature).ok()?;
        let key = PublicKey::from(signature.public_key().clone());
        let is_sha1 = signature.algorithm() == Algorithm::Rsa { hash: None };
        (!is_sha1 && key.verify(namespace, message, &signature).is_ok()).then_some(Signer(key))
    }

    /// As `ssh-keygen -l` gives it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }
}

/// Comments do not count.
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
        let key = PublicKey::from_openssh(&line).ok();
        (key.filter(|_| !text.contains('\n') && !line.contains("-cert-v01@")))
            .map(Signer)
            .ok_or("a signer is one public key, as in a .pub file")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SignError(String);

/// An armoured signature by the key in a file, or else by the agent's only key. The agent stands in
/// for a file that is encrypted or holds only the public half.
pub async fn sign(
    key: Option<&Path>,
    prompter: Arc<dyn Prompter>,
    namespace: &str,
    message: &[u8],
) -> Result<String, SignError> {
    let signature = match key {
        Some(path) => (by_file(path, prompter, namespace, message).await)
            .map_err(|why| format!("the key {} {why}", path.display())),
        None => (by_agent(None, namespace, message).await).and_then(|signature| {
            signature.ok_or("name a key, or have an agent that holds exactly one".into())
        }),
    };
    let armoured = signature.map_err(SignError)?.to_pem(LineEnding::LF);
    armoured.map_err(|error| SignError(error.to_string()))
}

async fn by_file(
    path: &Path,
    prompter: Arc<dyn Prompter>,
    namespace: &str,
    message: &[u8],
) -> Result<SshSig, String> {
    let file = KeyFile::read(path, &mut Default::default(), None);
    if !matches!(file.private, Private::Ready(_))
        && let Some(public) = &file.public
        && let Some(signature) = (by_agent(Some(public), namespace, message).await)
            .map_err(|why| format!("cannot be used: {why}"))?
    {
        return Ok(signature);
    }
    let key = match file.private {
        Private::Ready(key) => key,
        Private::Encrypted(locked) => (locked.unlock(path, &Prompts::new(prompter)).await)
            .ok_or("is encrypted; give its passphrase on a terminal, or load it with ssh-add")?,
        Private::Missing => return Err("does not exist".into()),
        Private::Unusable(why) => return Err(why),
    };
    SshSig::sign(&*key, namespace, HASH, message).map_err(|error| format!("cannot sign: {error}"))
}

/// `None` if there is no agent, or not exactly one key of its own will do.
async fn by_agent(
    wanted: Option<&PublicKey>,
    namespace: &str,
    message: &[u8],
) -> Result<Option<SshSig>, String> {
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
        let data = SshSig::signed_data(namespace, HASH, message).map_err(|why| why.to_string())?;
        let signature = (agent.sign_request_signature(key, Some(HASH), &data).await)
            .map_err(|_| "the agent refused to sign")?;
        let signature = SshSig::new(key.key_data().clone(), namespace, HASH, signature);
        signature.map(Some).map_err(|why| why.to_string())
    };
    let answer = tokio::time::timeout(AGENT_PATIENCE, ask).await;
    answer.map_err(|_| "the agent did not answer")?
}
