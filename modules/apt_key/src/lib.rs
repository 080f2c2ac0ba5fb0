use std::path::{Path, PathBuf};

use pgp_keys::{Key, key_id};
use presence::State;
use wexec_sdk::files::{self, Replace, Time};
use wexec_sdk::{Error, Outcome, Result, bail};

const LEGACY_KEYRING: &str = "/etc/apt/trusted.gpg";
const KEYRINGS: &str = "/etc/apt/trusted.gpg.d";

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

struct Keyring {
    path: PathBuf,
    keys: Vec<Key>,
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
    let mut keyrings = args.keyrings()?;
    let digits = id.len().min(16);
    let before = ids(&keyrings, digits);

    let mut changed = false;
    if args.state == State::Absent {
        for keyring in &mut keyrings {
            if keyring.keys.iter().any(|key| key.has_id(&id)) {
                keyring.keys.retain(|key| !key.has_id(&id));
                changed |= keyring.save()?;
            }
        }
    } else {
        if offered.is_empty() && !trusts(&keyrings, &id) {
            offered = args.fetch(&id)?;
        }
        for key in offered {
            if !key.fingerprints.iter().all(|id| trusts(&keyrings, id)) {
                changed |= add(&mut keyrings, key, args.keyring.as_deref())?;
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

/// A key that has expired does not count, so that its renewal is fetched.
fn valid_keys(keyrings: &[Keyring]) -> impl Iterator<Item = &Key> {
    let now = Time::now().seconds;
    let keys = keyrings.iter().flat_map(|keyring| &keyring.keys);
    keys.filter(move |key| key.expires.is_none_or(|end| end > now))
}

fn trusts(keyrings: &[Keyring], id: &str) -> bool {
    valid_keys(keyrings).any(|key| key.has_id(id))
}

fn ids(keyrings: &[Keyring], digits: usize) -> Vec<String> {
    let all = valid_keys(keyrings).flat_map(|key| &key.fingerprints);
    all.map(|id| tail(key_id(id), digits).to_owned()).collect()
}

/// Puts the key in place of an older copy, or else into the chosen keyring or the default one.
fn add(keyrings: &mut Vec<Keyring>, key: Key, chosen: Option<&Path>) -> Result<bool> {
    let fingerprint = &key.fingerprints[0];
    for keyring in keyrings.iter_mut() {
        if let Some(old) = keyring.keys.iter_mut().find(|old| old.has_id(fingerprint)) {
            return Ok(std::mem::replace(old, key.clone()) != key && keyring.save()?);
        }
    }
    let path = match chosen {
        Some(path) => path.to_owned(),
        // The apt that dropped apt-key also stopped reading its keyring.
        None if files::lstat("/usr/bin/apt-key")?.is_some() => LEGACY_KEYRING.into(),
        None => Path::new(KEYRINGS).join(format!("{fingerprint}.gpg")),
    };
    let known = keyrings.iter().position(|keyring| keyring.path == path);
    let index = known.unwrap_or(keyrings.len());
    if known.is_none() {
        keyrings.push(Keyring::read(path)?);
    }
    keyrings[index].keys.push(key);
    keyrings[index].save()
}

impl Args {
    /// At least one key, among which is `id`.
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

    fn keyrings(&self) -> Result<Vec<Keyring>> {
        if let Some(path) = &self.keyring {
            return Ok(vec![Keyring::read(path.clone())?]);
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
                .inspect_err(|why| wexec_sdk::task::warn(why.to_string()))
                .ok()
        };
        Ok(paths.into_iter().filter_map(read).collect())
    }
}

impl Keyring {
    fn read(path: PathBuf) -> Result<Keyring> {
        let keys = match files::exists(&path)? {
            true => pgp_keys::parse(&files::read(&path)?),
            false => Ok(Vec::new()),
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
        let content = match self.path.extension().is_some_and(|end| end == "asc") {
            true => pgp_keys::armored(&self.keys),
            false => pgp_keys::binary(&self.keys),
        };
        let mut replace = Replace::new(&self.path).parents(true);
        // apt reads keys as a user without privileges.
        if !files::exists(&self.path)? {
            replace = replace.mode(0o644);
        }
        Ok(replace.write(content)?.changed())
    }
}
