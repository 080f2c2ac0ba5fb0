mod key;
mod key_file;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use presence::State;
use text_file::{lines, require_one_line, splice};
use wexec_sdk::http::Request;
use wexec_sdk::{Error, Outcome, Result, bail, files, system, task};

use key::Key;
use key_file::KeyFile;

/// Keep SSH public keys in a user's authorized_keys, or remove them.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Whose keys.
    user: String,
    /// The keys, one on each line; or an `https://`, `http://` or `file://` URL that has them.
    key: String,
    /// Whether they must be there.
    #[arg(default = "present")]
    state: State,
    /// Remove all else from the file.
    exclusive: bool,
    /// sshd's options for each key, such as `no-pty,from="192.0.2.1"`.
    key_options: Option<String>,
    /// A comment in place of each key's own.
    comment: Option<String>,
    /// The file, if not `.ssh/authorized_keys` in the user's home.
    path: Option<PathBuf>,
    /// When writing, make the file's folder exist and be private to the user.
    #[arg(default = true)]
    manage_dir: bool,
    /// Write through links, even the user's. Otherwise a link in the file's place is replaced.
    follow: bool,
    /// Check the certificate of an `https://` URL.
    #[arg(default = true)]
    validate_certs: bool,
}

// `manage_dir` needs the folder above `path`. The narrow grants hold their folders open.
#[wexec_sdk::module(
    write = ["~{user}/.ssh", "~{user}/.ssh/authorized_keys", "{path}", "*"],
    net = ["{key}"],
    example = "- authorized_key:\n    user: deploy\n    key: \"{{ lookup('file', 'deploy.pub') }}\""
)]
fn authorized_key(args: Args) -> Result<Outcome> {
    let text = args.key_text()?;
    let keys = args.keys(&text)?;
    let is_present = args.state == State::Present;
    let Some(user) = system::user_by_name(&args.user)? else {
        if !task::check_mode() {
            bail!("Failed to lookup user {}: there is no such user", args.user);
        }
        let warning = format!(
            "the user {} must exist by this point in a real run",
            args.user
        );
        return Ok(Outcome::new(is_present).warn(warning));
    };
    let given = args
        .path
        .clone()
        .filter(|path| !path.as_os_str().is_empty());
    let path = given.unwrap_or_else(|| user.home.join(".ssh/authorized_keys"));
    let file = KeyFile {
        path: &path,
        user: &user,
        follow: args.follow,
        manage_dir: args.manage_dir,
    };
    let changed = file.edit(|old| Some(args.apply(&keys, old)).filter(|new| new != old))?;
    // Ansible describes a `path` that exists, which makes its `state` that of the file.
    let described = (args.path.as_deref()).map(|path| text_file::describe(path, false));
    Ok(Outcome::new(changed)
        .with("keyfile", path.to_string_lossy())
        .with(
            "path",
            args.path.map(|path| path.to_string_lossy().into_owned()),
        )
        .with("state", if is_present { "present" } else { "absent" })
        .with("user", args.user)
        .with("key", args.key)
        .with("key_options", args.key_options)
        .with("comment", args.comment)
        .with("exclusive", args.exclusive)
        .with("manage_dir", args.manage_dir)
        .with("follow", args.follow)
        .with("validate_certs", args.validate_certs)
        .with_all(described.unwrap_or_default()))
}

impl Args {
    fn key_text(&self) -> Result<String> {
        match self.key.split_once("://") {
            Some(("file", path)) => files::read_to_string(path),
            Some(("http" | "https", _)) => {
                let response = Request::get(&self.key).verify(self.validate_certs).send()?;
                if response.status != 200 {
                    bail!("the URL in `key` answered with status {}", response.status);
                }
                Ok(String::from_utf8(response.body)?)
            }
            _ => Ok(self.key.clone()),
        }
    }

    fn keys(&self, text: &str) -> Result<Vec<Key>> {
        let options = self.key_options.as_deref().map(str::trim);
        let comment = self.comment.as_deref().map(str::trim);
        require_one_line("key_options", options.unwrap_or_default())?;
        require_one_line("comment", comment.unwrap_or_default())?;
        let mut keys = Vec::new();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            if line.trim().is_empty() || line.trim().starts_with('#') {
                continue;
            }
            // The line is not quoted: it may be a private key, given by mistake.
            let invalid = || {
                Error::new(format!(
                    "invalid key specified: line {} of `key` is no SSH public key",
                    index + 1
                ))
            };
            let mut key = Key::parse(line).ok_or_else(invalid)?;
            key.options = options.map_or(key.options, key::parse_options);
            key.comment = comment.map_or(key.comment, str::to_owned);
            if !Key::parse(&key.line()).is_some_and(|read| read.says_same(&key)) {
                bail!(
                    "`key_options` must be options between commas, with spaces only inside double quotes"
                );
            }
            keys.push(key);
        }
        Ok(keys)
    }

    /// A key whose options or comment differ moves to the end. Other lines stay byte for byte.
    fn apply(&self, keys: &[Key], old: &[u8]) -> Vec<u8> {
        let is_present = self.state == State::Present;
        let wanted: BTreeMap<_, _> = keys.iter().map(|key| (&key.blob, key)).collect();
        let mut there = BTreeSet::new();
        let mut kept = old[..text_file::start(old)].to_vec();
        for line in lines(old) {
            let found = Key::parse(&String::from_utf8_lossy(line.bytes));
            let stays = match found.and_then(|found| Some((*wanted.get(&found.blob)?, found))) {
                Some((key, found)) if is_present && key.says_same(&found) => {
                    there.insert(&key.blob);
                    true
                }
                Some(_) => false,
                None => !(self.exclusive && is_present) || line.content().is_empty(),
            };
            if stays {
                kept.extend(line.bytes);
            }
        }
        let missing = keys
            .iter()
            .filter(|key| is_present && there.insert(&key.blob));
        let added: String = missing.map(|key| wanted[&key.blob].line()).collect();
        if added.is_empty() {
            return kept;
        }
        splice(&kept, kept.len()..kept.len(), added.as_bytes())
    }
}
