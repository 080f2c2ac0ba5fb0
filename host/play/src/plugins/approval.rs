//! Plugins run on the controller with the operator's full power, so none is imported unapproved.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use wexec_client::manifest::Digest;
use wexec_client::{Approver, ModuleError};

use super::Helper;
use crate::model::{Result, TaskError, fail};
use crate::python::PluginCode;

pub struct Approvals {
    approver: Option<Arc<dyn Approver>>,
    /// The folders that have been read.
    code: Mutex<HashMap<PathBuf, Arc<PluginCode>>>,
    answers: Mutex<HashMap<Digest, bool>>,
    /// The kinds and names of the plugins whose folders are all approved, with the version of the
    /// search path.
    ready: Mutex<HashSet<(usize, &'static str, String)>>,
    /// Whether playbooks are only checked. All that needs approval then counts as lacking it.
    is_survey: AtomicBool,
}

impl Approvals {
    pub fn new(approver: Option<Arc<dyn Approver>>) -> Approvals {
        Approvals {
            approver,
            code: Mutex::default(),
            answers: Mutex::default(),
            ready: Mutex::default(),
            is_survey: AtomicBool::new(false),
        }
    }
}

impl Helper {
    /// Makes every plugin that needs approval count as lacking it, so that a scan lists them all.
    pub fn survey(&self) {
        self.approvals.is_survey.store(true, Relaxed);
    }

    /// Returns the file of the plugin that Ansible would find under this name.
    pub fn find(&self, kind: &'static str, name: &str) -> Option<PathBuf> {
        self.index.read_recursive().python.find_plugin(kind, name)
    }

    /// Returns the folders that Ansible imports from to run a plugin, or `None` if there is no such
    /// plugin.
    pub fn folders_for(&self, kind: &'static str, name: &str) -> Option<Vec<PathBuf>> {
        let file = self.find(kind, name)?;
        Some((self.index.read_recursive().python).folders_to_approve(kind, &file))
    }

    /// Returns the files of a folder that is approved as a whole.
    pub fn code(&self, folder: &Path) -> Result<Arc<PluginCode>, ModuleError> {
        let mut known = self.approvals.code.lock();
        if !known.contains_key(folder) {
            known.insert(folder.to_owned(), PluginCode::read(folder)?.into());
        }
        Ok(known[folder].clone())
    }

    /// Returns whether a plugin can run without anybody being asked.
    pub fn is_ready(&self, kind: &'static str, name: &str) -> bool {
        self.settle(kind, name, false).is_ok()
    }

    /// Fails unless a plugin exists and is approved. The operator may be asked.
    pub fn require(&self, kind: &'static str, name: &str) -> Result<()> {
        self.settle(kind, name, true)
    }

    fn settle(&self, kind: &'static str, name: &str, may_ask: bool) -> Result<()> {
        let generation = self.index.read_recursive().python.generation();
        let key = (generation, kind, name.to_owned());
        if self.approvals.ready.lock().contains(&key) {
            return Ok(());
        }
        let Some(folders) = self.folders_for(kind, name) else {
            let why = self.index.read_recursive().python.why_no_plugin(kind, name);
            return Err(TaskError::unsupported(why));
        };
        let what = format!("the {kind} plugin '{name}'");
        self.approve_folders(&what, &folders, may_ask)?;
        self.approvals.ready.lock().insert(key);
        Ok(())
    }

    /// Fails unless these folders are approved, and Ansible is there to run `what`.
    pub fn approve_folders(&self, what: &str, folders: &[PathBuf], may_ask: bool) -> Result<()> {
        let mut refused = Vec::new();
        for folder in folders {
            let code = self.code(folder)?;
            if !self.is_approved(&code, may_ask)? {
                refused.push(code);
            }
        }
        if !refused.is_empty() {
            return Err(refusal(what, &refused));
        }
        let index = self.index.read_recursive();
        let found = index.python.installation_for_plugins();
        found
            .map(drop)
            .map_err(|why| TaskError::unsupported(format!("{what} cannot run: {why}")))
    }

    /// Fails unless a file that Python is about to compile has these very bytes in an approved
    /// folder.
    pub(super) fn approve_file(&self, path: &Path, digest: &str) -> Result<()> {
        let folder = self.index.read_recursive().python.folder_to_approve(path);
        if !self.code(&folder)?.holds(digest) {
            // The folder has changed since it was read.
            self.approvals.code.lock().remove(&folder);
        }
        let shown = path.display().to_string();
        self.approve_folders(&shown, std::slice::from_ref(&folder), true)?;
        if !self.code(&folder)?.holds(digest) {
            fail!(
                "{shown} is not among the approved files of {}",
                folder.display()
            );
        }
        Ok(())
    }

    fn is_approved(&self, plugins: &PluginCode, may_ask: bool) -> Result<bool, ModuleError> {
        let (approvals, code) = (&self.approvals, &plugins.code);
        let (Some(approver), false) = (&approvals.approver, approvals.is_survey.load(Relaxed))
        else {
            return Ok(false);
        };
        if let Some(answer) = approvals.answers.lock().get(&code.digest) {
            return Ok(*answer);
        }
        let lock = approver.lock()?;
        lock.iter().try_for_each(|lock| lock.check_unsigned(code))?;
        let answer = match lock.is_some_and(|lock| lock.approves_unsandboxed(code)) {
            false if !may_ask => return Ok(false),
            is_listed => is_listed || approver.approve_unsandboxed(code)?,
        };
        approvals.answers.lock().insert(code.digest, answer);
        Ok(answer)
    }
}

fn refusal(what: &str, refused: &[Arc<PluginCode>]) -> TaskError {
    let paths = Vec::from_iter(refused.iter().map(|it| it.code.path.to_string_lossy()));
    let flag = |path| format!(" --plugins {}", shlex::try_quote(path).unwrap_or_default());
    TaskError::unsupported(format!(
        "{what} is not approved. Python plugins run on the controller, with your full power.\n\
         To approve, run: wexec trust{}",
        String::from_iter(paths.iter().map(|path| flag(path)))
    ))
}
