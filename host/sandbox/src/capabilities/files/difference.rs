//! Comparing a file's attributes with the wanted ones.

use rustix::fs::{FileType, Stat};
use serde_json::Value;
use wexec_manifest::Map;

use crate::bindings::Result;
use crate::bindings::files::Attributes;
use crate::call::{Record, diff};
use crate::disk::attributes::label;
use crate::disk::walk::{Location, kind_of};

/// What a change alters, as the two sides of a diff.
#[derive(Default)]
pub struct Difference {
    /// The diff of the file's content, which comes before that of its attributes.
    pub content: Option<Value>,
    before: Map,
    after: Map,
}

impl Difference {
    pub fn between(location: &Location, stat: &Stat, wanted: &Attributes) -> Result<Difference> {
        let mut difference = Difference::default();
        let octal = |mode: u32| format!("{:04o}", mode & 0o7777);
        if kind_of(stat) != FileType::Symlink {
            difference.compare("mode", octal(stat.st_mode), wanted.mode.map(octal));
        }
        difference.compare("owner", stat.st_uid, wanted.owner);
        difference.compare("group", stat.st_gid, wanted.group);
        if wanted.label.is_some() {
            let now = label(location)?.unwrap_or_default();
            difference.compare("secontext", now, wanted.label.clone());
        }
        Ok(difference)
    }

    pub fn of(key: &str, before: &str, after: &str) -> Difference {
        let mut difference = Difference::default();
        difference.compare(key, before, Some(after));
        difference
    }

    pub fn compare<T: PartialEq + Into<Value>>(&mut self, key: &str, now: T, wanted: Option<T>) {
        if let Some(wanted) = wanted.filter(|wanted| *wanted != now) {
            self.before.insert(key.to_owned(), now.into());
            self.after.insert(key.to_owned(), wanted.into());
        }
    }

    /// Whether no attribute differs.
    pub fn is_empty(&self) -> bool {
        self.after.is_empty()
    }

    pub fn record(mut self, at: &Location, record: &mut Record) {
        if let Some(content) = self.content.take() {
            record.diff(content);
        }
        if !self.is_empty() {
            record.diff(diff::entry(
                &at.path(),
                self.before.into(),
                self.after.into(),
            ));
        }
    }
}
