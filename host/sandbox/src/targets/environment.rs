//! The variables of one call: the target's own, under those that the operator set for the task.

use std::collections::BTreeMap;

use super::Target;
use crate::bindings::system::Key;

/// A target as one task sees it.
pub struct Environment {
    /// The task's `environment`.
    pub task: Vec<(String, String)>,
    pub target: Box<dyn Target>,
}

impl Environment {
    /// Returns a variable that the task itself sets.
    pub fn of_task(&self, name: &str) -> Option<&String> {
        Some(&self.task.iter().rfind(|(known, _)| known == name)?.1)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        (self.of_task(name).cloned()).or_else(|| self.target.variable(name))
    }

    pub fn all(&self) -> BTreeMap<String, String> {
        let inherited = self.target.variables().into_iter();
        inherited.chain(self.task.iter().cloned()).collect()
    }
}

impl wexec_manifest::Target for Environment {
    fn variable(&self, name: &str) -> Option<String> {
        self.get(name)
    }

    fn home(&self, user: &str) -> Option<String> {
        let key = match user {
            "" => match self.get("HOME") {
                Some(home) => return Some(home),
                None => Key::Id(rustix::process::geteuid().as_raw()),
            },
            name => Key::Name(name.to_owned()),
        };
        String::from_utf8(self.target.user(&key).ok()??.home).ok()
    }
}
