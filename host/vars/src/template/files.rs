//! Finding the controller's files, and what a template file knows of itself.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Error, Result};
use crate::{Map, Value};

/// A variable that names the folder, such as `vars`, in which `first_found` looks first.
pub const FILE_KIND: &str = "wexec_file_kind";

/// Looks in `kind` (such as `files`) below each folder, and then in the folder itself.
pub fn find_file(
    folders: &[PathBuf],
    kind: &str,
    name: &str,
) -> std::result::Result<PathBuf, String> {
    let (mut candidates, name) = (file_candidates(folders, kind, name), at_home(name));
    match candidates.iter().position(|path| path.exists()) {
        Some(index) if !name.as_os_str().is_empty() => Ok(candidates.swap_remove(index)),
        _ if name.is_absolute() => Err(format!(
            "there is no file {} on the controller",
            name.display()
        )),
        _ => {
            let tried: Vec<_> = candidates
                .iter()
                .map(|path| path.display().to_string())
                .collect();
            Err(format!(
                "there is no file '{}' on the controller; tried {}",
                name.display(),
                tried.join(", ")
            ))
        }
    }
}

/// Where [`find_file`] looks, in order.
pub fn file_candidates(folders: &[PathBuf], kind: &str, name: &str) -> Vec<PathBuf> {
    let name = at_home(name);
    let places = |folder: &PathBuf| [folder.join(kind).join(&name), folder.join(&name)];
    let mut candidates = Vec::from_iter(folders.iter().flat_map(places));
    candidates.dedup();
    candidates
}

pub(super) fn at_home(name: &str) -> PathBuf {
    let below = name.strip_prefix("~/").zip(std::env::home_dir());
    below.map_or_else(|| name.into(), |(below, home)| home.join(below))
}

/// What a template file knows of itself.
pub fn template_variables(written: &str, path: &Path) -> Result<Map> {
    let full = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let known = [
        ("template_path", written.to_owned()),
        ("template_fullpath", full.to_string_lossy().into_owned()),
        ("template_host", host),
    ];
    let mut all = dates_and_owner(path)?;
    all.extend(known.map(|(name, value)| (name.into(), value.into())));
    all.insert("template_destpath".into(), Value::Null);
    Ok(all)
}

/// Few templates use these, so each is a template itself, and costs nothing until it is read.
fn dates_and_owner(path: &Path) -> Result<Map> {
    let file = path
        .metadata()
        .map_err(|error| Error::new(error.to_string()))?;
    let (uid, changed) = (file.uid(), file.mtime());
    let expressions = [
        ("template_run_date", "now()".to_owned()),
        (
            "template_mtime",
            format!("'%Y-%m-%d %H:%M:%S' | strftime({changed}) | to_datetime"),
        ),
        (
            "template_uid",
            format!("lookup('pipe', 'id -nu {uid} 2>/dev/null || echo {uid}')"),
        ),
    ];
    let lazy = |(name, code): (&str, String)| {
        (name.into(), Value::user_text(&format!("{{{{ {code} }}}}")))
    };
    Ok(expressions.into_iter().map(lazy).collect())
}
