//! What happened to one object, as a result and a diff.

use kube::{HiddenFields, LAST_APPLIED};
use wexec_sdk::{Map, Value, json, task};

#[derive(Default)]
pub struct Report {
    /// The object's kind and name, such as `Pod default/web`.
    pub subject: String,
    pub method: Option<&'static str>,
    pub changed: bool,
    /// The object before the change, or `Null` if there was none.
    pub before: Value,
    /// The object afterwards, or what the server said on deleting it.
    pub result: Value,
    pub warning: Option<String>,
    /// Further keys of the result.
    pub keys: Map,
    /// Whether the definition has a status.
    sets_status: bool,
}

impl Report {
    /// Notes the answer to a write, and whether that made a difference.
    pub fn wrote(&mut self, method: &'static str, after: Value, definition: &Value) {
        // A controller may have written a status between our two looks.
        self.sets_status = !definition["status"].is_null();
        self.changed = essence(&self.before, self.sets_status) != essence(&after, self.sets_status);
        (self.method, self.result) = (Some(method), after);
    }

    /// Ignores the hidden fields: as in Ansible, a write that differs only in those is no change.
    pub fn overlook(&mut self, hidden: &HiddenFields) {
        if self.changed && self.method != Some("delete") {
            let [before, after] = [&self.before, &self.result].map(|object| {
                let mut shown = essence(object, self.sets_status);
                hidden.remove_from(&mut shown);
                shown
            });
            self.changed = before != after;
        }
    }

    pub fn diff(&self, hidden: &HiddenFields) -> Option<Value> {
        if !self.changed || !task::diff_mode() {
            return None;
        }
        let after = match self.method {
            Some("delete") => &Value::Null,
            _ => &self.result,
        };
        let mut sides = [&self.before, after].map(|object| essence(object, false));
        if sides.iter().any(kube::is_secret) {
            conceal(&mut sides);
        }
        for side in &mut sides {
            remove(side, "/metadata/annotations", LAST_APPLIED);
            hidden.remove_from(side);
        }
        let [before, after] = sides;
        Some(json!({
            "before": before, "after": after,
            "before_header": self.subject, "after_header": self.subject,
        }))
    }

    pub fn into_keys(mut self, hidden: &HiddenFields) -> Map {
        if self.result.is_null() {
            self.result = json!({});
        }
        hidden.remove_from(&mut self.result);
        kube::hide_secret_data(&self.result);
        self.keys.insert("changed".to_owned(), self.changed.into());
        self.keys.insert("result".to_owned(), self.result);
        let method = self
            .method
            .map(|method| ("method".to_owned(), method.into()));
        self.keys.extend(method);
        self.keys
    }
}

/// Returns the object without the server's bookkeeping.
fn essence(object: &Value, with_status: bool) -> Value {
    let mut object = object.clone();
    for key in ["resourceVersion", "generation", "managedFields"] {
        remove(&mut object, "/metadata", key);
    }
    if !with_status {
        remove(&mut object, "", "status");
    }
    object
}

fn remove(object: &mut Value, parent: &str, key: &str) {
    if let Some(Value::Object(map)) = object.pointer_mut(parent) {
        map.remove(key);
    }
}

/// Leaves of a Secret's values only which of them changed.
fn conceal(sides: &mut [Value; 2]) {
    let old = sides[0]["data"].clone();
    for side in sides {
        let data = side.get_mut("data").and_then(Value::as_object_mut);
        for (key, value) in data.into_iter().flatten() {
            let is_changed = old.get(key).is_some_and(|old| old != value);
            let note = if is_changed { ", changed" } else { "" };
            *value = format!("(hidden{note})").into();
        }
    }
}
