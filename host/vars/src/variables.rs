//! The variables that a template sees.

use std::sync::Arc;

use crate::{Map, Value};

/// The value of a variable.
pub enum Variable {
    /// A value from the user's files or flags, which may hold templates.
    Written(Value),
    /// A value that is known to hold no template, which saves looking for one.
    Data(Value),
}

/// The variables that a template sees.
pub trait Variables {
    /// Returns a variable, unrendered.
    fn get(&self, name: &str) -> Option<Variable>;
    /// Returns the name of every variable.
    fn names(&self) -> Vec<Arc<str>>;
    /// Returns whether a template may use what can differ from one rendering to the next: chance,
    /// the clock, a file or a program. It is asked before each use, which fails if it says no.
    fn allows_volatile(&self) -> bool {
        true
    }
    /// Returns whether an error about an undefined name suggests another. That takes long.
    fn wants_hints(&self) -> bool {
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
