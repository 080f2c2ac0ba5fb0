//! Python's backslash escapes.

/// Whether `\101` is an escape. It is in a literal; in `key=value` it is a back-reference.
#[derive(Clone, Copy, PartialEq)]
pub enum Octal {
    /// It is an octal escape.
    Decode,
    /// It stays as it is written.
    Keep,
}

/// Decodes the escapes in `text`. A backslash that starts none stays, so `\d` survives.
pub fn decode(text: &str, octal: Octal) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let (decoded, length) = escape(after, octal).unwrap_or(('\\', 0));
        out.push_str(before);
        out.push(decoded);
        rest = &after[length..];
    }
    out + rest
}

/// Returns the character that the text after a backslash stands for, and that text's length.
fn escape(text: &str, octal: Octal) -> Option<(char, usize)> {
    let hex = |digits: usize| {
        let code = text.get(1..=digits).filter(|code| !code.starts_with('+'))?;
        let decoded = char::from_u32(u32::from_str_radix(code, 16).ok()?)?;
        Some((decoded, digits + 1))
    };
    match text.chars().next()? {
        same @ ('\\' | '\'' | '"') => Some((same, 1)),
        'a' => Some(('\x07', 1)),
        'b' => Some(('\x08', 1)),
        'f' => Some(('\x0c', 1)),
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        'v' => Some(('\x0b', 1)),
        'x' => hex(2),
        'u' => hex(4),
        'U' => hex(8),
        '0'..='7' if octal == Octal::Decode => {
            let length = text.chars().take(3).take_while(|c| c.is_digit(8)).count();
            let code = u32::from_str_radix(&text[..length], 8).ok()?;
            Some((char::from_u32(code)?, length))
        }
        _ => None,
    }
}
