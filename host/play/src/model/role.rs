//! One use of a role.

use std::path::Path;
use std::sync::Arc;

use wexec_vars::Map;

pub(crate) struct Role {
    /// Without its collection.
    pub name: Arc<str>,
    pub collection: Option<Arc<str>>,
    pub path: Arc<Path>,
    /// With those of its dependencies, and of the roles that depend on it or include it.
    pub defaults: Map,
    pub vars: Map,
    /// From its own files alone: what a role that depends on it sees.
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

    /// The roles around it that include or import one, innermost first.
    pub fn includers(&self) -> impl Iterator<Item = &Role> {
        let included = self.lineage().filter(|role| !role.is_dependency);
        included.filter_map(|role| role.parent.as_deref())
    }

    /// This role and then those around it.
    pub fn lineage(&self) -> impl Iterator<Item = &Role> {
        std::iter::successors(Some(self), |role| role.parent.as_deref())
    }
}
