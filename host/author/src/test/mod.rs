//! Running the cases of a project's `tests.yml`. docs/testing-modules.md describes the file.

mod case;
mod checks;
mod compare;
mod fields;
mod files;
mod script;

use std::io;
use std::path::{Path, PathBuf};

use wexec_vars::Loader;

pub use self::case::Case;
pub use self::checks::{Harness, Problem};
use self::fields::{list, refuse};
use crate::{Error, Result};

/// The name of the file of cases, in a project's folder.
pub const CASES_FILE: &str = "tests.yml";

/// Reads a file of cases. It has at least one, and their names differ.
pub fn read_cases(path: &Path) -> Result<Vec<Case>> {
    if !path.exists() {
        let example =
            "- name: does its job\n      args: {}\n      expect: {result: {changed: true}}";
        let reason =
            format!("there is no such file; write one with a case like this:\n    {example}");
        return Err(Error::invalid(path, reason));
    }
    let loader = Loader::default();
    let node = loader.node(path)?;
    if let Some(warning) = loader.take_warnings().first() {
        let warning = warning.replace("the last value is used", "remove one");
        return Err(Error::DuplicateKey(warning));
    }
    if node.as_list().is_none_or(<[_]>::is_empty) {
        let problem = "the file must be a list of cases, each starting with `- name:`";
        return Err(refuse(&node, problem));
    }
    let mut names = std::collections::HashSet::new();
    list(&node, |item| {
        let case = Case::read(item)?;
        if !names.insert(case.name().to_owned()) {
            let problem = "an earlier case has this name; choose another";
            return Err(refuse(item, problem));
        }
        Ok(case)
    })
}

/// The reason why a case could not be run to its end.
#[derive(Debug, thiserror::Error)]
enum Aborted {
    #[error("cannot make a temporary folder: {0}")]
    TempFolder(#[source] io::Error),
    #[error("cannot make {}: {}", .0.display(), .1)]
    MakeFile(PathBuf, #[source] io::Error),
    #[error("cannot read the case's files: {0}")]
    ReadFiles(#[source] io::Error),
    /// The module did what the script has no answer to. The text says what to add.
    #[error("{0}")]
    Unscripted(String),
}
