//! A task's arguments as the JSON that a module gets. What JSON would alter is refused.

use wexec_client::Module;
use wexec_client::manifest::Type;
use wexec_template::python_json;
use wexec_vars::{Map, Value, raw_bytes};

use crate::model::TaskError;

pub fn arguments_as_json(module: &Module, arguments: &Map) -> Result<wexec_client::Map, TaskError> {
    let built_in = module.path().is_none().then(|| module.name());
    let mut json = wexec_client::Map::new();
    for (name, value) in arguments {
        let name = name.to_string();
        let converted = match (built_in, &*name) {
            (Some("copy"), "content") => content(value)?.to_json(),
            _ if !value.any_part(&would_change) => value.to_json(),
            _ if value.any_part(&has_raw_bytes) => return Err(not_utf8(module.name(), &name)),
            // Its launcher makes numbers of these again.
            (Some("ansible_module"), "arguments") => value.to_exact_json(),
            // It sends text as it is, and a form has only text.
            (Some("uri"), "body") => match arguments.get("body_format").and_then(Value::as_str) {
                Some("json") => python_json(value)?.to_json(),
                _ => value.to_json(),
            },
            _ if value.is_number_beyond_json() || takes_text(module, &name) => value.to_json(),
            _ => {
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

/// Whether the parameter is a list whose items become text anyway.
fn takes_text(module: &Module, name: &str) -> bool {
    let field = module.manifest().args.answering_to(name);
    field.is_some_and(
        |field| matches!(&field.kind, Type::List(item) if matches!(**item, Type::Str | Type::Path)),
    )
}

/// `copy` writes its content as Python would, bytes that are not UTF-8 included.
fn content(value: &Value) -> Result<Value, TaskError> {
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
        Value::Map(map) => map.keys().any(|key| has_raw_bytes(&key.clone().into())),
        _ => false,
    }
}
