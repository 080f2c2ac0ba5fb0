//! Finding a server's own words in its answer.

use crate::Value;

const MAX_CHARS: usize = 500;
/// The keys under which servers put their messages, the most telling first.
const KEYS: [&str; 11] = [
    "default_message",
    "message",
    "messages",
    "error_description",
    "detail",
    "errors",
    "error",
    "value",
    "title",
    "reason",
    "error_type",
];

pub fn of_json(body: &Value) -> String {
    one_line(&find(body))
}

fn find(value: &Value) -> String {
    let is_said = |text: &String| !text.is_empty();
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(find).filter(is_said)).join("; "),
        Value::Object(map) => {
            let mut candidates = KEYS.iter().filter_map(|key| map.get(*key)).map(find);
            candidates.find(is_said).unwrap_or_default()
        }
        _ => String::new(),
    }
}

/// The title of an HTML page, or else its first heading, or else its text.
pub fn of_page(body: &[u8]) -> String {
    let page = String::from_utf8_lossy(&body[..body.len().min(1 << 16)]);
    let lower = page.to_ascii_lowercase();
    let element = |name: &str| {
        let start = lower.find(&format!("<{name}"))?;
        let length = lower[start..].find(&format!("</{name}"))?;
        Some(&page[start..start + length])
    };
    let mut pieces = (element("title").or(element("h1")).unwrap_or(&page)).split('<');
    let before_tags = pieces.next();
    let after_tags = pieces.map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    one_line(&Vec::from_iter(before_tags.into_iter().chain(after_tags)).join(" "))
}

/// Shortens a text to one line. It cuts at a word's end, since a part of a secret would not be
/// masked.
fn one_line(text: &str) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if line.len() + word.len() > MAX_CHARS {
            return line + "...";
        }
        line.extend([word, " "]);
    }
    line.pop();
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    #[test]
    fn the_servers_words_are_found() {
        let nested = json!({"type": "x", "value": {"messages": [
            {"id": "a", "default_message": "One."}, {"default_message": "Two\nlines."}]}});
        assert_eq!(of_json(&nested), "One.; Two lines.");
        let bare = json!({"error_type": "NOT_FOUND", "messages": []});
        assert_eq!(of_json(&bare), "NOT_FOUND");
        assert_eq!(of_json(&json!({"code": 3})), "");
    }

    #[test]
    fn a_page_becomes_one_line() {
        let page = b"<html><head><style>p {}</style></head>\n<H1 a=b>Not <b>here</b></H1>x";
        assert_eq!(of_page(page), "Not here");
        assert_eq!(of_page(b"<title>\n503 Down</title><h1>x</h1>"), "503 Down");
        assert_eq!(of_page(b"no route\r\n"), "no route");
        assert!(of_page("w\u{e9} ".repeat(90_000).as_bytes()).len() < 510);
    }
}
