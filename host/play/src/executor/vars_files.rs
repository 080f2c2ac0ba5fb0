//! A play's `vars_files`, which are read again for each task.

use std::path::PathBuf;
use std::sync::Arc;

use wexec_inventory::HostId;
use wexec_vars::Map;

use super::batch::Batch;
use crate::model::{Result, Task};
use crate::variables::TaskVars;

/// The files that were found when the task at hand began.
#[derive(Clone, Default)]
pub struct VarsFiles {
    pub paths: Arc<[PathBuf]>,
    pub variables: Arc<[Arc<Map>]>,
}

impl Batch<'_> {
    /// Reads the files for the next task of this host, and of those that walk with it.
    pub(super) fn read_vars_files(&self, host: HostId) {
        // Calls that have been sent ahead may have changed the files before their tasks have come.
        if self.play.vars_files.is_empty()
            || self.has_files_by_host
            || self.executor.has_sent_ahead(host)
        {
            return;
        }
        // All were there when the play began. One that a task has removed since gives no variables.
        let find = |names| self.variables.find_vars_file(names, &self.play.folder).ok();
        let read = |path: PathBuf| {
            let variables = self.variables.read_vars_file(&path)?;
            Ok((path, variables))
        };
        let paths = self.play.vars_files.iter().filter_map(find);
        let files: Result<(Vec<_>, Vec<_>)> = paths.map(read).collect();
        let files = files.map(|(paths, variables)| VarsFiles {
            paths: paths.into(),
            variables: variables.into(),
        });
        (self.vars_files.borrow_mut()).insert(self.options.is_free.then_some(host), files);
    }

    pub(super) fn vars_files_of(&self, host: HostId) -> Result<VarsFiles> {
        let all = self.vars_files.borrow();
        let files = all.get(&self.options.is_free.then_some(host));
        files.cloned().unwrap_or_else(|| Ok(VarsFiles::default()))
    }

    /// Returns a task's variables on a host, without reading `vars_files` again.
    pub fn bare_variables(&self, task: &Task, host: HostId) -> TaskVars {
        self.variables.clone().for_host(host).in_scope(&task.scope)
    }

    /// Returns a host's variables with its `vars_files`, but without those of a task.
    pub fn variables_of(&self, host: HostId) -> Result<TaskVars> {
        let mut variables = self.variables.clone().for_host(host);
        if self.play.vars_files.is_empty() {
            return Ok(variables);
        }
        if !self.has_files_by_host {
            variables.files = self.vars_files_of(host)?.variables;
            return Ok(variables);
        }
        variables.files = Default::default();
        for names in &self.play.vars_files {
            // A name may use facts that are not gathered yet.
            let is_pending =
                || (variables.render_value(&names.value)).is_err_and(|it| it.is_undefined());
            match variables.vars_file(names, &self.play.folder) {
                Err(_) if is_pending() => {}
                file => variables.files = variables.files.iter().cloned().chain([file?]).collect(),
            }
        }
        Ok(variables)
    }
}
