//! Finding the file that an include or an import names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::yaml::Span;

use super::Parser;
use crate::model::{Error, Scope, TaskError};

impl Parser<'_> {
    /// Finds a file of tasks. An include gives the folder of its role to search `first`; an import
    /// does not.
    pub fn find_tasks(
        &self,
        scope: &Scope,
        name: &str,
        first: Option<&str>,
        place: Option<&Span>,
    ) -> Result<PathBuf, Error> {
        let missing = || {
            let error = TaskError::new(format!("there is no file of tasks named '{name}'"));
            Error::Missing(error.at(place))
        };
        // In a role, an include looks beside its own file only after all of these.
        let first = (scope.role.as_ref().zip(first)).map(|(role, first)| {
            let (role, playbook) = (&*role.path, &*self.folder);
            let folders = [role.join(first), role.join("tasks"), role.into()];
            folders
                .into_iter()
                .chain([playbook.join(first), playbook.into()])
        });
        let mut first = first.into_iter().flatten().map(|folder| folder.join(name));
        (first.find(|path| path.is_file()))
            .or_else(|| self.find_beside(scope, name, "tasks"))
            .ok_or_else(missing)
    }

    /// Looks beside the files that led here, innermost first, and in `kind` of the role and the
    /// playbook.
    pub(super) fn find_beside(&self, scope: &Scope, name: &str, kind: &str) -> Option<PathBuf> {
        let parent = |file: &Arc<Path>| Some(file.parent()?.to_owned());
        let beside = |files: &[Arc<Path>]| Vec::from_iter(files.iter().rev().filter_map(parent));
        let (playbook, of_playbook) = (self.folder.to_path_buf(), self.folder.join(kind));
        let folders = match &scope.role {
            None => [beside(&scope.files), vec![playbook, of_playbook]].concat(),
            Some(role) => {
                let (outer, own) = scope
                    .files
                    .split_at(role.outer_files.min(scope.files.len()));
                let (entry, inner) = own.split_at(own.len().min(1));
                // The files are kept with their links resolved, and a role is often behind one.
                let real = (role.path.canonicalize()).unwrap_or_else(|_| role.path.to_path_buf());
                // The file by which the role is entered counts as being at the top of its folder.
                let top =
                    (entry.iter()).filter_map(|file| file.strip_prefix(&real).ok()?.iter().next());
                let mut outer = beside(outer);
                outer.retain(|folder| *folder != playbook);
                [
                    beside(inner),
                    top.map(|top| role.path.join(top)).collect(),
                    vec![role.path.join(kind), role.path.to_path_buf()],
                    outer,
                    vec![of_playbook, playbook],
                    beside(entry),
                ]
                .concat()
            }
        };
        let mut candidates = folders.into_iter().map(|folder| folder.join(name));
        candidates.find(|path| path.is_file())
    }
}
