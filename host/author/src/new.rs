//! Starting a project from a template.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::project::replace;
use crate::{Error, Language, Project, Result, python, rust};

const PLACEHOLDER: &str = "MODULE_NAME";
const MAX_NAME_LENGTH: usize = 100;
/// The names with which a project would hide a library that it needs.
const LIBRARIES: [&str; 8] = [
    "alloc",
    "core",
    "proc_macro",
    "std",
    "test",
    "wexec",
    "wexec_sdk",
    "wexec_sdk_macros",
];

/// Makes the folder `name` in `parent`, with a module that builds and passes its tests. It changes
/// nothing that is there already.
pub fn new(parent: impl AsRef<Path>, name: &str, language: Language) -> Result<Project> {
    if let Some(reason) = name_problem(name) {
        let name = name.to_owned();
        return Err(Error::Name { name, reason });
    }
    let template = match language {
        Language::Rust => rust::TEMPLATE,
        Language::Python => python::TEMPLATE,
    };
    let named = |text: &str| text.replace(PLACEHOLDER, name);
    let dir = parent.as_ref().join(name);
    let files = (template.iter()).map(|(path, text)| (named(path), named(text)));
    create(&dir, files)?;
    let project = Project::open(dir)?;
    if language == Language::Rust {
        rust::provide_sdk(&project)?;
    }
    Ok(project)
}

/// Makes a new folder with all of these files, or leaves none.
pub(crate) fn create(dir: &Path, mut files: impl Iterator<Item = (String, String)>) -> Result<()> {
    fs::create_dir(dir).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => Error::Exists(dir.to_owned()),
        _ => Error::io(dir)(cause),
    })?;
    files
        .try_for_each(|(path, text)| replace(&dir.join(path), text.as_bytes()))
        .inspect_err(|_| drop(fs::remove_dir_all(dir)))
}

/// Returns what is wrong with a name, which must suit a manifest, cargo, pip and a registry alike.
fn name_problem(name: &str) -> Option<&'static str> {
    let is_joint = |letter| matches!(letter, '_' | '-');
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
    if name.contains('/') {
        Some("it is a path; go to the folder that is to hold the project, and give only the name")
    } else if !name.starts_with(|c: char| c.is_ascii_lowercase())
        || !name.split(is_joint).all(is_word)
    {
        Some("start with a letter, and use a to z and digits, with `_` or `-` between words")
    } else if name.len() > MAX_NAME_LENGTH {
        Some("use at most 100 characters")
    } else if LIBRARIES.contains(&&*name.replace('-', "_")) {
        Some("a library that modules use has that name; choose another")
    } else {
        None
    }
}
