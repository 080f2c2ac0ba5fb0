//! The entries of `ansible.cfg`, where a key needs a section and a value, and occurs once.

use std::path::Path;

use indexmap::IndexMap;

use crate::configparser;
use crate::yaml::{Source, SyntaxError};

#[derive(Clone)]
pub(super) struct Entry {
    pub value: String,
    pub line: usize,
}

/// Returns the entries by `section.key`.
pub(super) fn read(text: &str, path: &Path) -> Result<IndexMap<String, Entry>, SyntaxError> {
    // The file may hold a Galaxy token, so errors do not quote it.
    let source = Source::hidden(path);
    let mut entries = IndexMap::<String, Entry>::new();
    let mut sections = Vec::new();
    for section in configparser::read(text, true) {
        sections.extend(section.name);
        for entry in section.entries {
            let (line, column) = (entry.line, entry.indent + 1);
            let error = |problem: &str| source.place(line, column).error(problem);
            let value = (entry.value).ok_or_else(|| error("write key = value, or [section]"))?;
            let section = (section.name).ok_or_else(|| error("put [defaults] before this line"))?;
            let name = format!("{section}.{}", entry.key.to_lowercase());
            if let Some(first) = entries.insert(name, Entry { value, line }) {
                let problem = format!("this key is also on line {}; keep one", first.line);
                return Err(error(&problem));
            }
        }
    }
    share_defaults(&mut entries, &sections);
    Ok(entries)
}

/// Gives every section the keys of `[DEFAULT]`, unless it sets them itself.
fn share_defaults(entries: &mut IndexMap<String, Entry>, sections: &[&str]) {
    const SHARED: &str = "DEFAULT";
    let is_shared = |name: &String, _: &mut Entry| name.starts_with("DEFAULT.");
    for (name, entry) in Vec::from_iter(entries.extract_if(.., is_shared)) {
        for section in sections.iter().filter(|section| **section != SHARED) {
            let own = entries.entry(name.replacen(SHARED, section, 1));
            own.or_insert_with(|| entry.clone());
        }
    }
}
