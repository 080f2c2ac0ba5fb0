//! What `docker login` has stored. No error repeats what a file or a helper says.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::RegistryError;
use crate::support::open_regular;

const MAX_BYTES: u64 = 4 << 20;
/// How long a helper may take, which is long enough to unlock a keyring.
const HELPER_TIMEOUT: Duration = Duration::from_secs(60);

pub enum Credentials {
    Password {
        user: String,
        password: String,
    },
    /// An identity token, which is traded for an access token.
    Refresh(String),
    Access(String),
}

/// Returns the credentials that Docker files under the key `server`.
pub fn stored_for(server: &str) -> Result<Option<Credentials>, RegistryError> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty());
    let folder =
        (folder.map(PathBuf::from)).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")) else {
        return Ok(None);
    };
    let text = match open_regular(&path).and_then(|file| io::read_to_string(file.take(MAX_BYTES))) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(RegistryError::ConfigUnreadable(path, error.into())),
        Ok(text) => text,
    };
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(None);
    }
    let config: Value = serde_json::from_str(text)
        .map_err(|error| RegistryError::ConfigSyntax(path.clone(), error.line()))?;
    let helper = entry(&config["credHelpers"], server).unwrap_or(&config["credsStore"]);
    if let Some(helper) = text_of(helper)
        && let Some(credentials) = from_helper(&helper, server)?
    {
        return Ok(Some(credentials));
    }
    let Some(entry) = entry(&config["auths"], server) else {
        return Ok(None);
    };
    from_entry(entry, &path)
}

fn text_of(value: &Value) -> Option<String> {
    (value.as_str().filter(|text| !text.is_empty())).map(str::to_owned)
}

/// Finds a server's entry, whose key may be a URL.
fn entry<'a>(by_server: &'a Value, server: &str) -> Option<&'a Value> {
    let host = |key: &str| {
        let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
        rest.split('/').next().map(str::to_ascii_lowercase)
    };
    by_server.get(server).or_else(|| {
        let mut entries = by_server.as_object()?.iter();
        entries.find_map(|(key, entry)| (host(key) == host(server)).then_some(entry))
    })
}

fn from_entry(entry: &Value, path: &Path) -> Result<Option<Credentials>, RegistryError> {
    let token = (text_of(&entry["registrytoken"]).map(Credentials::Access))
        .or_else(|| text_of(&entry["identitytoken"]).map(Credentials::Refresh));
    if token.is_some() {
        return Ok(token);
    }
    let malformed = || RegistryError::ConfigAuth(path.to_owned());
    let pair = match text_of(&entry["auth"]) {
        Some(encoded) => Some(decode(&encoded).ok_or_else(malformed)?),
        None => text_of(&entry["username"]).zip(text_of(&entry["password"])),
    };
    Ok(pair.map(|(user, password)| Credentials::Password { user, password }))
}

fn decode(encoded: &str) -> Option<(String, String)> {
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (user, password) = text.split_once(':')?;
    Some((user.to_owned(), password.to_owned()))
}

fn from_helper(helper: &str, server: &str) -> Result<Option<Credentials>, RegistryError> {
    let program = format!("docker-credential-{helper}");
    let failed = |why| RegistryError::Helper(program.clone(), why);
    if helper.contains('/') {
        return Err(failed("must be a program on the PATH"));
    }
    let (succeeded, answer) = ask(&program, server)
        .map_err(|error| RegistryError::HelperNotRun(program.clone(), error.into()))?;
    if !succeeded {
        // Docker's protocol for helpers has no other way to say this.
        return if answer.contains("credentials not found") {
            Ok(None)
        } else {
            Err(failed("failed; run it with `get` to see why"))
        };
    }
    let answer: Value = serde_json::from_str(&answer).map_err(|_| failed("gave no JSON"))?;
    let user = text_of(&answer["Username"]).unwrap_or_default();
    Ok(text_of(&answer["Secret"]).map(|secret| match &*user {
        "<token>" => Credentials::Refresh(secret),
        _ => Credentials::Password {
            user,
            password: secret,
        },
    }))
}

/// Runs a helper, and returns whether it succeeded and what it printed.
fn ask(program: &str, server: &str) -> io::Result<(bool, String)> {
    let mut command = Command::new(program);
    command.arg("get").stderr(Stdio::null());
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn()?;
    let (mut input, output) =
        (child.stdin.take().zip(child.stdout.take())).expect("both are piped");
    // A helper may answer without reading.
    let _ = input.write_all(server.as_bytes());
    drop(input);
    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || sender.send(io::read_to_string(output.take(MAX_BYTES))));
    let deadline = Instant::now() + HELPER_TIMEOUT;
    if let Ok(answer) = answer.recv_timeout(HELPER_TIMEOUT) {
        while Instant::now() < deadline {
            if let Some(status) = child.try_wait()? {
                return Ok((status.success(), answer?));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    child.kill().and_then(|()| child.wait())?;
    Err(io::Error::other("it did not answer in a minute"))
}
