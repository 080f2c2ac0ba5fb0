//! Python runs outside the sandbox, so none runs without approval.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_client::{ModuleError, Unsandboxed};

use super::certain::Visit;
use crate::engine::Engine;
use crate::model::{Action, Error, Playbook, Task};
use crate::python::{Package, PythonModule};
use crate::report::Event;
use crate::resolve::{Approvable, Library};

impl Engine {
    /// The Python that a playbook may run, in its handlers and literal includes too.
    pub fn python_code(&self, playbook: &Playbook) -> Result<Vec<Unsandboxed>, ModuleError> {
        let modules = self.python_modules(std::slice::from_ref(playbook));
        let code = |module| Ok(self.package(module)?.code.clone());
        modules.iter().map(code).collect()
    }

    /// Settles, before any host is touched, the approval of the Python that these playbooks are
    /// sure to reach. Of the rest it warns. Each task insists on its approval in any case.
    pub async fn approve_python(&self, playbooks: &[Playbook]) -> Result<(), Error> {
        if !self.has_met_python.get() {
            return Ok(());
        }
        let mut certain = Vec::<PythonModule>::new();
        self.visit_certain(playbooks, &mut |visit| {
            if let Visit::Task(reached) = visit {
                certain.extend(python_of(reached.task).filter(|_| reached.is_performed()));
            }
        });
        let (mut refused, mut doubtful) = (Vec::new(), Vec::new());
        for module in self.python_modules(playbooks) {
            if certain.iter().any(|it| it.path() == module.path()) {
                let package = self.package(&module)?;
                refused.extend((!self.is_approved(&package).await?).then_some(package));
                continue;
            }
            match (self.package(&module), self.client.lock()) {
                (Ok(package), Ok(Some(lock))) if !lock.approves_unsandboxed(&package.code) => {
                    doubtful.push(package);
                }
                (Err(error), _) => self.emit(Event::Warning(error.to_string())),
                _ => {}
            }
        }
        if !refused.is_empty() {
            refused.append(&mut doubtful);
            return Err(Error::UnapprovedPython(self.refusal(&refused)));
        }
        if !doubtful.is_empty() {
            self.emit(Event::Warning(self.refusal(&doubtful)));
        }
        Ok(())
    }

    pub(crate) async fn approved(&self, module: &PythonModule) -> Result<Arc<Package>, Error> {
        let package = self.package(module)?;
        if self.is_approved(&package).await? {
            Ok(package)
        } else {
            Err(Error::UnapprovedPython(self.refusal(&[package])))
        }
    }

    /// Made again only if a task has changed its files.
    pub(crate) fn package(&self, module: &PythonModule) -> Result<Arc<Package>, ModuleError> {
        let mut packages = self.packages.borrow_mut();
        let pack = || self.library.borrow().python.pack(module).map(Arc::new);
        if let Some(Ok(known)) = packages.get(module.path())
            && !known.stamps.are_current()
        {
            packages.remove(module.path());
        }
        let known = packages.entry(module.path().to_owned());
        known.or_insert_with(pack).clone()
    }

    async fn is_approved(&self, package: &Package) -> Result<bool, ModuleError> {
        let asking = self.client.approve_unsandboxed(&package.code);
        self.unless_stopped(asking).await.unwrap_or(Ok(false))
    }

    fn python_modules(&self, playbooks: &[Playbook]) -> Vec<PythonModule> {
        let plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
        let tasks = plays.flat_map(|play| self.known_tasks(play));
        let modules = tasks.filter_map(|task| python_of(&task));
        let by_name = modules.map(|it| ((it.name().to_owned(), it.path().to_owned()), it));
        BTreeMap::from_iter(by_name).into_values().collect()
    }

    fn refusal(&self, packages: &[Arc<Package>]) -> String {
        let mut lines = BTreeMap::<String, String>::new();
        let mut text = String::new();
        for Package { code, .. } in packages.iter().map(Arc::as_ref) {
            let (name, path) = (&code.name, code.path.display());
            text += &format!("{name} is not approved ({path}).\n");
            let line = lines.entry(self.search_flags(code)).or_default();
            *line += &format!(" {}", word(name));
        }
        text += "Python modules run outside the sandbox, with the login's full power.";
        for (flags, names) in lines {
            text += &format!("\nTo approve, run: wexec trust{names}{flags}");
        }
        text
    }

    /// What `wexec trust` must be told, to find these very files.
    fn search_flags(&self, code: &Unsandboxed) -> String {
        let settings = &self.state.settings;
        let mut plain = Library::new(None, &[], &settings.config);
        plain.add_working_folder(&code.name);
        let found = plain.approvable(&self.client, &code.name);
        if matches!(found, Ok(Approvable::Python(found)) if found.digest == code.digest) {
            return String::new();
        }
        let is_used = |folder: &Path| code.files.iter().any(|file| file.starts_with(folder));
        let serves = |folder: &&PathBuf| {
            let parts = ["library", "module_utils", "collections"];
            settings.folder.as_ref() == Some(*folder)
                || parts.iter().any(|part| is_used(&folder.join(part)))
        };
        let here = std::env::current_dir().unwrap_or_default();
        let flag = |flag: &str, folder: &Path| {
            let short = (folder.strip_prefix(&here)).map(|below| Path::new(".").join(below));
            let short: PathBuf = short.as_deref().unwrap_or(folder).components().collect();
            format!(" {flag} {}", word(&short.to_string_lossy()))
        };
        let library = self.library.borrow();
        let beside = library.python.beside.iter().filter(serves);
        let given = settings.module_path.iter().filter(|it| is_used(it));
        let mut flags = Vec::from_iter(beside.map(|folder| flag("--playbook-dir", folder)));
        flags.dedup();
        flags.extend(given.map(|folder| flag("-M", folder)));
        flags.concat()
    }
}

fn python_of(task: &Task) -> Option<PythonModule> {
    match &task.action {
        Action::Python(module) => Some(module.clone()),
        _ => None,
    }
}

/// Only a NUL cannot be quoted, and no file has one in its name.
fn word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
