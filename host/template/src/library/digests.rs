//! Base64 and hashes.

use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD, URL_SAFE};
use base64::{Engine, alphabet};
use sha2::Digest;

use super::bytes::{Encoding, Errors, content};
use super::given::*;
use super::{Args, Context, Filter, Result};
use crate::ops;
use wexec_vars::Value;

pub const FILTERS: &[Filter] = &[
    Filter::pure("b64encode", b64encode).checked_by(|args| base64_options(args).map(drop)),
    Filter::pure("b64decode", b64decode).checked_by(|args| base64_options(args).map(drop)),
    Filter::pure("md5", |_, value, args| bare(args, hash(&value, "md5")?)),
    Filter::pure("sha1", |_, value, args| bare(args, hash(&value, "sha1")?)).or(&["checksum"]),
    Filter::pure("hash", |_, value, args| {
        chosen_hash(&value, args).map(Value::from)
    })
    .checked_by(|args| chosen_hash(&"".into(), args).map(drop)),
    Filter::pure("to_uuid", to_uuid),
];

/// Returns the text's encoding, and whether the alphabet is that for URLs.
fn base64_options(args: Args) -> Result<(Encoding, bool)> {
    let [encoding, is_url_safe] = args.bind(["encoding", "urlsafe"])?;
    let encoding = Encoding::named(&encoding.text_or("utf-8")?)?;
    Ok((encoding, is_url_safe.flag(false)?))
}

fn b64encode(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let (encoding, is_url_safe) = base64_options(args)?;
    let bytes = match &value {
        Value::Bytes(bytes) => bytes.to_vec(),
        other => encoding.encode(&ops::text(other)?, Errors::Escape)?,
    };
    fits(1, bytes.len())?;
    Ok(if is_url_safe {
        URL_SAFE.encode(bytes)
    } else {
        STANDARD.encode(bytes)
    }
    .into())
}

fn b64decode(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let ((encoding, is_url_safe), mut text) = (base64_options(args)?, ops::decoded(&value)?);
    if is_url_safe {
        text = text.replace('-', "+").replace('_', "/");
    }
    text.retain(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    // Python stops after the padding.
    if let Some(padding) = text.find('=') {
        text.truncate(padding.next_multiple_of(4));
    }
    let bytes = (LENIENT.decode(text)).map_err(|_| failure("the text is not valid base64"))?;
    encoding.decode(&bytes, Errors::Escape).map(Value::from)
}

fn chosen_hash(value: &Value, args: Args) -> Result<String> {
    let [kind] = args.bind(["hashtype"])?;
    hash(value, &kind.text_or("sha1")?)
}

fn hash(value: &Value, kind: &str) -> Result<String> {
    let text = content(value)?;
    Ok(match &*kind.to_lowercase() {
        "md5" => hex::encode(md5::Md5::digest(text)),
        "sha1" => hex::encode(sha1::Sha1::digest(text)),
        "sha224" => hex::encode(sha2::Sha224::digest(text)),
        "sha256" => hex::encode(sha2::Sha256::digest(text)),
        "sha384" => hex::encode(sha2::Sha384::digest(text)),
        "sha512" => hex::encode(sha2::Sha512::digest(text)),
        _ => {
            return unsupported(format!(
                "the hash '{kind}' is not supported; use md5, sha1, sha224, sha256, sha384 or sha512"
            ));
        }
    })
}

fn to_uuid(_: &mut Context, name: Value, args: Args) -> Result<Value> {
    let [namespace] = args.bind(["namespace"])?;
    let namespace = namespace.text_or("361E6D51-FAEC-444A-9079-341386DA8E2E")?;
    let mut bytes = [0; 16];
    hex::decode_to_slice(namespace.replace(['-', '{', '}'], ""), &mut bytes)
        .map_err(|_| failure("the namespace is not a UUID"))?;
    let mut digest = sha1::Sha1::new_with_prefix(bytes)
        .chain_update(content(&name)?)
        .finalize();
    digest[6] = digest[6] & 0x0f | 0x50;
    digest[8] = digest[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|part| hex::encode(&digest[part]))
        .join("-")
        .into())
}
