//! Numbers and strings, which Jinja writes as Python does.

use wexec_vars::escapes::{Octal, decode};
use wexec_vars::{MAX_DIGITS, Value};

use super::{Parsed, mistake};
use crate::{Error, Result};

/// Returns `text` after its first digits, each of which may have one `_` before it.
fn skip_digits(mut text: &str, radix: u32) -> &str {
    let is_digit = |c: char| c.is_digit(radix);
    while let Some(rest) = (text.strip_prefix('_').unwrap_or(text)).strip_prefix(is_digit) {
        text = rest;
    }
    text
}

/// Returns `text` after the decimal number that it starts with, if it does.
fn after_decimal(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(|c: char| c.is_ascii_digit())?;
    Some(skip_digits(rest, 10))
}

/// Returns the length of the float that `text` starts with, if it does.
pub fn float_length(text: &str) -> Option<usize> {
    let after_whole = after_decimal(text)?;
    let after_fraction = after_whole.strip_prefix('.').and_then(after_decimal);
    let exponent = (after_fraction.unwrap_or(after_whole)).strip_prefix(['e', 'E']);
    let after_exponent =
        exponent.and_then(|it| after_decimal(it.strip_prefix(['+', '-']).unwrap_or(it)));
    Some(text.len() - after_exponent.or(after_fraction)?.len())
}

/// Returns the radix of the whole number that `text` starts with, and the text after its prefix.
fn radix(text: &str) -> (u32, &str) {
    let radix = match text.as_bytes() {
        [b'0', b'b' | b'B', ..] => 2,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'x' | b'X', ..] => 16,
        _ => return (10, text),
    };
    if skip_digits(&text[2..], radix).len() < text.len() - 2 {
        (radix, &text[2..])
    } else {
        (10, text)
    }
}

/// Returns the length of the whole number that `text` starts with.
pub fn integer_length(text: &str, line: usize) -> Parsed<usize> {
    let (radix, digits) = radix(text);
    let written = &text[..text.len() - skip_digits(digits, radix).len()];
    if radix == 10 && written.starts_with('0') && written.contains(|c| !matches!(c, '0' | '_')) {
        let problem = format!("a number cannot start with 0; for a mode, write '{written}'");
        return mistake(line, problem);
    }
    Ok(written.len())
}

pub fn integer(written: &str, line: usize) -> Parsed<Value> {
    let (radix, digits) = radix(written);
    match Value::from_digits(&digits.replace('_', ""), radix) {
        Some(value) => Ok(value),
        None => mistake(line, format!("a number has more than {MAX_DIGITS} digits")),
    }
}

pub fn float(written: &str) -> Value {
    (written.replace('_', "").parse()).map_or(Value::Null, Value::Float)
}

/// Returns the length of the string that `text` starts with, or `None` if it is not closed.
pub fn quoted_length(text: &str) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while *bytes.get(at)? != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

/// Decodes the escapes of a string. The inner error is for one that parses and is not supported.
pub fn unescape(written: &str, line: usize) -> Parsed<Result<String>> {
    let (mut usual, mut rest) = (String::new(), written);
    while let Some((before, after)) = rest.split_once('\\') {
        usual += before;
        let mut chars = after.chars();
        let escaped = chars.next().unwrap_or('\\');
        rest = chars.as_str();
        let digits = match escaped {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ => 0,
        };
        let is_hex = |code: &str| code.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !rest.get(..digits).is_some_and(is_hex) {
            let problem = format!("`\\{escaped}` needs {digits} hex digits; write `\\\\{escaped}`");
            return mistake(line, problem);
        }
        match (escaped, u32::from(escaped)) {
            ('\n', _) => {}
            ('U', _) if u32::from_str_radix(&rest[..digits], 16).is_ok_and(|it| it > 0x10ffff) => {
                return mistake(line, r"`\U` names no character; write `\\U`");
            }
            ('N', _) if !(rest.starts_with('{') && rest.contains('}')) => {
                return mistake(line, r"`\N` needs a name in braces; write `\\N`");
            }
            ('N', _) => {
                let why = r"`\N{...}` in a string is not supported; write `\u` and the code";
                return Ok(Err(Error::unsupported(why)));
            }
            (_, ..0x80) => usual.extend(['\\', escaped]),
            // Jinja spells such a character as an escape first, and the backslash escapes that.
            (_, code @ ..0x100) => usual += &format!(r"\\x{code:02x}"),
            (_, code @ ..0x10000) => usual += &format!(r"\\u{code:04x}"),
            (_, code) => usual += &format!(r"\\U{code:08x}"),
        }
    }
    Ok(Ok(decode(&(usual + rest), Octal::Decode)))
}
