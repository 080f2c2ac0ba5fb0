//! The questions in `tests/inventories/queries`, which Ansible and wexec must answer alike.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::built;

pub struct Query {
    /// The line in the table, and the key in the record.
    pub line: String,
    pub folder: PathBuf,
    /// Whether it asks which hosts a pattern matches.
    pub is_match: bool,
    pub arguments: Vec<String>,
}

pub fn folder() -> PathBuf {
    built::root().join("tests/inventories")
}

pub fn record_path() -> PathBuf {
    folder().join("recorded.json")
}

pub fn queries() -> Vec<Query> {
    let table = fs::read_to_string(folder().join("queries")).expect("the table is there");
    let query = |line: &str| {
        let words = shlex::split(line).expect("quotes are closed");
        let is_match = words.get(1)? == "match";
        Some(Query {
            line: line.into(),
            folder: folder().join(&words[0]),
            is_match,
            arguments: words[1 + usize::from(is_match)..].to_vec(),
        })
    };
    table.lines().filter_map(query).collect()
}

impl Query {
    /// What is compared of an output: its JSON, or else its lines.
    pub fn answer(&self, output: &str) -> Value {
        if self.is_match {
            return output.lines().skip(1).map(str::trim).collect();
        }
        serde_json::from_str(output).unwrap_or_else(|_| output.trim_end().lines().collect())
    }
}
