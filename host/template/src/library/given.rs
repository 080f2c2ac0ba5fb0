//! Reading inputs and arguments as the types that Python would insist on.

use std::sync::Arc;

pub(crate) use crate::fail;
use crate::{Args, Error, Result, ops};
use wexec_vars::{Map, Text, Value};

/// Fails for something that Ansible has and wexec does not.
pub fn unsupported<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::unsupported(message))
}

/// Returns a failure for a message, or for another error, which it keeps as its source.
pub fn failure(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::caused_by(why)
}

pub fn mistyped<T>(wanted: &str, value: &Value) -> Result<T> {
    let found = value.clone().defined()?.type_name();
    fail(format!("it needs {wanted}, not {found}"))
}

pub fn string(value: &Value) -> Result<&Text> {
    match value {
        Value::Text(text) => Ok(text),
        other => mistyped("text", other),
    }
}

pub fn whole(value: &Value) -> Result<i128> {
    match (ops::integer(value), value) {
        (Some(int), _) => Ok(int),
        (_, Value::BigInt(_)) => {
            unsupported("here a number of more than 128 bits is not supported")
        }
        _ => mistyped("a whole number", value),
    }
}

pub fn real(value: &Value) -> Result<f64> {
    ops::number(value).map_or_else(|| mistyped("a number", value), Ok)
}

pub fn list(value: &Value) -> Result<&[Value]> {
    value
        .as_list()
        .map_or_else(|| mistyped("a list", value), Ok)
}

pub fn mapping(value: &Value) -> Result<Arc<Map>> {
    value
        .as_map()
        .map_or_else(|| mistyped("a mapping", value), Ok)
}

pub fn is_mapping(value: &Value) -> bool {
    matches!(value, Value::Map(_) | Value::Object(_))
}

pub fn pair(first: impl Into<Value>, second: impl Into<Value>) -> Value {
    Value::tuple([first.into(), second.into()])
}

/// Returns a mapping's keys, each with its value.
pub fn entries(value: &Value) -> Result<Vec<Value>> {
    let map = mapping(value)?;
    let entries = map
        .iter()
        .map(|(key, item)| pair(key.clone(), item.clone()));
    Ok(entries.collect())
}

/// Returns `result`, after checking that there are no arguments.
pub fn bare<T>(args: Args, result: impl Into<T>) -> Result<T> {
    args.bind([]).map(|[]| result.into())
}

/// Returns the one argument that is required.
pub fn only(args: Args, name: &str) -> Result<Value> {
    let [value] = args.bind([name])?;
    value.required(name)
}

/// Takes all the arguments without names.
pub fn rest(args: &mut Args) -> Vec<Value> {
    std::mem::take(&mut args.positional)
}

/// An argument that may have been left out. `None` counts as left out, except to `required` and `flag`.
pub trait Given: Sized {
    fn required(self, name: &str) -> Result<Value>;
    fn given(self) -> Option<Value>;
    fn flag(self, default: bool) -> Result<bool>;

    fn whole_or(self, default: i128) -> Result<i128> {
        self.given().map_or(Ok(default), |value| whole(&value))
    }

    /// Returns a width or a count. One below zero is zero.
    fn size_or(self, default: usize) -> Result<usize> {
        let size = self.whole_or(default as i128)?;
        let size = usize::try_from(size.max(0)).unwrap_or(usize::MAX);
        ops::bounded(size, ops::MAX_BYTES).map(|()| size)
    }

    fn text_or(self, default: &str) -> Result<String> {
        let given = self.given();
        given.map_or_else(|| Ok(default.to_owned()), |value| ops::text(&value))
    }
}

impl Given for Option<Value> {
    fn required(self, name: &str) -> Result<Value> {
        self.ok_or_else(|| Error::new(format!("it needs the argument '{name}'")))
    }

    fn given(self) -> Option<Value> {
        self.filter(|value| !matches!(value, Value::Null))
    }

    fn flag(self, default: bool) -> Result<bool> {
        self.map_or(Ok(default), |value| ops::truthy(&value))
    }
}

/// Refuses a text of `count` pieces of `length` bytes that would be too long.
pub fn fits(count: usize, length: usize) -> Result<()> {
    ops::bounded(count.saturating_mul(length), ops::MAX_BYTES)
}

pub fn joined(parts: impl IntoIterator<Item = Result<String>>, separator: &str) -> Result<String> {
    let mut text = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        text += if index > 0 { separator } else { "" };
        text += &part?;
        fits(1, text.len())?;
    }
    Ok(text)
}
