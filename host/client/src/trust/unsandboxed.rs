//! Approval of Python that an engine runs outside the sandbox.

use std::path::PathBuf;

use toml_edit::DocumentMut;
use wexec_manifest::Digest;

use super::lock::{Lock, Namesakes, ParseError, identity, insert_sorted, read_tables, tables};
use crate::outcome::{LockError, ModuleError};

const KIND: &str = "python";

/// One of Ansible's modules with all that it imports, which has the login's full power; or a folder
/// of plugins, which has the operator's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unsandboxed {
    /// The module's name, or one with a `/` for a folder.
    pub name: String,
    /// Its own file, or the folder.
    pub path: PathBuf,
    /// The digest of the contents of `files`, and of their names in Python.
    pub digest: Digest,
    /// Its own file and those of its `module_utils`, or the folder's files.
    pub files: Vec<PathBuf>,
}

impl Unsandboxed {
    /// Returns whether it is a folder of plugins.
    pub fn is_of_plugins(&self) -> bool {
        self.name.contains('/')
    }
}

/// Returns the name and digest of each approval.
pub fn read(document: &DocumentMut) -> Result<Vec<(String, Digest)>, ParseError> {
    read_tables(document, KIND, |table| {
        let (name, digest) = identity(table);
        Ok((name.to_owned(), digest.parse()?))
    })
}

impl Lock {
    /// Returns whether these very files are approved.
    pub fn approves_unsandboxed(&self, code: &Unsandboxed) -> bool {
        self.signers().is_empty() && self.python.iter().any(|(_, it)| *it == code.digest)
    }

    /// Returns whether other files of this name are approved, and these are not.
    pub fn has_changed(&self, code: &Unsandboxed) -> bool {
        !self.approves_unsandboxed(code) && self.python.iter().any(|(name, _)| *name == code.name)
    }

    /// Refuses Python if signatures are required, since it has none.
    pub fn check_unsigned(&self, code: &Unsandboxed) -> Result<(), ModuleError> {
        if self.signers().is_empty() {
            return Ok(());
        }
        Err(ModuleError::Unsupported {
            name: code.name.clone(),
            why: format!(
                "{} requires signatures, and a Python module has none; use a signed component, or remove the [[signer]] entries",
                self.path().display()
            ),
        })
    }

    /// Approves these, and saves. What others saved meanwhile is kept.
    pub fn trust_unsandboxed(
        &mut self,
        all: &[Unsandboxed],
        namesakes: Namesakes,
    ) -> Result<(), LockError> {
        let identities = Vec::from_iter(all.iter().map(|it| (&*it.name, it.digest)));
        self.edit(|lock| {
            let approved = tables(&mut lock.document, KIND);
            namesakes.apply(approved, &identities);
            for (name, digest) in identities {
                let digest = &*digest.to_string();
                if !approved.iter().any(|it| identity(it) == (name, digest)) {
                    insert_sorted(approved, &[("name", name), ("digest", digest)]);
                }
            }
        })
    }
}
