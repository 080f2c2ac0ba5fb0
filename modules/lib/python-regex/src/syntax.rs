//! Rewriting the places where Python's syntax and fancy-regex's differ.

use crate::template::octal;

/// For a pattern that is matched against one line at a time.
pub fn translate(pattern: &str) -> Result<String, String> {
    let mut out = String::new();
    let mut rest = pattern.as_bytes();
    let mut in_class = false;
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'\\' => escape(&mut rest, in_class, &mut out)?,
            b'[' if !in_class => {
                in_class = true;
                out.push('[');
                if let [b'^', after @ ..] = rest {
                    out.push('^');
                    rest = after;
                }
                if let [first @ (b']' | b'-'), after @ ..] = rest {
                    literal(*first, &mut out);
                    rest = after;
                }
            }
            b']' if in_class => {
                in_class = false;
                out.push(']');
            }
            // Python has no nested classes and no set operators.
            b'[' | b'&' | b'~' | b' ' | b'#' if in_class => literal(byte, &mut out),
            // Python's `$` also matches before a final newline.
            b'$' if !in_class => out += "(?m:$)",
            b'{' if !in_class && !is_repetition(rest) => literal(byte, &mut out),
            0x80.. => literal(byte, &mut out),
            _ => out.push(byte.into()),
        }
    }
    Ok(out)
}

fn escape(rest: &mut &[u8], in_class: bool, out: &mut String) -> Result<(), String> {
    if let Some(byte) = octal(rest) {
        literal(byte, out);
        return Ok(());
    }
    match *rest.split_off_first().ok_or("it ends in a backslash")? {
        b'Z' => *out += r"\z",
        b'b' if in_class => literal(8, out),
        known if b"AbBdDsSwWafnrtvx123456789".contains(&known) => out.extend(['\\', known.into()]),
        letter if letter.is_ascii_alphabetic() => {
            return Err(format!("bad escape \\{}", char::from(letter)));
        }
        other => literal(other, out),
    }
    Ok(())
}

fn literal(byte: u8, out: &mut String) {
    *out += &format!("\\x{byte:02x}");
}

/// Whether `{` before this text starts a count such as `{2,5}`.
fn is_repetition(text: &[u8]) -> bool {
    let length = text
        .iter()
        .take_while(|byte| byte.is_ascii_digit() || **byte == b',')
        .count();
    length > 0 && text.get(length) == Some(&b'}')
}
