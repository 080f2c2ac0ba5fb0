//! JSON from outside, without what a [`Value`](crate::Value) would lose.

use std::borrow::Cow;

use crate::raw_bytes;

/// The only key of an object that stands for a number. The engine makes it a number again.
const NUMBER_MARK: &str = "__wexec_number";

/// Rewrites JSON that is to be parsed and put into a result, so that a playbook sees what Python
/// would: every digit of a large whole number, `NaN`, `Infinity`, and `\udce9` as a byte.
///
/// ```
/// # fn main() -> wexec_sdk::Result<()> {
/// let id: wexec_sdk::Value = wexec_sdk::exact_json("18446744073709551617").parse()?;
/// assert!(id.to_string().contains("18446744073709551617"));
/// # Ok(())
/// # }
/// ```
pub fn exact_json(json: &str) -> Cow<'_, str> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (mut exact, mut copied, mut at, mut is_in_text) = (String::new(), 0, 0, false);
    while let rest @ [first, ..] = &json.as_bytes()[at..] {
        let (length, replacement) = match (is_in_text, rest) {
            (_, [b'"', ..]) => {
                is_in_text = !is_in_text;
                (1, None)
            }
            // The second half of a surrogate pair is no byte.
            (
                true,
                [
                    b'\\',
                    b'u',
                    b'd' | b'D',
                    b'8' | b'9' | b'a' | b'b' | b'A' | b'B',
                    ..,
                ],
            ) => (8, None),
            (true, [b'\\', ..]) => match json.get(at..at + 6).and_then(escaped_byte) {
                Some(c) => (6, Some(c.to_string())),
                None => (2, None),
            },
            (false, _) if is_in_word(first) => {
                let word = &json[at..][..rest.iter().take_while(|byte| is_in_word(byte)).count()];
                let marked = || format!(r#"{{"{NUMBER_MARK}":"{word}"}}"#);
                (word.len(), is_beyond_json(word).then(marked))
            }
            _ => (1, None),
        };
        if let Some(replacement) = replacement {
            exact.extend([&json[copied..at], &replacement]);
            copied = at + length;
        }
        at = json.len().min(at + length);
    }
    match copied {
        0 => json.into(),
        _ => (exact + &json[copied..]).into(),
    }
}

fn escaped_byte(escape: &str) -> Option<char> {
    let unit = u16::from_str_radix(escape.strip_prefix("\\u")?, 16).ok()?;
    let [high, byte] = unit.to_be_bytes();
    if high != 0xdc || byte.is_ascii() {
        return None;
    }
    raw_bytes::stand_in(byte)
}

fn is_beyond_json(word: &str) -> bool {
    let digits = word.strip_prefix('-').unwrap_or(word);
    let is_whole =
        digits.starts_with(|c| c != '0') && digits.bytes().all(|byte| byte.is_ascii_digit());
    matches!(word, "NaN" | "Infinity" | "-Infinity")
        || is_whole && word.parse::<i64>().is_err() && word.parse::<u64>().is_err()
}
