//! The INI dialect of `ansible.cfg`.

use std::path::Path;

use indexmap::IndexMap;

use crate::yaml::{Source, SyntaxError};

#[derive(Clone)]
pub(super) struct Entry {
    pub value: String,
    pub line: usize,
}

/// The entries by `section.key`.
pub(super) fn read(text: &str, path: &Path) -> Result<IndexMap<String, Entry>, SyntaxError> {
    // The file may hold a Galaxy token, so errors do not quote it.
    let source = Source::hidden(path);
    let mut entries = IndexMap::<String, Entry>::new();
    let (mut section, mut sections) = (None, Vec::new());
    // A line indented further than the last key continues its value.
    let mut key_indent = usize::MAX;
    for (line, whole) in (1..).zip(crate::loader::without_bom(text).lines()) {
        let content = without_comment(whole).trim();
        let indent = whole.len() - whole.trim_start().len();
        let error = |problem: &str| source.place(line, indent + 1).error(problem);
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some((_, entry)) = entries.last_mut().filter(|_| indent > key_indent) {
            entry.value.extend(["\n", content]);
        } else if let Some((name, _)) = (content.strip_prefix('[')).and_then(|s| s.split_once(']'))
        {
            (section, key_indent) = (Some(name), usize::MAX);
            sections.push(name);
        } else {
            let pair = content.split_once(['=', ':']);
            let (key, value) = pair.ok_or_else(|| error("write key = value, or [section]"))?;
            let section = section.ok_or_else(|| error("put [defaults] before this line"))?;
            let name = format!("{section}.{}", key.trim().to_lowercase());
            let value = value.trim().to_owned();
            if let Some(first) = entries.insert(name, Entry { value, line }) {
                let problem = format!("this key is also on line {}; keep one", first.line);
                return Err(error(&problem));
            }
            key_indent = indent;
        }
    }
    share_defaults(&mut entries, &sections);
    Ok(entries)
}

/// Every section that the file has takes the keys of `[DEFAULT]`, unless it sets them itself.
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

/// Only `;` starts a comment within a line, and only after a space.
fn without_comment(line: &str) -> &str {
    let mut marks = line.match_indices(';').map(|(at, _)| &line[..at]);
    (marks.find(|before| before.ends_with(char::is_whitespace))).unwrap_or(line)
}
