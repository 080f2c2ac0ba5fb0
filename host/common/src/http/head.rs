//! A response's status line and headers, read as loosely as Python's `http.client` reads them.
//!
//! ureq takes only a strict head. So it is given one, in which each header that it would refuse
//! travels encoded as the value of [`CARRIER`]. [`headers`] takes them out again.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

const CARRIER: &str = "wexec-loose-header";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

pub struct Head {
    pub status: u16,
    pub bytes: Vec<u8>,
    /// Whether the server may take the body to end elsewhere than ureq does.
    pub is_ambiguous: bool,
}

/// Returns the strict form of a head, unless it does not start with a status line.
pub fn strict(head: &[u8]) -> Option<Head> {
    let mut lines = head.split_inclusive(|byte| *byte == b'\n');
    let (version, rest) = first_word(lines.next()?);
    let (status, reason) = first_word(rest);
    let status = str::from_utf8(status).ok()?.parse().ok()?;
    let is_old = matches!(version, b"HTTP/1.0" | b"HTTP/0.9");
    if !is_old && !version.starts_with(b"HTTP/1.") {
        return None;
    }
    let mut fields: Vec<(&[u8], Vec<u8>)> = Vec::new();
    let mut may_continue = false;
    for line in lines {
        if line.starts_with(b" ") || line.starts_with(b"\t") {
            if may_continue && let Some((_, value)) = fields.last_mut() {
                value.extend(line);
            }
        } else {
            let field = split_field(line);
            may_continue = field.is_some();
            fields.extend(field.map(|(name, value)| (name, value.to_vec())));
        }
    }

    let mut written = Vec::new();
    let (mut has_length, mut is_chunked, mut framings) = (false, false, 0);
    for (name, value) in &fields {
        let value = value.trim_ascii();
        let is_strict = match HeaderName::from_bytes(name)
            .as_ref()
            .map(HeaderName::as_str)
        {
            Ok("content-length") => {
                framings += 1;
                let is_number = str::from_utf8(value).is_ok_and(|text| text.parse::<u64>().is_ok());
                !std::mem::replace(&mut has_length, true) && is_number && value[0] != b'+'
            }
            Ok("transfer-encoding") => {
                framings += 1;
                value.eq_ignore_ascii_case(b"chunked") && !std::mem::replace(&mut is_chunked, true)
            }
            Ok(CARRIER) | Err(_) => false,
            Ok(_) => HeaderValue::from_bytes(value).is_ok(),
        };
        write_field(&mut written, name, value, is_strict);
    }
    if status >= 300 {
        write_field(&mut written, b":reason", reason.trim_ascii(), false);
    }
    let minor = u8::from(!is_old || is_chunked);
    let line = format!("HTTP/1.{minor} {status} \r\n");
    let bytes = [line.as_bytes(), &written, b"\r\n"].concat();
    let is_ambiguous = framings > 1 || is_old && is_chunked;
    Some(Head {
        status,
        bytes,
        is_ambiguous,
    })
}

fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    text.split_at((text.iter().position(u8::is_ascii_whitespace)).unwrap_or(text.len()))
}

fn split_field(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = line.iter().position(|byte| *byte == b':')?;
    let name = line[..colon].trim_ascii_end();
    let is_name = !name.is_empty() && name.iter().all(u8::is_ascii_graphic);
    is_name.then(|| (name, &line[colon + 1..]))
}

fn write_field(head: &mut Vec<u8>, name: &[u8], value: &[u8], is_strict: bool) {
    if is_strict {
        head.extend([name, b":", value, b"\r\n"].concat());
    } else {
        let field = [name, b"\n", value].concat();
        head.extend(format!("{CARRIER}:{}\r\n", percent_encode(&field, ESCAPED)).bytes());
    }
}

/// Returns the headers as the server sent them, with names in lower case. From status 300 on, the
/// reason phrase is among them as `:reason`.
pub fn headers(strict: &HeaderMap) -> Vec<(String, String)> {
    let field = |(name, value): (&HeaderName, &HeaderValue)| {
        if name != CARRIER {
            return (name.to_string(), text(value.as_bytes()));
        }
        let field = text(&Vec::from_iter(percent_decode(value.as_bytes())));
        let (name, value) = field.split_once('\n').unwrap_or_default();
        (name.to_ascii_lowercase(), value.to_owned())
    };
    strict.iter().map(field).collect()
}

/// Decodes a header. What is not UTF-8 is Latin-1, so no byte is lost.
fn text(bytes: &[u8]) -> String {
    let latin1 = |_| bytes.iter().copied().map(char::from).collect();
    str::from_utf8(bytes).map_or_else(latin1, str::to_owned)
}
