//! The `diff` of a registered result, in the shape that Ansible's module gives it.
//!
//! A call's own `diff` is always a list of changes, which is what the display and `--json` get.

use std::path::Path;

use wexec_vars::{Map, Value};

use super::TaskContext;
use crate::model::DiffShape;

impl TaskContext<'_> {
    pub(super) fn registered_diff(&self, result: &Map) -> Option<Value> {
        let task = self.task;
        task.keywords.register.as_ref()?;
        let given = result.get("diff");
        let entries = given.map(|diff| diff.each().to_vec()).unwrap_or_default();
        let is_on = self.is_diff().unwrap_or(self.settings().diff);
        let path = result.get("path").or(result.get("dest"));
        let path = path.or(task.arguments.get("path")).map(Value::to_string);
        let path = path.unwrap_or_default();
        let is_content = |entry: &Value| !matches!(entry.get("after"), Some(Value::Map(_)));
        let (contents, attributes): (Vec<_>, Vec<_>) =
            entries.iter().cloned().partition(is_content);
        let content = || {
            let empty = || sides("".into(), "".into());
            let given = contents.first().and_then(Value::as_map);
            let given = given.map_or_else(empty, |entry| (*entry).clone());
            with_headers(given, &path, "content")
        };
        match task.spec().diff_shape {
            DiffShape::Attributes if is_on => {
                let is_absent = result.get("state").and_then(Value::as_str) == Some("absent");
                let (mut before, mut after) = merged(&attributes, &path);
                if !contents.is_empty() {
                    before.insert("state".into(), "absent".into());
                    after.insert("state".into(), "touch".into());
                }
                (given.is_some() || !is_absent).then(|| of_path(&path, before, after))
            }
            DiffShape::ContentOrAttributes if is_on && contents.is_empty() => {
                let (before, after) = merged(&attributes, &path);
                Some(of_path(&path, before, after))
            }
            DiffShape::ContentOrAttributes => Some(contents.into()),
            DiffShape::ContentAndAttributes => {
                let (before, after) = merged(&attributes, &path);
                let changes = if after.is_empty() {
                    Map::new()
                } else {
                    sides(before.into(), after.into())
                };
                Some(vec![content(), with_headers(changes, &path, "file attributes")].into())
            }
            DiffShape::Content => Some(content()),
            DiffShape::List => Some(entries.into()),
            DiffShape::Single | DiffShape::Attributes => match (&contents[..], &entries[..]) {
                ([one], _) | (_, [one]) => Some(one.clone()),
                _ => None,
            },
        }
    }
}

fn sides(before: Value, after: Value) -> Map {
    Map::from([("before".into(), before), ("after".into(), after)])
}

fn with_headers(mut entry: Map, path: &str, subject: &str) -> Value {
    for key in ["before_header", "after_header"] {
        entry.insert(key.into(), format!("{path} ({subject})").into());
    }
    entry.into()
}

fn of_path(path: &str, before: Map, after: Map) -> Value {
    let side = |changes: Map| {
        let mut side = Map::from([("path".into(), path.into())]);
        side.extend(changes);
        side.into()
    };
    sides(side(before), side(after)).into()
}

/// Returns the first and last value of each attribute that changed, leaving out what lies below
/// `path`.
fn merged(entries: &[Value], path: &str) -> (Map, Map) {
    let is_below = |entry: &Value| {
        let header = entry.get("after_header").map(|header| header.to_string());
        header.is_some_and(|header| Path::new(&header).ancestors().skip(1).any(|up| up == path))
    };
    let own = || entries.iter().filter(|entry| !is_below(entry));
    let pairs = |entry: &Value, side| {
        let side = entry.get(side).and_then(|side| side.as_map());
        side.map(|side| (*side).clone()).unwrap_or_default()
    };
    (
        own().rev().flat_map(|it| pairs(it, "before")).collect(),
        own().flat_map(|it| pairs(it, "after")).collect(),
    )
}
