//! A task's arguments as the JSON that a module gets. What JSON would alter is refused.

use wexec_client::Module;
use wexec_vars::template::python_json;
use wexec_vars::{Map, Value, raw_bytes};

use crate::reply::Fault;

pub fn of(module: &Module, arguments: &Map) -> Result<wexec_client::Map, Fault> {
    let is_copy = module.path().is_none() && module.name() == "copy";
    let mut json = wexec_client::Map::new();
    for (name, value) in arguments {
        let name = name.to_string();
        let converted = if is_copy && name == "content" {
            content(value)?
        } else {
            refuse_what_would_change(module.name(), &name, value)?;
            value.clone()
        };
        json.insert(name, converted.to_json());
    }
    Ok(json)
}

/// `copy` writes its content as Python would, bytes that are not UTF-8 included.
fn content(value: &Value) -> Result<Value, Fault> {
    Ok(match value {
        Value::List(_) | Value::Map(_) if value.any_part(&would_change) => python_json(value)?,
        Value::Time(_) => value.to_string().into(),
        _ => value.clone(),
    })
}

fn would_change(value: &Value) -> bool {
    has_raw_bytes(value) || value.is_number_beyond_json()
}

fn has_raw_bytes(value: &Value) -> bool {
    match value {
        Value::Text(text) => raw_bytes::are_in(text),
        Value::Bytes(bytes) => str::from_utf8(bytes).is_err(),
        _ => false,
    }
}

/// A number on its own goes as its text, which a parameter takes as Ansible's would.
pub fn refuse_what_would_change(module: &str, name: &str, value: &Value) -> Result<(), Fault> {
    if !value.any_part(&would_change) || value.is_number_beyond_json() {
        Ok(())
    } else if value.any_part(&has_raw_bytes) {
        Err(Fault::new(format!(
            "{module}: `{name}` holds bytes that are not UTF-8, which only `content` of `copy` takes"
        )))
    } else {
        Err(Fault::lacking(format!(
            "{module}: `{name}` holds a number that is not finite or has more than 64 bits; give it as text, with `string` or `to_json`"
        )))
    }
}
