//! A body of the type `multipart/form-data`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use web_request::quoted;
use wexec_sdk::http::Request;
use wexec_sdk::{Error, Map, Result, Value, bail};

const KEYS: [&str; 5] = [
    "content",
    "content_base64",
    "filename",
    "mime_type",
    "multipart_encoding",
];
const BYTES_IN_A_BASE64_LINE: usize = 57;

pub fn add(request: Request, body: &Value) -> Result<Request> {
    let Value::Object(fields) = body else {
        bail!("the `body` of a multipart form must be a mapping");
    };
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(name, _)| *name);
    let (mut parts, mut digest) = (Vec::new(), sha1_smol::Sha1::new());
    for (name, value) in fields {
        let part = part(name, value)
            .map_err(|why| Error::new(format!("the field {name:?} of `body`: {why}")))?;
        digest.update(&part);
        parts.push(part);
    }
    // No part can hold the digest of them all.
    let boundary = digest.digest();
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend(format!("--{boundary}\r\n").bytes());
        bytes.extend(part);
        bytes.extend(b"\r\n");
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    let kind = format!("multipart/form-data; boundary={boundary}");
    Ok(request.header("content-type", kind).body(bytes))
}

fn part(name: &str, value: &Value) -> Result<Vec<u8>> {
    let field = match value {
        Value::Object(field) => field,
        Value::String(_) => &Map::from_iter([
            ("content".to_owned(), value.clone()),
            ("mime_type".to_owned(), "text/plain".into()),
        ]),
        _ => bail!("it must be text or a mapping"),
    };
    if let Some(key) = field.keys().find(|key| !KEYS.contains(&key.as_str())) {
        bail!("it has no key `{key}`; it takes {}", KEYS.join(", "));
    }
    let [content, encoded, path, kind, encoding] = KEYS.map(|key| match field.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.as_str())),
        Some(_) => Err(Error::new(format!("`{key}` must be text"))),
    });
    let file_name = path?.and_then(|path| path.rsplit('/').next());
    let kind = kind?.map_or_else(
        || crate::media_type::of(file_name.unwrap_or_default()),
        str::to_owned,
    );
    let mut head = [
        format!("Content-Type: {kind}"),
        format!("Content-Disposition: form-data; name={}", quoted(name)),
    ];
    head[1].extend(file_name.map(|name| format!("; filename={}", quoted(name))));
    if head.iter().any(|line| line.contains(char::is_control)) {
        bail!("its name, `filename` and `mime_type` may hold no control character");
    }
    let head = head.join("\r\n") + "\r\n\r\n";
    let is_base64 = match encoding? {
        None | Some("base64") => true,
        Some("7or8bit") => false,
        Some(other) => bail!("`multipart_encoding` must be base64 or 7or8bit, not {other:?}"),
    };
    let bytes = match (content?, encoded?) {
        (Some(text), None) => return Ok((head + text).into()),
        (None, Some(encoded)) => (STANDARD.decode(encoded))
            .map_err(|why| Error::new(format!("`content_base64` is wrong: {why}")))?,
        (Some(_), Some(_)) => bail!("`content` and `content_base64` exclude each other"),
        (None, None) if file_name.is_some() => bail!(
            "a `filename` on the target is not supported; `slurp` it, and give that as `content_base64`"
        ),
        (None, None) => bail!("it needs `content` or `filename`"),
    };
    if !is_base64 {
        return Ok([head.into_bytes(), bytes].concat());
    }
    let mut part = format!("Content-Transfer-Encoding: base64\r\n{head}");
    for line in bytes.chunks(BYTES_IN_A_BASE64_LINE) {
        STANDARD.encode_string(line, &mut part);
        part += "\r\n";
    }
    Ok(part.into())
}
