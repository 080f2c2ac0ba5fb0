//! Saying how what was found differs from what was expected.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

/// The time after which a diff is still correct, but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

pub fn diff(subject: &str, expected: &str, found: &str) -> String {
    let changes = TextDiff::configure()
        .timeout(SEARCH_TIME)
        .diff_lines(expected, found);
    let mut unified = changes.unified_diff();
    let unified = unified.header("expected", "found").to_string();
    format!("{subject} differs:\n{}", unified.trim_end_matches('\n'))
}

pub fn mismatch(subject: &str, expected: impl ToString, found: impl ToString) -> String {
    let (expected, found) = (expected.to_string(), found.to_string());
    format!("{subject}: expected {expected}, found {found}")
}

/// Returns a message for each difference. A mapping that is found may have further keys, at any
/// depth.
pub fn values(subject: &str, expected: &Value, found: Option<&Value>) -> Vec<String> {
    let Some(found) = found else {
        return vec![mismatch(subject, expected, "no such key")];
    };
    match (expected, found) {
        (Value::Object(expected), Value::Object(found)) => (expected.iter())
            .flat_map(|(key, item)| values(&format!("{subject}.{key}"), item, found.get(key)))
            .collect(),
        (Value::Array(expected), Value::Array(found)) if expected.len() == found.len() => {
            let item =
                |(index, item)| values(&format!("{subject}[{index}]"), item, found.get(index));
            expected.iter().enumerate().flat_map(item).collect()
        }
        _ if expected == found => Vec::new(),
        (Value::Number(a), Value::Number(b))
            if a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64() =>
        {
            Vec::new()
        }
        (Value::Array(_), Value::Array(_)) => {
            let [expected, found] = [expected, found].map(|list| format!("{list:#}\n"));
            vec![diff(subject, &expected, &found)]
        }
        (Value::String(expected), Value::String(found)) if found.contains('\n') => {
            vec![diff(subject, expected, found)]
        }
        _ => vec![mismatch(subject, expected, found)],
    }
}
