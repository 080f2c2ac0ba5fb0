//! Reading typed values out of rendered arguments and keywords.

use std::time::Duration;

use wexec_vars::{Key, Map, Value};

use super::task_error::{Result, TaskError, fail};

/// Takes an action's arguments apart. One that is null counts as not given.
pub(crate) trait Take {
    fn take(&mut self, name: &str) -> Option<Value>;

    fn take_text(&mut self, name: &str) -> Option<String> {
        self.take(name).map(|value| value.to_string())
    }

    fn take_bool(&mut self, name: &str, default: bool) -> Result<bool> {
        let wrong = |it: &Value| {
            TaskError::new(format!("`{name}` must be true or false, not {}", it.repr()))
        };
        self.take(name).map_or(Ok(default), |value| {
            value.to_bool().ok_or_else(|| wrong(&value))
        })
    }

    fn take_number(&mut self, name: &str) -> Result<Option<f64>> {
        let convert = |value: Value| match seconds(&value) {
            Some(number) => Ok(number),
            None => fail!("`{name}` must be a number, not {}", value.repr()),
        };
        self.take(name).map(convert).transpose()
    }

    /// Takes a number of seconds.
    fn take_duration(&mut self, name: &str, default: u32) -> Result<Duration> {
        let seconds = self.take_number(name)?.unwrap_or(default.into());
        Ok(Duration::from_secs_f64(seconds))
    }

    /// Takes a list, or text with commas.
    fn take_texts(&mut self, name: &str) -> Vec<String> {
        match self.take(name) {
            Some(Value::List(items)) => items.iter().map(Value::to_string).collect(),
            Some(text) => (text.to_string().split(',').map(str::trim))
                .filter(|part| !part.is_empty())
                .map(str::to_owned)
                .collect(),
            None => Vec::new(),
        }
    }
}

impl Take for Map {
    fn take(&mut self, name: &str) -> Option<Value> {
        self.shift_remove(name)
            .filter(|value| *value != Value::Null)
    }
}

/// Returns a number that a `Duration` can hold as seconds.
pub(crate) fn seconds(value: &Value) -> Option<f64> {
    let seconds = value.to_string().trim().parse().ok();
    seconds.filter(|seconds| (0.0..1e9).contains(seconds))
}

pub(crate) fn require_name(name: &Key) -> Result<()> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match name {
        Key::Text(name) if is_name(name) => Ok(()),
        _ => Err(TaskError::new(format!(
            "'{name}' cannot name a variable; use letters, digits and underscores, and no digit first"
        ))),
    }
}

/// Returns a mapping of these entries, in their order.
pub(crate) fn map_of<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Map {
    Map::from_iter(entries.into_iter().map(|(key, value)| (key.into(), value)))
}

/// Returns the items of a list as text, or a single value as a list of one.
pub(crate) fn texts_of(value: &Value) -> Vec<String> {
    value.each().iter().map(Value::to_string).collect()
}

/// Returns the value's text, unless it is no text or holds a template.
pub(crate) fn plain_text(value: &Value) -> Option<&str> {
    if value.has_template() {
        None
    } else {
        value.as_str()
    }
}

/// Returns the texts in a list, or the one text.
pub(crate) fn words_in(value: &Value) -> impl Iterator<Item = &str> + Clone {
    value.each().iter().filter_map(Value::as_str)
}

/// Returns a value in which no text is a template.
pub(crate) fn as_data(value: &Value) -> Value {
    match value {
        Value::Text(text) => text.shared().clone().into(),
        Value::List(items) => items.iter().map(as_data).collect(),
        Value::Map(map) => {
            Map::from_iter(map.iter().map(|(key, it)| (key.clone(), as_data(it)))).into()
        }
        _ => value.clone(),
    }
}
