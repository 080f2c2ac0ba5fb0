use std::path::PathBuf;

use pgp_keys::{Key, Keyrings, key_id};
use presence::State;
use wexec_sdk::{Error, Outcome, Result, bail, files};

/// Add or remove a key that apt trusts. It needs neither apt-key nor gpg.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["data", "file", "keyserver", "url"],
    one_of = ["id", "data", "file", "url"],
    required_if(name = "keyserver", needs = ["id"])
)]
struct Args {
    /// The key's id or fingerprint. With it, a key that is already trusted is not fetched.
    id: Option<String>,
    /// Whether the key must be trusted.
    #[arg(default = "present")]
    state: State,
    /// The key, armored.
    data: Option<String>,
    /// A file on the target that holds the key.
    file: Option<PathBuf>,
    /// Where to download the key.
    url: Option<String>,
    /// A key server to ask for `id`.
    keyserver: Option<String>,
    /// The one keyring to use. By default a new key goes into `/etc/apt/trusted.gpg`, or, where apt
    /// no longer has apt-key, into a file of its own in `/etc/apt/trusted.gpg.d`.
    keyring: Option<PathBuf>,
    /// Check the server's certificate.
    #[arg(default = true)]
    validate_certs: bool,
}

#[wexec_sdk::module(
    read = ["{file}", "/usr/bin/apt-key"],
    write = ["{keyring}", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d"],
    net = ["*"],
    example = "- apt_key:\n    url: https://packages.example.test/key.asc\n    keyring: /etc/apt/keyrings/example.gpg"
)]
fn apt_key(args: Args) -> Result<Outcome> {
    let given = args.id.as_deref().filter(|id| !id.is_empty());
    let given = given.map(plain_id).transpose()?;
    let mut offered = Vec::new();
    let id = match given {
        Some(id) => id,
        None => {
            offered = args.fetch("")?;
            key_id(&offered[0].fingerprints[0]).to_owned()
        }
    };
    let mut keyrings = Keyrings::read(args.keyring.as_deref())?;
    let digits = id.len().min(16);
    let before = ids(&keyrings, digits);

    let mut changed = false;
    if args.state == State::Absent {
        changed = keyrings.remove(&id)?;
    } else {
        if offered.is_empty() && !keyrings.trusts(&id) {
            offered = args.fetch(&id)?;
        }
        for key in offered {
            if !key.fingerprints.iter().all(|id| keyrings.trusts(id)) {
                let stem = key.fingerprints[0].clone();
                changed |= keyrings.add(key, &stem)?;
            }
        }
    }
    let mut outcome = Outcome::new(changed).with("before", before);
    if changed {
        outcome = outcome.with("after", ids(&keyrings, digits));
    }
    Ok(outcome
        .with("short_id", tail(key_id(&id), 8))
        .with("fp", key_id(&id))
        .with("key_id", &*id)
        .with("id", args.id.unwrap_or(id)))
}

fn plain_id(text: &str) -> Result<String> {
    let id = text.to_ascii_uppercase().replace(' ', "");
    let id = id.strip_prefix("0X").unwrap_or(&id);
    if !matches!(id.len(), 8 | 16..=40 | 64) || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        bail!("`id` must be 8, 16 to 40, or 64 hexadecimal digits, not `{text}`");
    }
    Ok(id.to_owned())
}

fn tail(id: &str, digits: usize) -> &str {
    &id[id.len().saturating_sub(digits)..]
}

fn ids(keyrings: &Keyrings, digits: usize) -> Vec<String> {
    let all = keyrings.valid_keys().flat_map(|key| &key.fingerprints);
    all.map(|id| tail(key_id(id), digits).to_owned()).collect()
}

impl Args {
    /// Fetches one or more keys, among which is `id`.
    fn fetch(&self, id: &str) -> Result<Vec<Key>> {
        let bytes = match (&self.data, &self.file, &self.url, &self.keyserver) {
            (Some(data), ..) => data.clone().into_bytes(),
            (_, Some(file), ..) => files::read(file)?,
            (_, _, Some(url), _) => pgp_keys::download(url, self.validate_certs)?,
            (.., Some(server)) if !id.is_empty() => {
                return pgp_keys::receive(server, id, self.validate_certs);
            }
            _ => bail!(
                "the key is not trusted yet; give `data`, `file`, `url`, or `keyserver` with `id`"
            ),
        };
        let keys = pgp_keys::parse(&bytes)
            .map_err(|why| Error::new(format!("the given key cannot be used: {why}")))?;
        if !keys.iter().any(|key| key.has_id(id)) {
            bail!("what was given does not hold the key {id}");
        }
        Ok(keys)
    }
}
