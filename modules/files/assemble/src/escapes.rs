//! The escapes of Python's byte strings.

use wexec_sdk::{Result, bail};

pub fn decode(mut text: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while !text.is_empty() {
        let (byte, length) = match text {
            [b'\\'] => bail!("`delimiter` ends in a backslash; write it twice"),
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'0'..=b'7', ..] => {
                let (value, digits) = number(&text[1..], 8, 3);
                (Some(value), 1 + digits)
            }
            [b'\\', b'x', digits @ ..] => match number(digits, 16, 2) {
                (value, 2) => (Some(value), 4),
                _ => bail!("`\\x` in `delimiter` needs two hexadecimal digits"),
            },
            [b'\\', letter, ..] => match b"abfnrtv\\'\"".iter().position(|it| it == letter) {
                Some(index) => (Some(b"\x07\x08\x0c\n\r\t\x0b\\'\""[index]), 2),
                None => (Some(b'\\'), 1),
            },
            _ => (Some(text[0]), 1),
        };
        bytes.extend(byte);
        text = &text[length..];
    }
    Ok(bytes)
}

/// The low byte of the number that starts `text`, and how many digits it has.
fn number(text: &[u8], radix: u8, max_digits: usize) -> (u8, usize) {
    let digit = |byte: &u8| u8::try_from(char::from(*byte).to_digit(radix.into())?).ok();
    let digits = text.iter().take(max_digits).map_while(digit);
    digits.fold((0, 0), |(value, count): (u8, _), digit| {
        (value.wrapping_mul(radix).wrapping_add(digit), count + 1)
    })
}
