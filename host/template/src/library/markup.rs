//! Text that is safe as HTML. It is never escaped again, and escapes what is put into it.

use super::given::*;
use super::{Args, Filter, Method, Result};
use crate::ops;
use wexec_vars::{Mark, Text, Value};

const ENTITIES: [(&str, &str); 5] = [
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("\"", "&#34;"),
    ("'", "&#39;"),
];

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("escape", |_, value, args| bare(args, escaped(&value)?)).or(&["e"]),
    Filter::pure("forceescape", |_, value, args| bare(args, escaped(&ops::text(&value)?.into())?)),
    Filter::pure("safe", |_, value, args| bare(args, safe(ops::text(&value)?.into()))),
];

/// Returns whether a filter gives markup when its input is markup.
pub fn is_kept_by(filter: &str) -> bool {
    matches!(
        filter,
        "capitalize" | "center" | "indent" | "lower" | "string" | "trim" | "truncate" | "upper"
    )
}

pub fn is_safe(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.mark() == Mark::Markup)
}

/// Marks a text, or each text in a list.
pub fn safe(value: Value) -> Value {
    match value {
        Value::Text(text) => Value::Text(Text::marked(text.shared().clone(), Mark::Markup)),
        Value::List(items) => items.iter().cloned().map(safe).collect(),
        Value::Tuple(items) => Value::tuple(items.iter().cloned().map(safe)),
        other => other,
    }
}

pub fn escaped(value: &Value) -> Result<Value> {
    if is_safe(value) {
        return Ok(value.clone());
    }
    let escape = |text: String, (c, entity): &(&str, &str)| text.replace(c, entity);
    let text = ENTITIES.iter().fold(ops::text(value)?, escape);
    fits(1, text.len()).map(|()| safe(text.into()))
}

/// Returns what is put into markup. Numbers stay numbers, for a format to use.
pub fn inserted(value: &Value) -> Result<Value> {
    let item = |item: &Value| match item {
        Value::Text(_) => escaped(item),
        other => Ok(other.clone()),
    };
    Ok(match value {
        Value::List(items) => items.iter().map(item).collect::<Result<_>>()?,
        Value::Tuple(items) => Value::tuple(items.iter().map(item).collect::<Result<Vec<_>>>()?),
        Value::Map(map) => {
            let entries = map
                .iter()
                .map(|(key, value)| Ok((key.clone(), item(value)?)));
            entries.collect::<Result<wexec_vars::Map>>()?.into()
        }
        other => item(other)?,
    })
}

/// Calls a method of text on markup.
pub fn call(name: &str, method: Method, receiver: &Value, mut args: Args) -> Result<Value> {
    let first_inserted = match name {
        "format" | "join" => 0,
        "replace" => 1,
        _ => usize::MAX,
    };
    let named = args.named.iter_mut().map(|(_, value)| value);
    for value in args.positional.iter_mut().chain(named).skip(first_inserted) {
        *value = inserted(value)?;
    }
    method(receiver, args).map(safe)
}
