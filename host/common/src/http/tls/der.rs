//! As much of DER as taking a certificate or a key apart needs.

pub const OCTET_STRING: u8 = 0x04;
pub const SEQUENCE: u8 = 0x30;

#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub tag: u8,
    pub value: &'a [u8],
    /// The tag, the length and the value.
    pub whole: &'a [u8],
}

impl<'a> Element<'a> {
    /// The first element of `bytes`.
    pub fn read(bytes: &'a [u8]) -> Option<Element<'a>> {
        let (&[tag, first], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match first {
            0..=0x7f => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first & 0x7f))?;
                let push = |length: usize, digit: &u8| (length << 8) | usize::from(*digit);
                (digits.iter().fold(0, push), rest)
            }
            _ => return None,
        };
        Some(Element {
            tag,
            value: rest.get(..length)?,
            whole: &bytes[..bytes.len() - rest.len() + length],
        })
    }

    /// The elements that its value consists of.
    pub fn children(self) -> Option<Vec<Element<'a>>> {
        let (mut children, mut rest) = (Vec::new(), self.value);
        while !rest.is_empty() {
            let child = Element::read(rest)?;
            rest = &rest[child.whole.len()..];
            children.push(child);
        }
        Some(children)
    }
}

/// An element whose value is `parts`, one after another.
pub fn write(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let value = parts.concat();
    let length = value.len().to_be_bytes();
    let digits = &length[value.len().leading_zeros() as usize / 8..];
    let mut element = vec![tag];
    if value.len() < 0x80 {
        element.push(value.len() as u8);
    } else {
        element.push(0x80 | digits.len() as u8);
        element.extend(digits);
    }
    element.extend(value);
    element
}
