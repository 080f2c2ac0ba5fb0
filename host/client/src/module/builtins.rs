//! The modules that come with wexec, and the names that they answer to.

use std::sync::LazyLock;

use wexec_builtins::{Builtin, Entry};
use wexec_manifest::PluginName;

use super::{Code, Module};
use crate::outcome::ModuleError;

/// The variable that names a folder of modules to use in place of the embedded ones.
const OVERRIDE: &str = "WEXEC_BUILTINS";

static BUILTINS: LazyLock<Result<Vec<Builtin>, ModuleError>> = LazyLock::new(|| {
    let (place, read) = match std::env::var(OVERRIDE) {
        Ok(path) => (
            format!("folder {path}"),
            wexec_builtins::read_folder(path.as_ref()),
        ),
        Err(_) => ("in this build".to_owned(), wexec_builtins::embedded()),
    };
    read.map_err(|why| ModuleError::unreadable(place, why))
});

fn all() -> Result<&'static [Builtin], ModuleError> {
    BUILTINS.as_deref().map_err(Clone::clone)
}

/// Finds a module by its name or an alias, with or without a collection.
pub(super) fn find(name: &str) -> Result<&'static Builtin, ModuleError> {
    let (collection, short) = name.rsplit_once('.').unwrap_or(("", name));
    let is_core = matches!(collection, "" | PluginName::BUILTIN | PluginName::LEGACY);
    let is_named = |it: &&Builtin| it.entry.name == short || it.entry.aliases.contains(&short);
    let names = all()?.iter().map(|builtin| builtin.entry.name);
    let short = match all()?.iter().find(is_named) {
        Some(found) if is_core || found.entry.collections.contains(&collection) => {
            return Ok(found);
        }
        Some(found) => found.entry.name,
        None => short,
    };
    Err(ModuleError::Unknown {
        name: name.to_owned(),
        nearest: wexec_manifest::nearest(short, names).map(str::to_owned),
    })
}

impl Module {
    /// Returns the names of the modules that come with wexec.
    pub fn built_in_names() -> Result<Vec<&'static str>, ModuleError> {
        Ok(all()?.iter().map(|builtin| builtin.entry.name).collect())
    }

    /// Returns whether any built-in module is in this group of `module_defaults`, such as `k8s`.
    pub fn is_built_in_action_group(group: &str) -> bool {
        let has = |builtin: &Builtin| builtin.entry.action_groups.contains(&group);
        all().is_ok_and(|all| all.iter().any(has))
    }

    /// Returns whether it is built in, and answers to a name in this collection of Ansible's.
    pub fn is_in(&self, collection: &str) -> bool {
        self.is_built_in_and(|entry| entry.collections.contains(&collection))
    }

    /// Returns whether it is built in, and is in this group of `module_defaults`, such as `k8s`.
    pub fn is_in_action_group(&self, group: &str) -> bool {
        self.is_built_in_and(|entry| entry.action_groups.contains(&group))
    }

    /// Returns whether it is a built-in module that lists hosts.
    pub fn is_inventory_source(&self) -> bool {
        self.is_built_in_and(|entry| entry.is_inventory_source)
    }

    fn is_built_in_and(&self, holds: impl FnOnce(&Entry) -> bool) -> bool {
        matches!(self.0.code, Code::BuiltIn(builtin) if holds(&builtin.entry))
    }
}
