//! Reading YAML 1.1, as Kubernetes' tools do: `yes` is true and `0644` is octal.
//!
//! No error quotes the text, since that may hold a secret.

use std::collections::BTreeMap;

use libyaml_safer::{Event, EventData, ScalarStyle};
use wexec_sdk::{Error, Map, Result, Value, bail};
use yaml_input::{LAST_BREAK, Parser};

const MAX_DEPTH: usize = 128;
/// The limit on what anchors keep and aliases repeat, counted as JSON.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// Returns each document that is not empty. JSON is YAML too.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    let text = text.trim_start_matches('\u{feff}');
    // JSON may have tabs and surrogate pairs where the parser takes none.
    if let Ok(document @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) {
        return Ok(vec![document]);
    }
    if let Some((at, why)) = yaml_input::forbidden_character(text) {
        bail!("line {}: {why}", text[..at].split('\n').count());
    }
    if let Some(spaced) = yaml_input::with_spaced_commas(text) {
        read(&spaced)?;
    }
    read(text)
}

fn read(text: &str) -> Result<Vec<Value>> {
    let mut reader = Reader {
        parser: yaml_input::parser(text),
        text,
        anchors: BTreeMap::new(),
        copied: 0,
    };
    let mut all = Vec::new();
    loop {
        match reader.next()?.data {
            EventData::StreamEnd => return Ok(all),
            EventData::DocumentStart { .. } => {
                reader.anchors.clear();
                all.extend(reader.value(0)?.filter(|document| !document.is_null()));
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a>,
    text: &'a str,
    anchors: BTreeMap<String, Value>,
    copied: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event> {
        self.parser.parse().map_err(|error| {
            let line = error.problem_mark().unwrap_or_default().line + 1;
            Error::new(format!("line {line} is not YAML: {}", error.problem()))
        })
    }

    /// Reads the next value, or returns `None` at the end of a list or a mapping.
    fn value(&mut self, depth: usize) -> Result<Option<Value>> {
        let event = self.next()?;
        let line = event.start_mark.line + 1;
        if yaml_input::is_tag_before_comma(&event, self.text) {
            bail!("line {line} has a tag with no value; put quotes around text that starts with !");
        }
        let (anchor, value) = match event.data {
            EventData::Alias { anchor } => match self.anchors.get(&anchor).cloned() {
                Some(value) => return self.count_copy(&value, depth, line).map(|()| Some(value)),
                None => bail!("line {line} has an alias with no anchor; put the text in quotes"),
            },
            EventData::Scalar {
                anchor,
                tag,
                mut value,
                style,
                ..
            } => {
                if event.end_mark.index > self.text.len() as u64 && value.ends_with(LAST_BREAK) {
                    value.pop();
                }
                let core = tag
                    .as_deref()
                    .map(|tag| tag.strip_prefix("tag:yaml.org,2002:"));
                let value = match core {
                    None if style == ScalarStyle::Plain => plain(value),
                    Some(Some("int" | "float" | "bool" | "null")) => plain(value),
                    None | Some(Some("str" | "timestamp")) => value.into(),
                    Some(_) => bail!("line {line} has a tag that is not supported; remove it"),
                };
                (anchor, value)
            }
            EventData::SequenceStart { .. } | EventData::MappingStart { .. }
                if depth >= MAX_DEPTH =>
            {
                return Err(too_deep(line));
            }
            EventData::SequenceStart { anchor, .. } => {
                let items = std::iter::from_fn(|| self.value(depth + 1).transpose());
                (anchor, items.collect::<Result<Value>>()?)
            }
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth + 1, line)?),
            _ => return Ok(None),
        };
        if let Some(anchor) = anchor {
            self.count_copy(&value, depth, line)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(Some(value))
    }

    fn mapping(&mut self, depth: usize, line: u64) -> Result<Value> {
        let mut map = Map::new();
        while let Some(key) = self.value(depth)? {
            match (key, self.value(depth)?.unwrap_or_default()) {
                (key, Value::Object(other)) if key == "<<" => merge(&mut map, other),
                (key, Value::Array(others)) if key == "<<" => {
                    for other in others {
                        let Value::Object(other) = other else {
                            bail!("the mapping from line {line} merges what is not a mapping");
                        };
                        merge(&mut map, other);
                    }
                }
                (Value::Array(_) | Value::Object(_), _) => {
                    bail!(
                        "the mapping from line {line} has a key that is not text; is it a template?"
                    )
                }
                (Value::String(key), value) => drop(map.insert(key, value)),
                (key, value) => drop(map.insert(key.to_string(), value)),
            }
        }
        Ok(map.into())
    }

    fn count_copy(&mut self, value: &Value, depth: usize, line: u64) -> Result<()> {
        self.copied += value.to_string().len();
        if self.copied > MAX_COPIED_BYTES {
            bail!("by line {line}, aliases repeat more than 16 MiB; write the values out");
        }
        if depth + height(value) > MAX_DEPTH {
            return Err(too_deep(line));
        }
        Ok(())
    }
}

fn too_deep(line: u64) -> Error {
    Error::new(format!("line {line} is nested more than {MAX_DEPTH} deep"))
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

fn merge(map: &mut Map, other: Map) {
    for (key, value) in other {
        map.entry(key).or_insert(value);
    }
}

fn plain(text: String) -> Value {
    match text.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => number(&text).unwrap_or(text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let digits = unsigned.replace('_', "");
    if digits.contains('.') {
        let has_bare_exponent = digits.contains(['e', 'E']) && !digits.contains(['+', '-']);
        let float: f64 = digits.parse().ok()?;
        return (float.is_finite() && !has_bare_exponent).then(|| (float * sign as f64).into());
    }
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, &digits[..]),
        _ => (10, &digits[..]),
    };
    let whole = i64::from_str_radix(digits, radix).ok()?;
    (!digits.starts_with(['-', '+'])).then(|| (whole * sign).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use wexec_sdk::json;

    #[test]
    fn scalars_have_the_types_of_yaml_1_1() {
        let text = "[0644, 0x1f, -1_000, 1.5, 1.0e+3, yes, Off, ~, '1', !!str 2, 1.2.3, 1e3, 089, 500m, .]";
        let typed = json!([
            420, 31, -1000, 1.5, 1000.0, true, false, null, "1", "2", "1.2.3", "1e3", "089",
            "500m", "."
        ]);
        assert_eq!(documents(text).unwrap(), [typed]);
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "---\n# none\n---\na: &x {b: 1, c: 2}\nd:\n  c: 3\n  <<: *x\n---\n80: |\n  one\n  two\n";
        let expected = [
            json!({"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}),
            json!({"80": "one\ntwo\n"}),
        ];
        for text in [
            clean.to_owned(),
            format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n")),
        ] {
            assert_eq!(documents(&text).unwrap(), expected);
        }
        assert_eq!(documents("a: |\n  b").unwrap(), [json!({"a": "b"})]);
    }

    #[test]
    fn bombs_are_refused() {
        let level = |n: usize| format!("a{}: &a{0} [*a{n}, *a{n}, *a{n}, *a{n}]\n", n + 1);
        let wide = format!(
            "a0: &a0 {}\n{}",
            "x".repeat(9999),
            String::from_iter((0..30).map(level))
        );
        assert!(documents(&wide).unwrap_err().to_string().contains("16 MiB"));
        let deep = documents(&"- ".repeat(5000));
        assert!(deep.unwrap_err().to_string().contains("nested"));
    }

    #[test]
    fn no_text_makes_it_panic() {
        let pieces = [
            "a", ": ", "- ", "\n", "  ", "[", "]", "{", "}", ", ", "&x ", "*x", "|", ">", "'",
            "\"", "---", "#", "<<", "0", "\u{e9}", "\t", "? ", "\\", "!", "!!str", ",", "%", "!<",
            "%TAG ", "%41", "?", ":", "\r", "\0", "\u{2028}", "\u{85}", "...",
        ];
        let mut seed = 7u64;
        let mut piece = || {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            pieces[(seed >> 33) as usize % pieces.len()]
        };
        let texts = (0..200_000).map(|n| String::from_iter((0..n % 12).map(|_| piece())));
        assert!(texts.filter(|text| documents(text).is_ok()).count() > 1000);
    }
}
