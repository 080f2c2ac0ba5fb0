//! One use of a role.

use std::path::Path;
use std::sync::Arc;

use wexec_vars::Map;

pub(crate) struct Role {
    /// The role's name, without its collection.
    pub name: Arc<str>,
    pub collection: Option<Arc<str>>,
    pub path: Arc<Path>,
    /// The role's defaults, with those of its dependencies and of the roles around it.
    pub defaults: Map,
    pub vars: Map,
    /// The defaults in its own files alone, which is what a role that depends on it sees.
    pub own_defaults: Map,
    pub own_vars: Map,
    pub is_dependency: bool,
    /// How many files led to it.
    pub outer_files: usize,
    /// The role that depends on it or includes it.
    pub parent: Option<Arc<Role>>,
}

impl Role {
    pub fn full_name(&self) -> String {
        match &self.collection {
            Some(collection) => format!("{collection}.{}", self.name),
            None => self.name.to_string(),
        }
    }

    /// Returns the roles around it that include or import one, innermost first.
    pub fn includers(&self) -> impl Iterator<Item = &Role> {
        let included = self.lineage().filter(|role| !role.is_dependency);
        included.filter_map(|role| role.parent.as_deref())
    }

    /// Returns this role, and then those around it.
    pub fn lineage(&self) -> impl Iterator<Item = &Role> {
        std::iter::successors(Some(self), |role| role.parent.as_deref())
    }
}
