//! The variables of one call: the agent's own, under those that the operator set for the task.

use crate::accounts;
use crate::bindings::system::Key;

pub struct Environment {
    pub task: Vec<(String, String)>,
}

impl Environment {
    pub fn new(task: Vec<(String, String)>) -> Environment {
        Environment { task }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        match self.task.iter().rfind(|(known, _)| known == name) {
            Some((_, value)) => Some(value.clone()),
            None => std::env::var(name).ok(),
        }
    }

    pub fn all(&self) -> std::collections::BTreeMap<String, String> {
        let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
        let inherited = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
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
        String::from_utf8(accounts::user(&key).ok()??.home).ok()
    }
}

/// Whether one of the granted names, which may end in `*`, covers `name`.
pub fn is_granted(granted: &[String], name: &str) -> bool {
    granted
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => pattern == name,
        })
}
