//! Reading a result that a stranger wrote.

use wexec_manifest::Map;

/// A parsed value takes some forty times the two bytes that can spell it, so size is no bound.
const MOST_VALUES: usize = 5_000_000;

/// The error reads on from "the result".
pub fn parse_result(json: &str) -> Result<Map, String> {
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
