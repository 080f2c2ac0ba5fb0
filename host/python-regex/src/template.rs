//! Replacement text, as in Python's `Match.expand`.

/// Fills in a replacement. `group` returns the text of a group by its name or number, or `None` if
/// there is no such group.
pub fn expand<'a>(
    template: &str,
    group: impl Fn(&str) -> Option<&'a [u8]>,
) -> Result<Vec<u8>, String> {
    let group = |name: &[u8]| {
        let name = String::from_utf8_lossy(name);
        group(&name).ok_or_else(|| format!("the pattern has no group {name}"))
    };
    let mut out = Vec::new();
    let mut rest = template.as_bytes();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'\\' {
            out.push(byte);
        } else if let Some(byte) = octal(&mut rest) {
            out.push(byte);
        } else {
            let length = match rest {
                [] => return Err("it ends in a backslash".to_owned()),
                [b'g', b'<', name @ ..] => {
                    let end = name
                        .iter()
                        .position(|byte| *byte == b'>')
                        .ok_or("\\g< lacks its >")?;
                    out.extend(group(&name[..end])?);
                    end + 3
                }
                [b'1'..=b'9', more @ ..] => {
                    let digits = if more.first().is_some_and(u8::is_ascii_digit) {
                        2
                    } else {
                        1
                    };
                    out.extend(group(&rest[..digits])?);
                    digits
                }
                [other, ..] => {
                    match br"abfnrtv\".iter().position(|known| known == other) {
                        Some(index) => out.push(b"\x07\x08\x0c\n\r\t\x0b\\"[index]),
                        None if other.is_ascii_alphabetic() => {
                            return Err(format!("bad escape \\{}", char::from(*other)));
                        }
                        None => out.extend([b'\\', *other]),
                    }
                    1
                }
            };
            rest = &rest[length..];
        }
    }
    Ok(out)
}

/// Takes the digits of an octal escape, which start with 0 or are three. Others name a group.
pub fn octal(rest: &mut &[u8]) -> Option<u8> {
    let count = rest
        .iter()
        .take(3)
        .take_while(|digit| matches!(digit, b'0'..=b'7'))
        .count();
    if count < 3 && !rest.starts_with(b"0") {
        return None;
    }
    let digits = rest.split_off(..count)?;
    Some(
        digits
            .iter()
            .fold(0, |value: u8, digit| value.wrapping_mul(8) + (digit - b'0')),
    )
}
