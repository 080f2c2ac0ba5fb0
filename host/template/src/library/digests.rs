//! Base64, hashes and password hashes.

use std::collections::HashMap;

use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD, URL_SAFE};
use base64::{Engine, alphabet};
use parking_lot::Mutex;
use sha2::Digest;

use super::bytes::{Encoding, Errors, content};
use super::given::*;
use super::random::Random;
use super::{Args, Context, Filter, Result};
use crate::ops;
use wexec_vars::Value;

const CRYPT_ALPHABET: &[u8] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub const FILTERS: &[Filter] = &[
    Filter::pure("b64encode", b64encode),
    Filter::pure("b64decode", b64decode),
    Filter::pure("md5", |_, value, args| bare(args, hash(&value, "md5")?)),
    Filter::pure("sha1", |_, value, args| bare(args, hash(&value, "sha1")?)).or(&["checksum"]),
    Filter::pure("hash", |_, value, args| {
        let [kind] = args.bind(["hashtype"])?;
        hash(&value, &kind.text_or("sha1")?).map(Value::from)
    }),
    Filter::pure("to_uuid", to_uuid),
    Filter::volatile("password_hash", password_hash),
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

/// Returns the number by which `crypt` knows a hash, and its default rounds.
pub fn crypt_scheme(kind: &str) -> Option<(u8, usize)> {
    match kind {
        "sha512" | "sha512_crypt" => Some((6, 656_000)),
        "sha256" | "sha256_crypt" => Some((5, 535_000)),
        _ => None,
    }
}

fn password_hash(cx: &mut Context, password: Value, args: Args) -> Result<Value> {
    const MAX_ROUNDS: usize = 10_000_000;
    const MAX_PASSWORD_BYTES: usize = 4096;
    let [kind, salt, salt_size, rounds] = args.bind(["hashtype", "salt", "salt_size", "rounds"])?;
    let kind = kind.text_or("sha512")?;
    let Some((id, default_rounds)) = crypt_scheme(&kind) else {
        return unsupported(format!(
            "the hash '{kind}' is not supported; use sha512 or sha256"
        ));
    };
    let mut salt = salt.text_or("")?;
    if salt.is_empty() {
        let (mut random, size) = (Random::new(None)?, salt_size.size_or(16)?.min(17));
        salt = (0..size)
            .map(|_| char::from(CRYPT_ALPHABET[random.below(64) as usize]))
            .collect();
    }
    if salt.len() > 16 || !salt.bytes().all(|byte| CRYPT_ALPHABET.contains(&byte)) {
        return fail("the salt must be at most 16 letters, digits, dots and slashes");
    }
    let (password, rounds) = (
        &*wexec_vars::raw_bytes::encode(string(&password)?),
        rounds.size_or(default_rounds)?,
    );
    ops::bounded(password.len(), MAX_PASSWORD_BYTES)?;
    let (Ok(params), ..=MAX_ROUNDS) = (sha_crypt::Params::new(rounds as u32), rounds) else {
        return fail(format!("rounds must be from 1000 to {MAX_ROUNDS}"));
    };
    let crypt = || match id {
        6 => crypt_text(
            &sha_crypt::sha512_crypt(password, salt.as_bytes(), params),
            1,
        ),
        _ => crypt_text(
            &sha_crypt::sha256_crypt(password, salt.as_bytes(), params),
            2,
        ),
    };
    let rounds = if rounds == 5000 {
        String::new()
    } else {
        format!("rounds={rounds}$")
    };
    let setting = format!("${id}${rounds}{salt}$");
    let mut known = cx.templar().password_hashes.lock();
    let digest = known.entry((setting.clone(), password.to_vec()));
    Ok((setting + digest.or_insert_with(crypt)).into())
}

/// The hashes made so far, by setting and password. A hash is slow on purpose, and every host may
/// ask for the same one.
pub type PasswordHashes = Mutex<HashMap<(String, Vec<u8>), String>>;

/// Spells a digest as SHA-crypt does, which the crate offers only for salts in base64. It takes a
/// byte from each third of the digest, rotating by `shift` each time.
fn crypt_text(digest: &[u8], shift: usize) -> String {
    let third = digest.len() / 3;
    let triple =
        |index: usize| [2, 1, 0].map(|place| digest[index + third * ((place + index * shift) % 3)]);
    let bytes: Vec<u8> = (0..third)
        .flat_map(triple)
        .chain(digest[third * 3..].iter().copied())
        .collect();
    let letters = bytes.chunks(3).flat_map(|chunk| {
        let bits = chunk
            .iter()
            .rfold(0, |bits, byte| bits << 8 | usize::from(*byte));
        (0..=chunk.len()).map(move |place| char::from(CRYPT_ALPHABET[bits >> (6 * place) & 63]))
    });
    letters.collect()
}
