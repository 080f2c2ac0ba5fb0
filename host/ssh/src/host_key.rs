//! Decides whether a server is the host that was meant.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::UNIX_EPOCH;

use file_cache::{FileCache, Stamps};
use parking_lot::RwLock;
use russh::Preferred;
use russh::keys::{Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use crate::ErrorKind;
use crate::cache::Cache;
use crate::config::{Settings, UnknownKeys};
use crate::deadline::Deadline;
use crate::key_lists;
use crate::known_hosts::{Entry, KnownHosts, Marker};
use crate::pattern;
use crate::prompt::Prompts;

type SharedFile = Arc<RwLock<KnownHosts>>;

/// What the logins of one run know about host keys.
#[derive(Default)]
pub struct Trust {
    files: Cache<PathBuf, SharedFile>,
    revocations: FileCache<PathBuf, SharedFile>,
    /// The person's answers by name and fingerprint, so that a question is put once.
    answers: Cache<(String, String), bool>,
}

/// The check of one host's key.
pub struct Verifier {
    settings: Arc<Settings>,
    trust: Arc<Trust>,
    prompts: Arc<Prompts>,
    files: Vec<SharedFile>,
    entries: Vec<Entry>,
}

impl Verifier {
    pub async fn new(
        settings: Arc<Settings>,
        trust: Arc<Trust>,
        prompts: Arc<Prompts>,
    ) -> Result<Self, ErrorKind> {
        let mut files = Vec::new();
        let user_files = settings.user_known_hosts.iter();
        for path in user_files.chain(&settings.global_known_hosts) {
            let read = async { shared(KnownHosts::read(path)) };
            let file = trust.files.get(path.clone(), read).await;
            file.write().refresh();
            files.push(file);
        }
        if let Some(path) = &settings.revoked_host_keys {
            let read = |stamps: &mut Stamps, _| {
                stamps.add(path);
                key_lists::revoked(path).map(shared)
            };
            files.push(trust.revocations.try_get(path.clone(), read)?);
        }
        let entries = entries_for(&settings, &files, None).await?;
        Ok(Self {
            settings,
            trust,
            prompts,
            files,
            entries,
        })
    }

    pub fn offer(&self) -> Preferred {
        let plain =
            marked(&self.entries, Marker::None).chain(marked(&self.entries, Marker::OtherPort));
        let known: Vec<_> = plain
            .filter_map(|entry| Some(entry.key.as_ref()?.algorithm()))
            .collect();
        let has_authority = marked(&self.entries, Marker::Authority).next().is_some();
        self.settings.algorithms.offer(&known, has_authority)
    }

    pub async fn verify(
        &mut self,
        shown: &PublicKeyOrCertificate,
        deadline: &Deadline,
        warning: &OnceLock<String>,
    ) -> Result<(), ErrorKind> {
        let key = shown.public_key();
        let required = self.settings.required_rsa_size;
        let rsa = key.key_data().rsa();
        if rsa.is_some_and(|rsa| rsa.key_size() < required) {
            return Err(ErrorKind::WeakHostKey(required));
        }
        // A command that takes the key is run again, since its first answer only ranked algorithms.
        if (self.settings.known_hosts_command.as_ref()).is_some_and(|it| it.takes_key()) {
            self.entries = entries_for(&self.settings, &self.files, Some(&key)).await?;
        }
        refuse_revoked(&self.entries, &key)?;
        if let PublicKeyOrCertificate::Certificate(certificate) = shown
            && self.is_certified(certificate)?
        {
            return Ok(());
        }
        match self.is_known(&self.entries, &key) {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(ErrorKind::ChangedHostKey { key, place, .. })
                if self.settings.unknown_keys == UnknownKeys::AcceptEvenChanged =>
            {
                warning.get_or_init(|| format!(
                    "the host's key has changed to {key}, unlike {place}; since keys are not checked the login goes on, but with no password, agent or forwarding"
                ));
                return Ok(());
            }
            Err(changed) => return Err(changed),
        }
        let accepted = match self.settings.unknown_keys {
            UnknownKeys::Accept | UnknownKeys::AcceptEvenChanged => true,
            UnknownKeys::Ask => self.ask(&key, deadline).await,
            UnknownKeys::Refuse => false,
        };
        if accepted {
            return self.record(&key);
        }
        let file = (self.settings.user_known_hosts.first()).map(|it| it.display().to_string());
        Err(ErrorKind::UnknownHostKey {
            key: describe(&key),
            file: file.unwrap_or_else(|| "a UserKnownHostsFile".into()),
        })
    }

    /// Returns whether the key is listed. It fails if the host is known by other keys only.
    fn is_known(&self, entries: &[Entry], key: &PublicKey) -> Result<bool, ErrorKind> {
        let is_listed = |marker| find(entries, marker, key).is_some();
        if is_listed(Marker::None) || is_listed(Marker::OtherPort) {
            return Ok(true);
        }
        match marked(entries, Marker::None).last() {
            None => Ok(false),
            Some(old) => Err(ErrorKind::ChangedHostKey {
                key: describe(key),
                place: old.place.clone(),
                name: self.settings.known_name.clone(),
            }),
        }
    }

    fn is_certified(&self, certificate: &Certificate) -> Result<bool, ErrorKind> {
        let authority = PublicKey::from(certificate.signature_key().clone());
        refuse_revoked(&self.entries, &authority)?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let algorithms = &self.settings.algorithms;
        let fingerprint = authority.fingerprint(HashAlg::Sha256);
        Ok(find(&self.entries, Marker::Authority, &authority).is_some()
            && certificate.cert_type().is_host()
            && certificate.critical_options().is_empty()
            && (certificate.valid_principals().iter())
                .any(|principal| pattern::matches(principal, &self.settings.certified_name))
            && algorithms.allows_authority(&certificate.signature().algorithm())
            && certificate.validate_at(now, [&fingerprint]).is_ok())
    }

    async fn ask(&self, key: &PublicKey, deadline: &Deadline) -> bool {
        let (name, algorithm) = (self.settings.known_name.clone(), key.algorithm());
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        let question = (name.clone(), fingerprint.clone());
        if let Some(answer) = self.trust.answers.peek(&question) {
            return answer;
        }
        let ask = self
            .prompts
            .ask(move |prompter| prompter.accept_host_key(&name, algorithm.as_str(), &fingerprint));
        deadline.paused(self.trust.answers.get(question, ask)).await
    }

    fn record(&self, key: &PublicKey) -> Result<(), ErrorKind> {
        let path = self.settings.user_known_hosts.first();
        if path.is_none_or(|path| path.as_os_str() == "/dev/null") {
            return Ok(());
        }
        let mut file = self.files[0].write();
        // Another login may have recorded a key for this name meanwhile.
        let name = &self.settings.known_name;
        if !self.is_known(&file.lookup(name), key)? {
            // As with OpenSSH, a file that cannot be written does not stop the login.
            let _ = file.add(name, key, self.settings.hash_known_hosts);
        }
        Ok(())
    }
}

fn shared(file: KnownHosts) -> SharedFile {
    Arc::new(RwLock::new(file))
}

/// Returns what the files and the `KnownHostsCommand` list for the host, which may have shown its
/// key.
async fn entries_for(
    settings: &Settings,
    files: &[SharedFile],
    key: Option<&PublicKey>,
) -> Result<Vec<Entry>, ErrorKind> {
    let mut files = files.to_vec();
    if let Some(command) = &settings.known_hosts_command {
        files.push(shared(key_lists::from_command(&command.words(key)?).await?));
    }
    let (name, bare_name) = (&settings.known_name, &settings.certified_name);
    let mut entries = lookup(&files, name);
    if name != bare_name && marked(&entries, Marker::None).next().is_none() {
        let others = lookup(&files, bare_name).into_iter();
        entries.extend(others.map(Entry::for_another_port));
    }
    Ok(entries)
}

fn lookup(files: &[SharedFile], name: &str) -> Vec<Entry> {
    Vec::from_iter(files.iter().flat_map(|file| file.read().lookup(name)))
}

fn marked(entries: &[Entry], marker: Marker) -> impl Iterator<Item = &Entry> {
    entries.iter().filter(move |entry| entry.marker == marker)
}

fn find<'a>(entries: &'a [Entry], marker: Marker, key: &PublicKey) -> Option<&'a Entry> {
    marked(entries, marker)
        .find(|entry| entry.key.as_ref().map(PublicKey::key_data) == Some(key.key_data()))
}

fn refuse_revoked(entries: &[Entry], key: &PublicKey) -> Result<(), ErrorKind> {
    find(entries, Marker::Revoked, key).map_or(Ok(()), |entry| {
        Err(ErrorKind::RevokedHostKey {
            key: describe(key),
            place: entry.place.clone(),
        })
    })
}

fn describe(key: &PublicKey) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}
