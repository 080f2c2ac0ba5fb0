//! Reading a result that a stranger wrote.

use serde::Deserialize;

/// A parsed value takes some forty times the two bytes that can spell it, so size is no bound.
const MOST_VALUES: usize = 5_000_000;

/// `T` is some kind of map. The error reads on from "the result".
pub fn parse_result<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    if json.len() > MOST_VALUES && count_values(json) > MOST_VALUES {
        return Err(format!("holds more than {MOST_VALUES} values"));
    }
    serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => "is not a JSON object".to_owned(),
        false => format!("is not valid JSON: {error}"),
    })
}

fn count_values(json: &str) -> usize {
    let mut bytes = json.bytes();
    let (mut count, mut in_text) = (0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_text = !in_text,
            b'\\' => drop(bytes.next()),
            b',' | b'[' | b'{' if !in_text => count += 1,
            _ => {}
        }
    }
    count
}
