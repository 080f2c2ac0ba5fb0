//! Running the cases of a project's `tests.yml`. docs/testing-modules.md describes the file.

mod case;
mod checks;
mod compare;
mod fields;
mod files;
mod script;

use std::path::Path;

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
    let node = (loader.node(path)).map_err(|why| Error::Cases(why.to_string()))?;
    if let Some(doubt) = loader.take_warnings().first() {
        let doubt = doubt.replace("the last value is used", "remove one");
        return Err(Error::Cases(doubt));
    }
    if node.as_list().is_none_or(<[_]>::is_empty) {
        let problem = "the file must be a list of cases, each starting with `- name:`";
        return Err(refuse(&node, problem));
    }
    let mut names = std::collections::HashSet::new();
    list(&node, |item| {
        let case = Case::read(item)?;
        if names.insert(case.name().to_owned()) {
            Ok(case)
        } else {
            Err(refuse(
                item,
                "an earlier case has this name; choose another",
            ))
        }
    })
}
