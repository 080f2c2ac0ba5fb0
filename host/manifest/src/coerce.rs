//! Ansible's conversions of a given value to a declared type. `None` means that it does not fit.

use serde_json::Value;

use crate::{Map, python};

/// Reads a text as Ansible reads a boolean, ignoring case and the blanks around it.
///
/// Ansible takes the numbers 1.0 and 0.0 as booleans, but not the texts `"1.0"` and `"0.0"`. A
/// caller that holds a float must therefore compare it, and not print it.
pub fn to_bool(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
        "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
        _ => None,
    }
}

pub fn boolean(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::Number(number) => match number.as_f64()? {
            1.0 => Some(true),
            0.0 => Some(false),
            _ => None,
        },
        Value::String(text) => to_bool(text),
        _ => None,
    }
}

pub fn integer(value: &Value) -> Option<i64> {
    let exact = match value {
        Value::String(text) => text.trim().replace('_', "").parse().ok(),
        other => other.as_i64(),
    };
    // Beyond 2^53 a float no longer says which whole number was meant.
    let whole = |float: &f64| float.fract() == 0.0 && float.abs() <= (1u64 << 53) as f64;
    exact.or_else(|| float(value).filter(whole).map(|float| float as i64))
}

pub fn float(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(flag) => Some(f64::from(*flag)),
        Value::String(text) => text.trim().replace('_', "").parse().ok(),
        other => other.as_f64(),
    }
    .filter(|float| float.is_finite())
}

pub fn list(value: &Value) -> Option<Vec<Value>> {
    match value {
        Value::Array(items) => Some(items.clone()),
        Value::String(text) => Some(text.split(',').map(Value::from).collect()),
        Value::Number(_) | Value::Bool(_) => Some(vec![python::text(value).into()]),
        _ => None,
    }
}

pub fn dict(value: &Value) -> Option<Map> {
    match value {
        Value::Object(map) => Some(map.clone()),
        Value::String(text) if text.trim_start().starts_with('{') => serde_json::from_str(text)
            .or_else(|_| serde_json::from_str(&python_literal_as_json(text)))
            .ok(),
        Value::String(text) if text.contains('=') => pairs(text),
        _ => None,
    }
}

pub fn choice<'a>(value: &Value, choices: &'a [String]) -> Option<&'a String> {
    let text = python::text(value);
    choices.iter().find(|choice| **choice == text).or_else(|| {
        // YAML reads an unquoted `yes` as a boolean, where the choice was meant.
        let flag = ["False", "True"].iter().position(|word| *word == text)? == 1;
        let mut fitting = choices.iter().filter(|it| to_bool(it) == Some(flag));
        fitting.next().xor(fitting.next())
    })
}

/// Parses a mapping written as `a=1, b="x y"`.
fn pairs(text: &str) -> Option<Map> {
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut chars = text.trim().chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', _) => words.last_mut()?.extend(chars.next()),
            ('\'' | '"', None) => quote = Some(c),
            (c, Some(open)) if c == open => quote = None,
            (',' | ' ', None) => words.push(String::new()),
            _ => words.last_mut()?.push(c),
        }
    }
    words
        .iter()
        .filter(|word| !word.is_empty())
        .map(|word| word.split_once('='))
        .map(|pair| pair.map(|(key, value)| (key.to_owned(), value.into())))
        .collect()
}

/// Rewrites `{'a': True}` as JSON. A mapping that went through a template arrives in that form.
fn python_literal_as_json(text: &str) -> String {
    let mut out = String::new();
    let mut rest = text;
    while let Some(start) = rest.find(['\'', '"']) {
        out.push_str(&json_constants(&rest[..start]));
        let mut chars = rest[start..].chars();
        let quote = chars.next();
        out.push('"');
        while let Some(c) = chars.next().filter(|c| Some(*c) != quote) {
            match c {
                '"' => out.push_str("\\\""),
                '\\' => match chars.next() {
                    Some('\'') => out.push('\''),
                    Some('x') => out.push_str("\\u00"),
                    other => out.extend(std::iter::once('\\').chain(other)),
                },
                c => out.push(c),
            }
        }
        out.push('"');
        rest = chars.as_str();
    }
    out + &json_constants(rest)
}

fn json_constants(code: &str) -> String {
    code.replace("True", "true")
        .replace("False", "false")
        .replace("None", "null")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_float_is_a_boolean_but_its_text_is_not() {
        let values = [
            json!(1.0),
            json!(0.0),
            json!("1.0"),
            json!("0.0"),
            json!(" Yes "),
        ];
        let read = values.map(|value| super::boolean(&value));
        assert_eq!(read, [Some(true), Some(false), None, None, Some(true)]);
    }
}
