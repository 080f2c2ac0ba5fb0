use pgp_keys::Key;
use presence::State;
use wexec_sdk::process::Command;
use wexec_sdk::{Error, Outcome, Result, bail, files, task};

/// Add a signing key to rpm's database, or remove it.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The URL or the path on the target of the key. To remove a key, its id will do.
    key: String,
    /// Whether rpm must trust it.
    #[arg(default = "present")]
    state: State,
    /// Import only if a key or subkey of the file has one of these fingerprints.
    fingerprint: Vec<String>,
    /// Check the URL's certificate.
    #[arg(default = true)]
    validate_certs: bool,
}

#[wexec_sdk::module(
    read = ["*"],
    net = ["{key}"],
    redirect = ["*"],
    probe = ["rpm --query"],
    run = ["rpm --import", "rpm --erase"],
    example = "- rpm_key:\n    key: https://rpm.example.com/signing-key.asc"
)]
fn rpm_key(args: Args) -> Result<Outcome> {
    let id = plain(&args.key);
    let is_id =
        matches!(id.len(), 8 | 16 | 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut keys = if is_id { Vec::new() } else { fetch(&args)? };
    let is_meant = |known: &Key| {
        if is_id {
            return known.has_id(&id);
        }
        keys.iter().any(|key| known.has_id(&key.fingerprints[0]))
    };
    let mut installed = installed()?;
    installed.retain(|(_, known)| is_meant(known));

    if args.state == State::Absent {
        if !installed.is_empty() && !task::check_mode() {
            let packages = installed.iter().map(|(package, _)| package);
            Command::new("rpm")
                .args(["--erase", "--allmatches"])
                .args(packages)
                .run()?;
        }
        return Ok(Outcome::new(!installed.is_empty()));
    }
    if is_id && installed.is_empty() {
        bail!("to import the key {}, give its URL or path", args.key);
    }
    let found: Vec<_> = keys
        .iter()
        .flat_map(|key| key.fingerprints.clone())
        .collect();
    keys.retain(|key| {
        !installed
            .iter()
            .any(|(_, known)| known.has_id(&key.fingerprints[0]))
    });
    if keys.is_empty() {
        return Ok(Outcome::unchanged());
    }
    let mut pinned: Vec<_> = args.fingerprint.iter().map(|it| plain(it)).collect();
    pinned.retain(|it| !it.is_empty());
    if !pinned.is_empty() && !found.iter().any(|it| pinned.contains(it)) {
        bail!(
            "the key does not have the given fingerprint, but {}",
            found.join(", ")
        );
    }
    if task::check_mode() {
        return Ok(Outcome::new(true));
    }
    import(keys, !installed.is_empty()).map(Outcome::new)
}

/// Returns whether rpm took any. A vendor's file may have keys of a later version than this rpm
/// reads, beside those that it needs.
fn import(mut keys: Vec<Key>, has_others: bool) -> Result<bool> {
    keys.sort_by_key(|key| key.version != 4);
    let mut changed = false;
    for (index, key) in keys.into_iter().enumerate() {
        let (version, fingerprint) = (key.version, key.fingerprints[0].clone());
        // rpm gets the very keys that were checked.
        let copy = files::scratch()?.join(format!("{index}.asc"));
        files::append(&copy, pgp_keys::armored(&[key]))?;
        match Command::new("rpm").arg("--import").arg(copy).run() {
            Ok(_) => changed = true,
            Err(_) if version != 4 && (changed || has_others) => task::warn(format!(
                "this rpm does not take the key {fingerprint}, which is of OpenPGP version {version}"
            )),
            Err(error) => return Err(error.context(format!("importing the key {fingerprint}"))),
        }
    }
    Ok(changed)
}

fn plain(id: &str) -> String {
    id.replace(' ', "")
        .to_uppercase()
        .trim_start_matches("0X")
        .to_owned()
}

fn fetch(args: &Args) -> Result<Vec<Key>> {
    let place = args.key.strip_prefix("file://").unwrap_or(&args.key);
    let bytes = if place.contains("://") {
        pgp_keys::download(place, args.validate_certs)?
    } else {
        files::read(place)?
    };
    if bytes.is_empty() {
        bail!("`key` leads to an empty file");
    }
    pgp_keys::parse(&bytes).map_err(|why| Error::new(format!("`key` leads to no key: {why}")))
}

/// Returns each key that rpm has, with the name of the package that holds it.
fn installed() -> Result<Vec<(String, Key)>> {
    const FORMAT: &str = "|%{NAME}-%{VERSION}-%{RELEASE}\n%{DESCRIPTION}\n";
    let output = Command::new("rpm")
        .args(["--query", "--all", "--queryformat", FORMAT, "gpg-pubkey"])
        .run()?;
    let key = |entry: &str| {
        let (package, armor) = entry.split_once('\n')?;
        let key = pgp_keys::parse(armor.as_bytes()).ok()?.into_iter().next()?;
        Some((package.to_owned(), key))
    };
    Ok(output.stdout_text().split('|').filter_map(key).collect())
}
