//! Chooses the keys, and offers them in turn.

use std::sync::Arc;

use russh::client::AuthResult;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};
use russh::{MethodKind, SendError, Signer};
use tokio::net::UnixStream;

use super::{Authenticator, Keyring};
use crate::algorithms::is_rsa;
use crate::key_file::{self, KeyFile, Private};

/// One offer to the server.
#[derive(Clone)]
struct Offer {
    label: String,
    public: Option<PublicKey>,
    certificate: Option<Certificate>,
    holder: Holder,
}

#[derive(Clone)]
enum Holder {
    File(Arc<KeyFile>),
    Agent(Arc<AgentIdentity>),
}

impl Authenticator<'_> {
    /// Offers each key until one is accepted. Keys that someone named go before the agent's, since
    /// a server allows few tries.
    pub(super) async fn try_keys(&mut self, keyring: &Keyring) -> bool {
        let mut files = Vec::new();
        for path in &self.settings.identity_files {
            files.push(keyring.files.get(path.clone(), |stamps, earlier| {
                Arc::new(KeyFile::read(path, stamps, earlier.as_deref()))
            }));
        }
        let mut later = Vec::new();
        for file in files {
            let goes_first =
                self.settings.identities_are_named || self.in_agent(&file).await.is_some();
            if !goes_first {
                later.push(file);
            } else if self.try_file(file).await {
                return true;
            }
        }
        if !self.settings.identities_only && self.try_agent().await {
            return true;
        }
        for file in later {
            if self.try_file(file).await {
                return true;
            }
        }
        if self.notes.is_empty() {
            self.notes.push("no key was found".into());
        }
        false
    }

    /// Returns the agent's keys. It is contacted only when a key file is not enough.
    async fn agent_keys(&mut self) -> Vec<Arc<AgentIdentity>> {
        if let (None, Some(socket)) = (&self.agent_keys, &self.settings.agent) {
            let mut keys = Vec::new();
            if let Ok(mut agent) = AgentClient::connect_uds(socket).await {
                if let Some(binding) = self.handle.agent_session_binding() {
                    // Keys restricted to certain hosts need this; older agents decline it.
                    let _ = agent.bind_session(binding, false).await;
                }
                keys = agent.request_identities().await.unwrap_or_default();
                self.agent = Some(agent);
            } else {
                self.notes
                    .push(format!("no agent answers at {}", socket.display()));
            }
            self.agent_keys = Some(keys.into_iter().map(Arc::new).collect());
        }
        self.agent_keys.clone().unwrap_or_default()
    }

    async fn in_agent(&mut self, file: &KeyFile) -> Option<Arc<AgentIdentity>> {
        let public = file.public.as_ref()?;
        let mut keys = self.agent_keys().await.into_iter();
        keys.find(|key| key.public_key().key_data() == public.key_data())
    }

    async fn try_file(&mut self, file: Arc<KeyFile>) -> bool {
        let label = file.path.display().to_string();
        let in_agent = match file.private {
            Private::Ready(_) => None,
            _ => self.in_agent(&file).await,
        };
        let holder = match (in_agent, &file.private) {
            (Some(identity), _) => Holder::Agent(identity),
            (None, Private::Ready(_) | Private::Encrypted(_)) => Holder::File(file.clone()),
            (None, Private::Missing) if !self.settings.identities_are_named => return false,
            (None, Private::Missing) => return self.failed(&label, "does not exist"),
            (None, Private::Unusable(why)) => return self.failed(&label, why),
        };
        let offer = Offer {
            label,
            public: file.public.clone(),
            certificate: None,
            holder,
        };
        self.try_with_certificates(offer, file.certificate.clone())
            .await
    }

    async fn try_agent(&mut self) -> bool {
        for identity in self.agent_keys().await {
            let public = identity.public_key().into_owned();
            let (certificate, comment) = match &*identity {
                AgentIdentity::PublicKey { comment, .. } => (None, comment),
                AgentIdentity::Certificate {
                    certificate,
                    comment,
                } => (Some(certificate.clone()), comment),
            };
            let label = format!("agent key {comment:?}");
            let offer = Offer {
                label,
                public: Some(public),
                certificate,
                holder: Holder::Agent(identity),
            };
            if self.try_with_certificates(offer, None).await {
                return true;
            }
        }
        false
    }

    async fn try_with_certificates(&mut self, offer: Offer, own: Option<Certificate>) -> bool {
        let configured = self.settings.certificate_files.iter();
        let mut certificates: Vec<_> = configured
            .filter_map(|path| Certificate::from_openssh(&key_file::read_text(path).ok()?).ok())
            .chain(own)
            .collect();
        certificates.retain(|certificate| {
            Some(certificate.public_key()) == offer.public.as_ref().map(PublicKey::key_data)
        });
        for certificate in certificates {
            let certified = Offer {
                label: format!("the certificate of {}", offer.label),
                certificate: Some(certificate),
                ..offer.clone()
            };
            if self.try_offer(certified).await {
                return true;
            }
        }
        self.try_offer(offer).await
    }

    async fn try_offer(&mut self, offer: Offer) -> bool {
        let public = (offer.public.as_ref()).map(|key| PublicKey::from(key.key_data().clone()));
        let identity = (public, offer.certificate.clone());
        if !self.server_takes(MethodKind::PublicKey)
            || (identity.0.is_some() && self.offered.contains(&identity))
        {
            return false;
        }
        self.offered.push(identity);
        match self.send(&offer).await {
            Ok(result) => self.record_result(&offer.label, result),
            Err(Unsigned(why)) => self.failed(&offer.label, why),
        }
    }

    async fn send(&mut self, offer: &Offer) -> Result<AuthResult, Unsigned> {
        let file = match &offer.holder {
            Holder::Agent(identity) => return self.query(offer, Some(identity)).await,
            Holder::File(file) => file,
        };
        let key = match &file.private {
            Private::Ready(key) => Some(key.clone()),
            Private::Encrypted(encrypted) if let Some(outcome) = encrypted.outcome() => outcome,
            Private::Encrypted(encrypted) if self.settings.may_prompt => {
                // Nobody is asked for the passphrase of a key that the server would refuse.
                if offer.public.is_some()
                    && let Ok(refusal) = self.query(offer, None).await
                {
                    return Ok(refusal);
                }
                let unlock = encrypted.unlock(&file.path, self.prompts);
                self.deadline.paused(unlock).await
            }
            _ => None,
        };
        let key = key.ok_or(Unsigned("needs its passphrase"))?;
        self.sign(key, offer.certificate.clone()).await
    }

    /// Signs with a key at once, which saves the round trip of asking first.
    async fn sign(
        &mut self,
        key: Arc<PrivateKey>,
        certificate: Option<Certificate>,
    ) -> Result<AuthResult, Unsigned> {
        let certified = certificate.is_some();
        let hash = self.hash_for(key.public_key(), certified).await?;
        let (user, key) = (&self.settings.user, PrivateKeyWithHashAlg::new(key, hash));
        let handle = &mut *self.handle;
        let result = match certificate {
            Some(cert) => handle.authenticate_openssh_cert(user, key, cert).await,
            None => handle.authenticate_publickey_direct(user, key).await,
        };
        result.map_err(|_| SendError {}.into())
    }

    /// Asks whether the server takes the key, and if so has the agent sign as `identity`.
    async fn query(
        &mut self,
        offer: &Offer,
        identity: Option<&AgentIdentity>,
    ) -> Result<AuthResult, Unsigned> {
        let public = offer.public.clone().ok_or(Unsigned("has no public key"))?;
        let hash = self.hash_for(&public, offer.certificate.is_some()).await?;
        let signer = &mut AgentSigner(self.agent.as_mut().zip(identity));
        let (handle, user) = (&mut *self.handle, &self.settings.user);
        match offer.certificate.clone() {
            Some(cert) => (handle.authenticate_certificate_with(user, cert, hash, signer)).await,
            None => (handle.authenticate_publickey_with(user, public, hash, signer)).await,
        }
    }

    async fn hash_for(
        &mut self,
        key: &PublicKey,
        certified: bool,
    ) -> Result<Option<HashAlg>, Unsigned> {
        let allowed = &self.settings.algorithms;
        let hash = if is_rsa(&key.algorithm()) {
            let best = self.handle.best_supported_rsa_hash().await;
            allowed.rsa_hash(best.ok().flatten().flatten(), certified)
        } else {
            let is_allowed = allowed.allows_user_key(&key.algorithm(), certified);
            is_allowed.then_some(None)
        };
        hash.ok_or(Unsigned("is ruled out by PubkeyAcceptedAlgorithms"))
    }
}

/// Why a key gave no signature.
struct Unsigned(&'static str);

impl From<SendError> for Unsigned {
    fn from(_: SendError) -> Self {
        Self("was not offered because the server hung up")
    }
}

/// The agent and the key that it is to sign with. Without them, a key is only offered.
struct AgentSigner<'a>(Option<(&'a mut AgentClient<UnixStream>, &'a AgentIdentity)>);

impl Signer for AgentSigner<'_> {
    type Error = Unsigned;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Unsigned> {
        let (agent, identity) = self.0.as_mut().ok_or(Unsigned("is locked"))?;
        let signed = agent.sign_request(identity, hash, data).await;
        signed.map_err(|_| Unsigned("was withheld by the agent"))
    }
}
