//! Where a host's variable is set.

use std::path::PathBuf;
use std::sync::Arc;

use wexec_vars::{Key, Loader, Value};

use crate::variables::Setter;
use crate::{HostId, Inventory};

/// One place that sets a variable.
#[derive(Debug, Clone)]
pub struct Definition {
    /// The kind of place, such as `group_vars of web`.
    pub what: String,
    /// The file and, if it is known, the line.
    pub place: Option<(PathBuf, Option<usize>)>,
    /// The value, as it was written.
    pub value: Value,
}

impl Definition {
    /// Returns the definitions in a file of variables, or in the files below a folder, weakest first.
    pub fn in_files(
        what: &str,
        path: &std::path::Path,
        name: &str,
        loader: &Loader,
    ) -> Vec<Definition> {
        if path.is_dir() {
            let entries = crate::source::sorted_entries(path).unwrap_or_default();
            return entries
                .iter()
                .flat_map(|(_, path)| Self::in_files(what, path, name, loader))
                .collect();
        }
        let file = loader.already_read(path);
        let entries = file.iter().flat_map(|file| file.as_map()).flatten();
        let found = entries.filter(|(key, _)| key.as_str() == Some(name));
        Vec::from_iter(found.map(|(key, value)| Definition {
            what: what.to_owned(),
            place: Some((path.to_owned(), Some(key.place.line()))),
            value: value.to_value(),
        }))
    }
}

/// What the sources have set under the name in [`InventoryConfig::traced`](wexec_vars::InventoryConfig).
#[derive(Debug, Clone, Default)]
pub(crate) struct Trace {
    /// The line that is being read, if the kind of source has lines.
    pub line: Option<usize>,
    found: Vec<(Setter, Definition)>,
}

impl Inventory {
    /// Returns the definitions of the traced variable that hold for a host, weakest first.
    pub fn definitions(&self, host: HostId, loader: &Loader) -> Vec<Definition> {
        let name = self.config.traced.as_deref().unwrap_or_default();
        let mut all = Vec::new();
        for (setter, vars) in &self.layers(host).weakest_first {
            let Some(value) = vars.get(name).cloned() else {
                continue;
            };
            let what = setter.to_string();
            let found = match setter {
                Setter::Files(.., path) => Definition::in_files(&what, path, name, loader),
                _ => Vec::from_iter(
                    self.trace
                        .found
                        .iter()
                        .filter(|it| it.0 == *setter)
                        .map(|it| it.1.clone()),
                ),
            };
            all.extend(found.is_empty().then_some(Definition {
                what,
                place: None,
                value,
            }));
            all.extend(found);
        }
        all
    }

    /// Notes that a source sets a variable, if that is the traced one.
    pub(crate) fn trace(
        &mut self,
        setter: impl FnOnce(&Self) -> Setter,
        name: &Key,
        value: &Value,
    ) {
        if self
            .config
            .traced
            .as_ref()
            .is_some_and(|traced| *name == Key::Text(Arc::clone(traced)))
        {
            let (setter, file) = (setter(self), self.source.get("inventory_file"));
            let place = file.map(|file| (file.to_string().into(), self.trace.line));
            let (what, value) = (setter.to_string(), value.clone());
            self.trace
                .found
                .push((setter, Definition { what, place, value }));
        }
    }
}
