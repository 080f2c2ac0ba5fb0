//! What a result must not show.

use std::cell::RefCell;
use std::collections::BTreeSet;

use wexec_sdk::{Result, Value, bail, task};

/// The annotation in which a client-side apply keeps the whole definition.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

thread_local! {
    /// The secrets that the host already has. Each counts toward the call's `log` limit, so none is
    /// handed over twice.
    static KEPT: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

/// Whether the object is a core Secret.
pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Has a Secret's values masked on display. They stay usable in the result.
pub fn hide_secret_data(object: &Value) {
    if is_secret(object) {
        let data = object["data"].as_object().into_iter().flatten();
        let copy = &object["metadata"]["annotations"][LAST_APPLIED];
        let values = data.map(|(_, value)| value).chain([copy]);
        for value in values.filter_map(Value::as_str) {
            if KEPT.with_borrow_mut(|kept| kept.insert(value.to_owned())) {
                task::keep_secret(value);
            }
        }
    }
}

/// Paths such as `spec.containers[0].env` or `metadata.annotations[a.b/c]`.
pub struct HiddenFields(Vec<Vec<String>>);

impl HiddenFields {
    /// Fails on a bracket that is not closed.
    pub fn new(paths: &[String]) -> Result<HiddenFields> {
        let paths = paths.iter().map(|path| steps(path));
        paths.collect::<Result<_>>().map(HiddenFields)
    }

    /// Removes those that the object has.
    pub fn remove_from(&self, object: &mut Value) {
        self.0.iter().for_each(|steps| remove(object, steps));
    }
}

fn steps(path: &str) -> Result<Vec<String>> {
    let (mut steps, mut rest) = (Vec::new(), path);
    while !rest.is_empty() {
        let (step, after) = match rest.strip_prefix('[').map(|inner| inner.split_once(']')) {
            Some(Some(parts)) => parts,
            Some(None) => bail!("hidden_fields: {path} lacks a ]"),
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        steps.push(step.to_owned());
        rest = after.strip_prefix('.').unwrap_or(after);
    }
    Ok(steps)
}

fn remove(value: &mut Value, steps: &[String]) {
    let Some((step, rest)) = steps.split_first() else {
        return;
    };
    match (value, step.parse::<usize>()) {
        (Value::Object(map), _) if rest.is_empty() => drop(map.remove(step)),
        (Value::Object(map), _) if map.contains_key(step) => remove(&mut map[step], rest),
        (Value::Array(items), Ok(at)) if at < items.len() => match rest {
            [] => drop(items.remove(at)),
            _ => remove(&mut items[at], rest),
        },
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wexec_sdk::json;

    #[test]
    fn only_the_named_fields_go() {
        let mut object = json!({"a": [{"b": 1, "c": 2}, 3], "d": {"e.f/g": 4, "h": 5}});
        let paths = ["a[0].b", "a[1]", "a[7]", "d[e.f/g]", "d.h.i", "x.y"].map(String::from);
        HiddenFields::new(&paths).unwrap().remove_from(&mut object);
        assert_eq!(object, json!({"a": [{"c": 2}], "d": {"h": 5}}));
        assert!(HiddenFields::new(&["a[b".to_owned()]).is_err());
    }
}
