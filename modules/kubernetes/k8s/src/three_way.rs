//! Client-side apply: what the last apply set and this one does not is removed, and what others
//! have set stays.

use kube::{LAST_APPLIED, items, text, yaml};
use wexec_sdk::{Map, Value};

/// The definition, with a copy of itself for the next apply.
pub fn annotated(definition: &Value) -> Value {
    let mut annotated = definition.clone();
    if let Some(Value::Object(annotations)) = annotated.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
    annotated["metadata"]["annotations"][LAST_APPLIED] = annotated.to_string().into();
    annotated
}

/// A merge patch that brings `actual` to the definition.
pub fn patch(definition: &Value, actual: &Value) -> Value {
    let last = yaml::documents(text(&actual["metadata"]["annotations"][LAST_APPLIED]));
    let last = last.ok().and_then(|mut all| all.pop()).unwrap_or_default();
    combine("", &last, &annotated(definition), actual, Form::Patch)
}

/// A merge patch cannot reach into a list, so the items of one are given whole.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Patch,
    Whole,
}

fn combine(field: &str, last: &Value, wanted: &Value, actual: &Value, form: Form) -> Value {
    match (wanted, actual) {
        (Value::Object(wanted), Value::Object(present)) => {
            let mut map = match form {
                Form::Patch => Map::new(),
                Form::Whole => present.clone(),
            };
            for (key, old) in last.as_object().into_iter().flatten() {
                if !wanted.contains_key(key) {
                    // Others add to these, so only our own entries go.
                    let is_shared =
                        matches!(&**key, "labels" | "annotations") && actual[key].is_object();
                    let rest = is_shared
                        .then(|| combine(key, old, &Map::new().into(), &actual[key], form));
                    map.insert(key.clone(), rest.unwrap_or_default());
                }
            }
            for (key, value) in wanted {
                map.insert(
                    key.clone(),
                    combine(key, &last[key], value, &actual[key], form),
                );
            }
            map.retain(|_, value| form == Form::Patch || !value.is_null());
            map.into()
        }
        (Value::Array(wanted), Value::Array(actual)) => {
            combine_lists(field, items(last), wanted, actual)
        }
        _ => wanted.clone(),
    }
}

fn combine_lists(field: &str, last: &[Value], wanted: &[Value], actual: &[Value]) -> Value {
    if wanted.iter().any(|item| identity(field, item).is_none()) || !is_keyed(field) {
        return wanted.into();
    }
    let twin = |list: &[Value], item: &Value| {
        let mut list = list.iter();
        list.find(|other| identity(field, other) == identity(field, item))
            .cloned()
    };
    let ours = wanted.iter().map(|item| {
        let [last, actual] = [last, actual].map(|list| twin(list, item).unwrap_or_default());
        combine("", &last, item, &actual, Form::Whole)
    });
    let is_theirs = |item: &&Value| twin(wanted, item).or(twin(last, item)).is_none();
    ours.chain(actual.iter().filter(is_theirs).cloned())
        .collect()
}

fn is_keyed(field: &str) -> bool {
    !keys(field).is_empty()
}

/// Returns the keys that identify the items of a built-in list that Kubernetes merges.
fn keys(field: &str) -> &'static [&'static str] {
    match field {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "secrets"
        | "webhooks" => &["name"],
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "ports" => &["containerPort", "port"],
        "hostAliases" => &["ip"],
        "ownerReferences" => &["uid"],
        _ => &[],
    }
}

fn identity<'a>(field: &str, item: &'a Value) -> Option<(&'a Value, &'a str)> {
    let key = keys(field).iter().find_map(|key| item.get(key))?;
    Some((key, item["protocol"].as_str().unwrap_or("TCP")))
}
