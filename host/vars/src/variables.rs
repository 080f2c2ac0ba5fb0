//! The variables that a template sees.

use std::sync::Arc;

use crate::{Map, Value};

/// The value of a variable.
pub enum Variable {
    /// From the user's files or flags, so it may hold templates.
    Written(Value),
    /// Known to hold none, which saves looking.
    Data(Value),
}

/// The variables that a template sees.
pub trait Variables {
    fn get(&self, name: &str) -> Option<Variable>;
    fn names(&self) -> Vec<Arc<str>>;
    /// Asked before a template uses what may differ from one rendering to the next: chance, the
    /// clock, a file or a program. If it may not, the rendering fails.
    fn allows_volatile(&self) -> bool {
        true
    }
}

impl Variables for Map {
    fn get(&self, name: &str) -> Option<Variable> {
        Map::get(self, name).cloned().map(Variable::Written)
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.keys().map(|key| key.to_string().into()).collect()
    }
}

/// Some variables in front of others.
pub struct Layered<'a>(pub &'a dyn Variables, pub &'a dyn Variables);

impl Variables for Layered<'_> {
    fn get(&self, name: &str) -> Option<Variable> {
        self.0.get(name).or_else(|| self.1.get(name))
    }

    fn names(&self) -> Vec<Arc<str>> {
        let all: indexmap::IndexSet<_> = self.1.names().into_iter().chain(self.0.names()).collect();
        all.into_iter().collect()
    }

    fn allows_volatile(&self) -> bool {
        self.0.allows_volatile() && self.1.allows_volatile()
    }
}
