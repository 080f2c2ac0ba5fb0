//! Reading objects. Indexing a `Value` gives `Null` for what is missing, so none needs a status.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use wexec_sdk::wait::Seen;
use wexec_sdk::{Error, Result, Value};

/// Returns the value's text, which is empty for any other type.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the items of a list. Any other type has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `metadata.name`.
pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The entry of `status.conditions` with this type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    let conditions = items(&object["status"]["conditions"]);
    conditions.iter().find(|entry| entry["type"] == kind)
}

/// Whether the object has this condition, with the status `True`.
pub fn is_true(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|entry| entry["status"] == "True")
}

/// Ready if the condition is `True`; otherwise what is there, in a few words.
pub fn seen_condition(object: &Value, kind: &str) -> Seen<()> {
    if is_true(object, kind) {
        return Seen::Ready(());
    }
    Seen::NotYet(describe_condition(object, kind))
}

pub(crate) fn describe_condition(object: &Value, kind: &str) -> String {
    let Some(entry) = condition(object, kind) else {
        if object["status"].is_null() {
            return "no status".to_owned();
        }
        return format!("no condition {kind}");
    };
    let details = ["reason", "message"].map(|key| one_line(text(&entry[key])));
    let details = details.into_iter().filter(|detail| !detail.is_empty());
    let state = format!("{kind} is {}", text(&entry["status"]));
    details.fold(state, |line, detail| format!("{line}: {detail}"))
}

pub(crate) fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Base64, as in a Secret's `data`. `what` names the value in an error.
pub fn decode(encoded: &str, what: &str) -> Result<Vec<u8>> {
    let joined: String = encoded.split_whitespace().collect();
    (BASE64_STANDARD.decode(joined)).map_err(|_| Error::new(format!("{what} is not base64")))
}

/// Base64, as in a Secret's `data`.
pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}
