//! The text that is written for a `content` of another type.

use wexec_sdk::Value;

pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        other => json(other),
    }
}

/// Spaced and escaped as by Python's `json.dumps`, so that files written by Ansible stay unchanged.
fn json(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(json)).join(", ")),
        Value::Object(map) => {
            let pairs = map
                .iter()
                .map(|(key, value)| format!("{}: {}", json(&key.as_str().into()), json(value)));
            format!("{{{}}}", Vec::from_iter(pairs).join(", "))
        }
        scalar => scalar
            .to_string()
            .encode_utf16()
            .fold(String::new(), |mut ascii, unit| {
                match u8::try_from(unit) {
                    Ok(byte @ ..0x7f) => ascii.push(byte.into()),
                    _ => ascii += &format!("\\u{unit:04x}"),
                }
                ascii
            }),
    }
}
