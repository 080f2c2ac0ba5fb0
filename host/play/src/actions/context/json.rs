//! A task's arguments as the JSON that a module gets. What JSON would alter is refused.

use wexec_client::Module;
use wexec_client::manifest::Type;
use wexec_vars::{Map, Value, raw_bytes};

use crate::actions::ActionPlugin;
use crate::model::{Result, TaskError};

pub fn arguments_as_json(
    module: &Module,
    plugin: &dyn ActionPlugin,
    arguments: &Map,
) -> Result<wexec_client::Map> {
    let mut json = wexec_client::Map::new();
    for (name, value) in arguments {
        let name = name.to_string();
        let converted = match plugin.encode(&name, value, arguments)? {
            Some(encoded) => encoded,
            None if !value.any_part(&is_beyond_json) => value.to_json(),
            None if value.any_part(&has_raw_bytes) => return Err(not_utf8(module.name(), &name)),
            None if value.is_number_beyond_json() || takes_text(module, &name) => value.to_json(),
            None => {
                return Err(TaskError::unsupported(format!(
                    "{}: `{name}` holds a number that is not finite or has more than 64 bits; give it as text, with `string` or `to_json`",
                    module.name()
                )));
            }
        };
        json.insert(name, converted);
    }
    Ok(json)
}

pub fn not_utf8(module: &str, name: &str) -> TaskError {
    TaskError::new(format!(
        "{module}: `{name}` holds bytes that are not UTF-8, which only `content` of `copy` takes"
    ))
}

/// Returns whether the parameter is a list whose items become text anyway.
fn takes_text(module: &Module, name: &str) -> bool {
    let field = module.manifest().args.answering_to(name);
    field.is_some_and(
        |field| matches!(&field.kind, Type::List(item) if matches!(**item, Type::Str | Type::Path)),
    )
}

/// Returns whether JSON would alter this value, leaving aside the values within it.
pub fn is_beyond_json(value: &Value) -> bool {
    has_raw_bytes(value) || value.is_number_beyond_json()
}

/// Returns whether JSON would alter some numbers in the value, and nothing else.
pub fn has_only_wide_numbers(value: &Value) -> bool {
    value.any_part(&Value::is_number_beyond_json) && !value.any_part(&has_raw_bytes)
}

fn has_raw_bytes(value: &Value) -> bool {
    match value {
        Value::Text(text) => raw_bytes::are_in(text),
        Value::Bytes(bytes) => str::from_utf8(bytes).is_err(),
        Value::Map(map) => map.keys().any(|key| has_raw_bytes(&key.clone().into())),
        _ => false,
    }
}
