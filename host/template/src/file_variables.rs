//! What a template file knows of itself.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::library::time;
use crate::{Args, Error, Result, Templar, Variable, Variables, library};
use wexec_vars::Value;

const MANAGED: &str = "ansible_managed";
const NAMES: [&str; 7] = [
    "template_destpath",
    "template_fullpath",
    "template_host",
    "template_mtime",
    "template_path",
    "template_run_date",
    "template_uid",
];

/// The variables that a template file sees. Few use their own, so each is worked out when it is read.
pub struct FileVariables<'a> {
    templar: &'a Templar,
    outer: &'a dyn Variables,
    written: &'a str,
    path: PathBuf,
    file: Metadata,
    dest: Value,
}

impl<'a> FileVariables<'a> {
    /// Returns the variables of the file at `path`, which was asked for by the name `written`.
    pub fn new(
        templar: &'a Templar,
        outer: &'a dyn Variables,
        written: &'a str,
        path: &Path,
    ) -> Result<Self> {
        Ok(FileVariables {
            templar,
            outer,
            written,
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            file: (path.metadata()).map_err(Error::caused_by)?,
            dest: Value::Null,
        })
    }

    /// Sets `template_destpath`.
    pub fn with_dest(self, dest: Value) -> Self {
        FileVariables { dest, ..self }
    }

    fn modified(&self) -> Timestamp {
        let time = self.file.modified().ok();
        (time.and_then(|time| Timestamp::try_from(time).ok())).unwrap_or_default()
    }

    /// Returns the setting, with its fields and the file's time filled in. The result is a
    /// template.
    fn managed(&self) -> Result<Value> {
        let host = self.templar.lookup_host().ok();
        let Some(format) = host.and_then(|it| it.setting("DEFAULT_MANAGED_STR")) else {
            return Ok("Ansible managed".into());
        };
        // A file's name must not become part of a template, so the fields only refer to variables.
        let fields = [("host", "host"), ("uid", "uid"), ("file", "path")];
        let fields = Args {
            positional: Vec::new(),
            named: Vec::from(fields.map(|(field, variable)| {
                (
                    field.into(),
                    format!("{{{{ template_{variable} }}}}").into(),
                )
            })),
        };
        let mut text = library::brace_format(&format.to_string(), &fields)?;
        if text.contains('%') {
            let modified = self.modified().to_zoned_datetime(TimeZone::system());
            text = time::formatted_in_zone(&modified, &text)?;
        }
        Ok(Value::user_text(&text))
    }
}

impl Variables for FileVariables<'_> {
    fn get(&self, name: &str) -> Option<Variable> {
        // As templates, these count as volatile.
        let lazy = |code: &str| Value::user_text(&format!("{{{{ {code} }}}}"));
        let uid = self.file.uid();
        Some(Variable::Written(match name {
            "template_destpath" => self.dest.clone(),
            "template_fullpath" => Value::from_os(&self.path),
            "template_host" => Value::decoded(rustix::system::uname().nodename().to_bytes()),
            "template_mtime" => time::in_zone(self.modified(), &TimeZone::system()),
            "template_path" => self.written.into(),
            "template_run_date" => lazy("now()"),
            "template_uid" => lazy(&format!("lookup('pipe', 'id -nu {uid} || true') or {uid}")),
            _ => match self.outer.get(name) {
                None if name == MANAGED => (self.managed())
                    .unwrap_or_else(|error| error.within("the setting ansible_managed").into()),
                found => return found,
            },
        }))
    }

    fn names(&self) -> Vec<Arc<str>> {
        let own = NAMES.into_iter().chain([MANAGED]).map(Arc::from);
        let all: indexmap::IndexSet<_> = self.outer.names().into_iter().chain(own).collect();
        all.into_iter().collect()
    }

    fn allows_volatile(&self) -> bool {
        self.outer.allows_volatile()
    }
}
