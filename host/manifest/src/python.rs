//! Values as Python prints them, which is how Ansible turns them into text.

use std::fmt::Write;

use serde_json::Value;

/// Prints a value as Python's `str` does.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => repr(other),
    }
}

/// Splits a text as Python's `str.splitlines` does.
pub fn splitlines(mut text: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_end =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let end = text.find(is_end).unwrap_or(text.len());
        let next = text.ceil_char_boundary(end + 1 + usize::from(text[end..].starts_with("\r\n")));
        let line = &text[..if keep_ends { next } else { end }];
        text = &text[next..];
        (next > 0).then_some(line)
    })
}

/// Prints a value as Python's `repr` does.
pub fn repr(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => float_repr(float),
            _ => number.to_string(),
        },
        Value::String(text) => quoted(text),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(repr).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(map) => {
            let pairs: Vec<_> = map
                .iter()
                .map(|(key, value)| format!("{}: {}", quoted(key), repr(value)))
                .collect();
            format!("{{{}}}", pairs.join(", "))
        }
    }
}

/// Prints a float as Python's `repr` does.
pub fn float_repr(float: f64) -> String {
    // Both languages print the shortest digits, and change to an exponent at the same sizes.
    let text = format!("{float:?}").to_lowercase();
    match text.split_once('e').map(|(a, b)| (a, b.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut out = String::from(quote);
    for c in text.chars() {
        if let Some(byte) = crate::raw_bytes::byte_of(c) {
            let _ = write!(out, "\\udc{byte:02x}");
            continue;
        }
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if c == quote || c == '\\' => out.extend(['\\', c]),
            c if c.is_control() => drop(write!(out, "\\x{:02x}", c as u32)),
            c => out.push(c),
        }
    }
    out.push(quote);
    out
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn prints_as_python_does() {
        let value = json!([1, 1.0, 1e16, 1.5e-5, true, null, "it's", {"k": "a\n"}]);
        assert_eq!(
            super::text(&value),
            r#"[1, 1.0, 1e+16, 1.5e-05, True, None, "it's", {'k': 'a\n'}]"#
        );
    }
}
