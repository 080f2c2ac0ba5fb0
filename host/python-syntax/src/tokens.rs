//! As much of Python's syntax as it takes to tell code from comments and strings.

/// A piece of code. Comments and spaces are left out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    /// A name, a keyword or a number.
    Word(&'a str),
    /// A string as it is written, without its first and last quote.
    Text(&'a str),
    /// Any other byte, such as a newline that is not within brackets or after a backslash.
    Sign(u8),
}

/// Splits code into its tokens.
pub fn tokens(source: &[u8]) -> Vec<Token<'_>> {
    let mut rest = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || *byte > 0x7f;
    let (mut tokens, mut depth) = (Vec::new(), 0_usize);
    while let Some(&byte) = rest.first() {
        let length = match byte {
            b' ' | b'\t' | b'\r' | b'\x0c' => 1,
            b'\n' if depth > 0 => 1,
            b'#' => rest.iter().take_while(|byte| **byte != b'\n').count(),
            b'\\' => escape_length(rest),
            b'"' | b'\'' => {
                let length = string_length(rest);
                let text = rest.get(1..length - 1).map(str::from_utf8);
                tokens.extend(text.into_iter().flatten().map(Token::Text));
                length
            }
            _ if is_in_word(&byte) => {
                let length = rest.iter().take_while(|byte| is_in_word(byte)).count();
                tokens.extend(str::from_utf8(&rest[..length]).map(Token::Word));
                length
            }
            _ => {
                match byte {
                    b'(' | b'[' | b'{' => depth += 1,
                    b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                tokens.push(Token::Sign(byte));
                1
            }
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    tokens
}

fn escape_length(text: &[u8]) -> usize {
    if text.starts_with(b"\\\r\n") { 3 } else { 2 }
}

/// Returns the length of the string at the start. Even in a raw one, a backslash escapes a quote.
fn string_length(text: &[u8]) -> usize {
    let is_long = text.starts_with(&[text[0]; 3]);
    let quote = &text[..if is_long { 3 } else { 1 }];
    let mut at = quote.len();
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\\' => at += escape_length(&text[at..]),
            b'\n' if !is_long => return at,
            _ if byte == quote[0] && text[at..].starts_with(quote) => return at + quote.len(),
            _ => at += 1,
        }
    }
    at
}
