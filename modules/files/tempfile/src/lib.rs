use std::path::{Path, PathBuf};

use file_attributes::{describe, text};
use wexec_sdk::files::{self, Attributes, Replace};
use wexec_sdk::{Error, Outcome, Result, bail, task};

const LETTERS: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz012345";
const MAX_TRIES: usize = 100;

/// Make a private file or folder with a new name.
#[derive(wexec_sdk::Args)]
struct Args {
    /// What to make.
    #[arg(default = "file")]
    state: State,
    /// The folder to make it in.
    #[arg(default = "/tmp", env = ["TMPDIR", "TEMP", "TMP"])]
    path: PathBuf,
    /// How the name starts.
    #[arg(default = "ansible.")]
    prefix: String,
    /// How the name ends.
    #[arg(default = "")]
    suffix: String,
}

#[derive(wexec_sdk::Args)]
enum State {
    File,
    Directory,
}

#[wexec_sdk::module(
    write = ["{path}"],
    example = "- tempfile:\n    state: directory\n    suffix: .build\n  register: work"
)]
fn tempfile(args: Args) -> Result<Outcome> {
    if task::check_mode() {
        return Ok(Outcome::skipped("check mode makes no temporary file"));
    }
    if args.prefix.contains('/') || args.suffix.contains('/') {
        bail!("`prefix` and `suffix` cannot hold a `/`; give the folder as `path`");
    }
    if !files::stat(&args.path)?.is_some_and(|found| found.is_dir()) {
        bail!("there is no folder {}", args.path.display());
    }
    let folder = if args.path.has_root() {
        args.path
    } else {
        files::canonicalize(&args.path)?
    };
    for _ in 0..MAX_TRIES {
        let path = folder.join([args.prefix.as_str(), &random_letters()?, &args.suffix].concat());
        if files::lstat(&path)?.is_none() && create(&path, &args.state)? {
            return Ok(Outcome::new(true)
                .with("path", text(&path))
                .with_all(describe(&path, false)));
        }
    }
    bail!("no unused name was found in {}", folder.display())
}

fn random_letters() -> Result<String> {
    let mut bytes = [0; 8];
    getrandom::fill(&mut bytes).map_err(|why| Error::new(why.to_string()))?;
    let letter = |byte| char::from(LETTERS[usize::from(byte) % LETTERS.len()]);
    Ok(bytes.into_iter().map(letter).collect())
}

/// False if someone else was quicker.
fn create(path: &Path, state: &State) -> Result<bool> {
    match state {
        State::Directory => {
            let private = Attributes {
                mode: Some(0o700),
                ..Attributes::default()
            };
            files::create_dir_all(path, &private)
        }
        State::File => {
            let file = Replace::new(path).follow(false).mode(0o600);
            Ok(file.edit(|old| Ok(old.is_none().then(Vec::new)))?.changed())
        }
    }
}
