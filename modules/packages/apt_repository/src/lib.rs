mod ppa;

use std::time::Duration;

use apt_system::Retries;
use file_attributes::{Mode, parse_mode};
use pgp_keys::Keyrings;
use presence::State;
use wexec_sdk::files::{self, Replace};
use wexec_sdk::{Outcome, Result, Value, bail, task};

use ppa::Ppa;

const MAIN_LIST: &str = "/etc/apt/sources.list";
const LISTS: &str = "/etc/apt/sources.list.d";
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// Add or remove a one-line source of apt's.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The line, such as `deb https://example.test/debian stable main`, or `ppa:OWNER/NAME`.
    repo: String,
    /// Whether the source must be there.
    #[arg(default = "present")]
    state: State,
    /// The file for a new source, without `.list`. By default it is named after the URL.
    filename: Option<String>,
    /// Permissions of a file that is changed. A new one has 0644 by default.
    mode: Option<Value>,
    /// Fetch the package lists after a change. If that fails, the change is undone.
    #[arg(default = true, alias = "update-cache")]
    update_cache: bool,
    #[arg(flatten)]
    retries: Retries,
    /// The Ubuntu release for a PPA, if not the host's own.
    codename: Option<String>,
    /// Check the certificates of the servers that have a PPA's key.
    #[arg(default = true)]
    validate_certs: bool,
    /// Makes no difference: the module needs nothing but apt.
    #[arg(rename = "install_python_apt")]
    _install_python_apt: bool,
}

/// A file's bytes before and after. One that is missing is empty.
struct Edit {
    path: String,
    old: Vec<u8>,
    new: Vec<u8>,
}

#[wexec_sdk::module(
    read = ["/etc/os-release", "/usr/bin/apt-key"],
    write = [
        "/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d",
        "{filename}.list"
    ],
    run = ["apt-get update"],
    net = ["https://api.launchpad.net", "https://keyserver.ubuntu.com"],
    set_env = ["DEBIAN_FRONTEND", "DEBIAN_PRIORITY", "LC_ALL", "LANGUAGE"],
    deadline = 3600,
    example = "- apt_repository:\n    repo: deb https://packages.example.test/debian stable main\n    filename: example"
)]
fn apt_repository(args: Args) -> Result<Outcome> {
    let repo = args.repo.trim();
    let ppa = repo
        .strip_prefix("ppa:")
        .map(|path| Ppa::new(path, args.codename.as_deref()));
    let ppa = ppa.transpose()?;
    let line = ppa.as_ref().map_or_else(|| repo.to_owned(), Ppa::source);
    let is_one_line = !line.contains('\n');
    let (Some((source, _)), true) = (source_in(line.as_bytes()), is_one_line) else {
        bail!("`repo` must be one line such as `deb URL SUITE COMPONENT`, or ppa:OWNER/NAME");
    };
    let mode = args.mode.as_ref().map(parse_mode).transpose()?;
    let stem = ppa
        .as_ref()
        .map_or_else(|| stem_for(&source), Ppa::file_stem);
    let home = match args.filename.as_ref().unwrap_or(&stem) {
        path if path.starts_with('/') => format!("{path}.list"),
        name => format!("{LISTS}/{name}.list"),
    };
    let edits = plan(&source, &home, &args.state)?;

    if !edits.is_empty() {
        let is_real = !task::check_mode();
        let new_key = match ppa {
            Some(ppa) if is_real && args.state == State::Present => {
                ppa.trust(args.validate_certs)?
            }
            _ => None,
        };
        let mut undo = Vec::new();
        for edit in &edits {
            let old_mode = files::stat(&edit.path)?.map(|found| found.mode);
            let kept = old_mode.unwrap_or(0o644);
            let apply = |mode: &Mode| mode.apply(kept, false, files::umask());
            save(&edit.path, &edit.new, mode.as_ref().map_or(kept, apply))?;
            undo.push((edit, kept));
        }
        if is_real
            && args.update_cache
            && let Err(error) = args.retries.update_lists(LOCK_PATIENCE)
        {
            for (edit, mode) in undo {
                save(&edit.path, &edit.old, mode)?;
            }
            if let Some(fingerprint) = new_key {
                Keyrings::read(None)?.remove(&fingerprint)?;
            }
            return Err(error);
        }
    }
    let paths = |is_meant: fn(&&Edit) -> bool| -> Vec<_> {
        edits
            .iter()
            .filter(is_meant)
            .map(|edit| edit.path.clone())
            .collect()
    };
    Ok(Outcome::new(!edits.is_empty())
        .with("sources_added", paths(|edit| edit.old.is_empty()))
        .with("sources_removed", paths(|edit| edit.new.is_empty()))
        .with(
            "state",
            if args.state == State::Present {
                "present"
            } else {
                "absent"
            },
        )
        .with("repo", args.repo.as_str()))
}

fn plan(source: &str, home: &str, state: &State) -> Result<Vec<Edit>> {
    let mut paths = vec![MAIN_LIST.to_owned()];
    if files::exists(LISTS)? {
        let entries = files::read_dir(LISTS)?.into_iter();
        let all = entries.map(|entry| format!("{LISTS}/{}", entry.name.display()));
        paths.extend(all.filter(|path| path.ends_with(".list")));
    }
    paths.retain(|path| path != home);
    paths.push(home.to_owned());

    let is_enabled = |line: &[u8]| {
        source_in(line)
            .filter(|(found, _)| found == source)
            .map(|(_, is_enabled)| is_enabled)
    };
    let mut edits = Vec::new();
    for path in paths {
        let old = if files::exists(&path)? {
            files::read(&path)?
        } else {
            Vec::new()
        };
        let others = lines(&old).filter(|line| is_enabled(line) != Some(true));
        let new = others.flatten().copied().collect();
        edits.push(Edit { path, old, new });
    }
    if *state == State::Present {
        if edits.iter().any(|edit| edit.old != edit.new) {
            return Ok(Vec::new());
        }
        let disabled = edits.iter().enumerate().find_map(|(index, edit)| {
            let before = lines(&edit.old).take_while(|line| is_enabled(line).is_none());
            let start: usize = before.map(<[u8]>::len).sum();
            (start < edit.old.len()).then_some((index, start))
        });
        if let Some((index, start)) = disabled {
            let text = &mut edits[index].new;
            let marks = text[start..]
                .iter()
                .take_while(|byte| **byte != b'd')
                .count();
            text.drain(start..start + marks);
        } else if let Some(Edit { new, .. }) = edits.last_mut() {
            new.extend(new.last().filter(|last| **last != b'\n').map(|_| b'\n'));
            new.extend(source.bytes().chain(*b"\n"));
        }
    }
    edits.retain(|edit| edit.old != edit.new);
    Ok(edits)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// A line's source with single spaces and no comment, and whether it is not commented out.
fn source_in(line: &[u8]) -> Option<(String, bool)> {
    let line = String::from_utf8_lossy(line);
    let line = line.trim_start_matches('\u{feff}').trim();
    let text = line.strip_prefix('#').unwrap_or(line).split('#').next()?;
    let words: Vec<_> = text.split_whitespace().collect();
    matches!(words[..], ["deb" | "deb-src", _, _, ..])
        .then(|| (words.join(" "), !line.starts_with('#')))
}

/// The URL's host and path, without any password.
fn stem_for(source: &str) -> String {
    let rest = source.split_once(' ').map_or(source, |(_, rest)| rest);
    let options = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let url = options
        .map_or(rest, |(_, rest)| rest)
        .split_whitespace()
        .next()
        .unwrap_or_default();
    let place = url.split_once("://").map_or(url, |(_, place)| place);
    underscored(place.rsplit('@').next().unwrap_or(place))
}

fn underscored(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

fn save(path: &str, content: &[u8], mode: u32) -> Result<bool> {
    match content {
        [] => files::remove(path),
        _ => Ok(Replace::new(path)
            .parents(true)
            .mode(mode)
            .write(content)?
            .changed()),
    }
}
