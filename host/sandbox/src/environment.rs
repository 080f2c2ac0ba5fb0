//! The variables of one call: the agent's own, under those that the operator set for the task.

use crate::accounts;
use crate::bindings::system::{Group, Key, User};
use crate::rehearsal::Rehearsal;

pub struct Environment {
    pub task: Vec<(String, String)>,
    rehearsal: Option<Rehearsal>,
}

impl Environment {
    pub fn new(task: Vec<(String, String)>) -> Environment {
        Environment {
            task,
            rehearsal: None,
        }
    }

    /// Inherits nothing from this process.
    #[cfg(feature = "rehearsal")]
    pub fn rehearsed(task: &[(String, String)], rehearsal: Rehearsal) -> Environment {
        let usual = [
            ("HOME", crate::rehearsal::HOME),
            ("USER", "root"),
            ("PATH", crate::process::DEFAULT_PATH),
        ];
        let usual = usual.map(|(name, value)| (name.to_owned(), value.to_owned()));
        Environment {
            task: [&usual, task].concat(),
            rehearsal: Some(rehearsal),
        }
    }

    /// Without the feature this is a constant, and all that it guards is compiled away.
    pub fn rehearsal(&self) -> Option<&Rehearsal> {
        self.rehearsal
            .as_ref()
            .filter(|_| cfg!(feature = "rehearsal"))
    }

    pub fn user(&self, key: &Key) -> std::io::Result<Option<User>> {
        match self.rehearsal() {
            Some(rehearsal) => Ok(rehearsal.stage.user(key)),
            None => accounts::user(key),
        }
    }

    pub fn group(&self, key: &Key) -> std::io::Result<Option<Group>> {
        match self.rehearsal() {
            Some(rehearsal) => Ok(rehearsal.stage.group(key)),
            None => accounts::group(key),
        }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        match self.task.iter().rfind(|(known, _)| known == name) {
            Some((_, value)) => Some(value.clone()),
            None if self.rehearsal().is_some() => None,
            None => std::env::var(name).ok(),
        }
    }

    pub fn all(&self) -> std::collections::BTreeMap<String, String> {
        let text = |os: std::ffi::OsString| {
            wexec_manifest::raw_bytes::decode(os.as_encoded_bytes()).into_owned()
        };
        let inherited = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        let inherited = inherited.filter(|_| self.rehearsal().is_none());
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
        String::from_utf8(self.user(&key).ok()??.home).ok()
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
