//! What `.encode()` gives. Bytes are an object within a template, and text in its result.

use std::sync::Arc;

use super::given::*;
use super::{Args, Method, Result};
use crate::template::call::downcast;
use crate::{Object, Value};

struct Bytes(Vec<u8>);

impl Object for Bytes {
    fn get(&self, _: &str) -> Option<Value> {
        None
    }

    fn keys(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn count(&self) -> usize {
        self.0.len()
    }
}

pub fn of(value: &Value) -> Option<&[u8]> {
    downcast::<Bytes>(value).map(|bytes| &*bytes.0)
}

pub fn text(bytes: &[u8]) -> Result<Value> {
    let text = str::from_utf8(bytes).map(Value::from);
    text.map_err(|_| failure("the bytes are not UTF-8 text; use `| b64encode` or `.hex()`"))
}

pub fn method(name: &str) -> Option<Method> {
    Some(match name {
        "hex" => |bytes, args| bare(args, hex::encode(of(bytes).unwrap_or_default())),
        "decode" => |bytes, args| {
            let ([encoding], bytes) = (args.bind(["encoding"])?, of(bytes).unwrap_or_default());
            match &*spelled(encoding)? {
                "utf8" => text(bytes),
                "ascii" if bytes.is_ascii() => text(bytes),
                "ascii" => fail("the bytes are not ASCII"),
                "latin1" | "iso88591" => {
                    Ok(String::from_iter(bytes.iter().copied().map(char::from)).into())
                }
                other => unsupported(other, "utf-8, ascii or latin-1"),
            }
        },
        _ => return None,
    })
}

pub fn encode(text: &Value, args: Args) -> Result<Value> {
    let ([encoding, errors], text) = (args.bind(["encoding", "errors"])?, string(text)?);
    let (encoding, errors) = (spelled(encoding)?, errors.text_or("strict")?);
    let narrow = |highest: u8| {
        let byte = |c: char| match u8::try_from(c).ok().filter(|byte| *byte <= highest) {
            Some(byte) => Some(Ok(byte)),
            None if errors == "ignore" => None,
            None if errors == "replace" => Some(Ok(b'?')),
            None => Some(fail(format!(
                "a character is not in {encoding}; `errors` may be ignore or replace"
            ))),
        };
        text.chars().filter_map(byte).collect::<Result<_>>()
    };
    let bytes: Vec<u8> = match &*encoding {
        "utf8" => text.as_bytes().to_vec(),
        "ascii" => narrow(0x7f)?,
        "latin1" | "iso88591" => narrow(0xff)?,
        "utf16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        other => return unsupported(other, "utf-8, ascii, latin-1 or utf-16-le"),
    };
    fits(1, bytes.len()).map(|()| Value::object(Bytes(bytes)))
}

/// An encoding's name, without what its spellings differ in.
pub fn spelled(encoding: Option<Value>) -> Result<String> {
    let name = encoding.text_or("utf-8")?;
    Ok(name.to_lowercase().replace(['-', '_'], ""))
}

pub fn unsupported<T>(encoding: &str, known: &str) -> Result<T> {
    fail(format!(
        "the encoding '{encoding}' is not supported; use {known}"
    ))
}
