//! Entries of a result's `diff`, in Ansible's shape.

use std::io::{self, Read};
use std::path::Path;

use serde_json::{Value, json};

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// A file's content as far as a diff can show it.
pub enum Side {
    Absent,
    Text(String),
    /// A description in place of the content, such as "binary, 40 bytes".
    Summary(String),
}

impl Side {
    /// Reads a content. `open` is not called for a file that is too large to show.
    pub fn of<R: Read>(size: u64, open: impl FnOnce() -> io::Result<R>) -> Side {
        if size > MAX_TEXT_BYTES {
            return Side::Summary(format!("too large to show, {size} bytes"));
        }
        let mut bytes = Vec::new();
        if open()
            .and_then(|file| file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes))
            .is_err()
        {
            return Side::Summary(format!("not readable, {size} bytes"));
        }
        if bytes.contains(&0) {
            Side::Summary(format!("binary, {size} bytes"))
        } else {
            Side::Text(String::from_utf8_lossy(&bytes).into_owned())
        }
    }

    fn text(&self) -> Option<&str> {
        match self {
            Side::Absent => Some(""),
            Side::Text(text) => Some(text),
            Side::Summary(_) => None,
        }
    }

    fn summary(&self) -> String {
        match self {
            Side::Absent => "absent".to_owned(),
            Side::Text(text) => format!("text, {} bytes", text.len()),
            Side::Summary(summary) => summary.clone(),
        }
    }
}

/// Returns the entry for a change of content.
pub fn content(path: &Path, before: &Side, after: &Side) -> Value {
    match (before.text(), after.text()) {
        (Some(before), Some(after)) => entry(path, before.into(), after.into()),
        _ => {
            let (path, before, after) = (path.display(), before.summary(), after.summary());
            json!({"prepared": format!("{path}: content differs (before: {before}; after: {after})\n")})
        }
    }
}

/// Returns an entry whose `before` and `after` are both text or both objects.
pub fn entry(path: &Path, before: Value, after: Value) -> Value {
    let path = path.to_string_lossy();
    json!({"before_header": path, "after_header": path, "before": before, "after": after})
}
