//! Whether the calls of a pipeline could change a file of the controller's.
//!
//! The target may have that file under any path, as in a shared folder, so only names can be compared.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use wexec_client::Call;
use wexec_vars::Map;

#[derive(Default)]
pub struct Writes {
    /// Whether a call may start a program, which can write anywhere.
    are_unknown: bool,
    names: HashSet<OsString>,
}

impl Writes {
    pub fn add(&mut self, call: &Call, arguments: &Map) {
        self.are_unknown |= call.may_disrupt();
        let is_source = |name: &str| call.controller_files().any(|(source, ..)| source == name);
        let paths = (arguments.iter())
            .filter(|(name, _)| !is_source(&name.to_string()))
            .flat_map(|(_, value)| value.each())
            .filter_map(|value| Path::new(value.as_str()?).file_name());
        self.names.extend(paths.map(ToOwned::to_owned));
    }

    /// Returns whether a call may have changed the file, by its own name or that of a folder above
    /// it.
    pub fn may_reach(&self, file: &Path) -> bool {
        let mut names = file.iter();
        self.are_unknown || names.any(|name| self.names.contains(name))
    }
}
