//! Python runs outside the sandbox, so none runs without approval.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_client::{ModuleError, Unsandboxed};

use super::services::Services;
use crate::model::Error;
use crate::python::{Package, PythonModule};
use crate::resolve::{Approvable, ModuleIndex, NameSearch};

impl Services {
    pub(crate) async fn approved(&self, module: &PythonModule) -> Result<Arc<Package>, Error> {
        let package = self.resolver.package(module)?;
        if self.is_approved(&package).await? {
            Ok(package)
        } else {
            Err(Error::UnapprovedPython(self.refusal(&[package])))
        }
    }

    pub async fn is_approved(&self, package: &Package) -> Result<bool, ModuleError> {
        let asking = self.client.approve_unsandboxed(&package.code);
        self.stop.unless_raised(asking).await.unwrap_or(Ok(false))
    }

    pub fn refusal(&self, packages: &[Arc<Package>]) -> String {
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

    /// Returns the flags with which `wexec trust` finds these very files.
    fn search_flags(&self, code: &Unsandboxed) -> String {
        let settings = &self.state.settings;
        let mut plain = ModuleIndex::new(self.plugins.specs.clone(), None, &[], &settings.config);
        plain.add_working_folder(&code.name);
        let found = NameSearch::new(&plain, &self.client).approvable(&code.name);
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
        let python = self.resolver.python();
        let beside = python.beside.iter().filter(serves);
        let given = settings.module_path.iter().filter(|it| is_used(it));
        let mut flags = Vec::from_iter(beside.map(|folder| flag("--playbook-dir", folder)));
        flags.dedup();
        flags.extend(given.map(|folder| flag("-M", folder)));
        flags.concat()
    }
}

/// Quotes text for a shell. Only a NUL cannot be quoted, and no file has one in its name.
fn word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
