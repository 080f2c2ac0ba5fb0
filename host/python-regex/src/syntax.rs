//! Rewriting the places where Python's syntax and fancy-regex's differ.

use crate::template::octal;

/// Returns the pattern in fancy-regex's syntax. `dollar` stands for `$`, which in Python also
/// matches before a final newline.
pub fn translate(pattern: &str, dollar: &str, is_for_bytes: bool) -> Result<String, String> {
    let mut out = String::new();
    let mut rest = pattern.as_bytes();
    let mut in_class = false;
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'\\' if rest.first().is_some_and(|next| !next.is_ascii()) => {}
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
            b'$' if !in_class => out += dollar,
            b'{' if !in_class && !is_repetition(rest) => literal(byte, &mut out),
            0x80.. if is_for_bytes => literal(byte, &mut out),
            0x80.. => {
                let start = pattern.len() - rest.len() - 1;
                let end = pattern.ceil_char_boundary(start + 1);
                out += &pattern[start..end];
                rest = &pattern.as_bytes()[end..];
            }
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
        known if b"AbBdDsSwWafnrtvxuU123456789".contains(&known) => {
            out.extend(['\\', known.into()])
        }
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
