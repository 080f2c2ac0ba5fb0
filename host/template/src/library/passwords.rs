//! Password hashes, and the filters `vault` and `unvault`.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use md5::{Digest, Md5};
use parking_lot::Mutex;
use wexec_vars::{Value, vault};

use super::bytes::content;
use super::given::*;
use super::random::Random;
use super::{Args, Context, Filter, Result};
use crate::ops;

const CRYPT_ALPHABET: &[u8] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MAX_PASSWORD_BYTES: usize = 4096;
const HASH_PARAMETERS: [&str; 5] = ["hashtype", "salt", "salt_size", "rounds", "ident"];

pub const FILTERS: &[Filter] = &[
    Filter::volatile("password_hash", password_hash).checked_by(|args| {
        let [kind, ..] = args.bind(HASH_PARAMETERS)?;
        Scheme::named(&kind.text_or("sha512")?).map(drop)
    }),
    Filter::volatile("vault", vault).checked_by(|args| vault_parameters(args).map(drop)),
    Filter::pure("unvault", |_, sealed, args| {
        let [secret, _] = args.bind(["secret", "vault_id"])?;
        let (sealed, secret) = (
            content(&sealed)?,
            content(&secret.required("secret")?)?.to_vec(),
        );
        if !vault::is_vault(&sealed) {
            return Ok(Value::decoded(&sealed));
        }
        Ok(Value::decoded(
            &vault::decrypt(&sealed, &secret).map_err(failure)?,
        ))
    }),
];

/// The hashes made so far, by setting and password. A hash is slow on purpose, and every host may
/// ask for the same one.
pub type PasswordHashes = Mutex<HashMap<(String, Vec<u8>), String>>;

/// A way to hash passwords.
#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Md5,
    Bcrypt,
    Sha256,
    Sha512,
}

impl Scheme {
    pub fn named(name: &str) -> Result<Scheme> {
        Ok(match name {
            "md5" | "md5_crypt" => Scheme::Md5,
            "bcrypt" | "blowfish" => Scheme::Bcrypt,
            "sha256" | "sha256_crypt" => Scheme::Sha256,
            "sha512" | "sha512_crypt" => Scheme::Sha512,
            _ => {
                return unsupported(format!(
                    "the hash '{name}' is not supported; use sha512, sha256, bcrypt or md5"
                ));
            }
        })
    }

    pub fn salt_size(self) -> usize {
        match self {
            Scheme::Md5 => 8,
            Scheme::Bcrypt => 22,
            Scheme::Sha256 | Scheme::Sha512 => 16,
        }
    }
}

fn password_hash(cx: &mut Context, password: Value, args: Args) -> Result<Value> {
    let [kind, salt, salt_size, rounds, ident] = args.bind(HASH_PARAMETERS)?;
    let scheme = Scheme::named(&kind.text_or("sha512")?)?;
    let (mut salt, most) = (salt.text_or("")?, scheme.salt_size());
    if salt.is_empty() {
        let (mut random, size) = (Random::new(None)?, salt_size.size_or(most)?.min(most + 1));
        salt = (0..size)
            .map(|_| char::from(CRYPT_ALPHABET[random.below(64) as usize]))
            .collect();
    }
    if salt.len() > most || !salt.bytes().all(|byte| CRYPT_ALPHABET.contains(&byte)) {
        return fail(format!(
            "the salt must be at most {most} letters, digits, dots and slashes"
        ));
    }
    let password = &*wexec_vars::raw_bytes::encode(string(&password)?);
    ops::bounded(password.len(), MAX_PASSWORD_BYTES)?;
    let (rounds, ident) = (rounds.given(), ident.text_or("2b")?);
    let key = (
        format!("{} {salt} {rounds:?} {ident}", scheme as u8),
        password.to_vec(),
    );
    if let Some(known) = cx.templar().password_hashes.lock().get(&key) {
        return Ok(known.as_str().into());
    }
    let hash = match scheme {
        Scheme::Md5 if rounds.is_some() => return fail("md5 takes no rounds"),
        Scheme::Md5 => md5_crypt(password, &salt),
        Scheme::Bcrypt => bcrypt(password, &salt, rounds.size_or(12)?, &ident)?,
        Scheme::Sha256 => sha_crypt(password, &salt, rounds.size_or(535_000)?, scheme)?,
        Scheme::Sha512 => sha_crypt(password, &salt, rounds.size_or(656_000)?, scheme)?,
    };
    cx.templar()
        .password_hashes
        .lock()
        .insert(key, hash.clone());
    Ok(hash.into())
}

fn bcrypt(password: &[u8], salt: &str, cost: usize, ident: &str) -> Result<String> {
    /// Each step doubles the time, and this one takes minutes.
    const MAX_COST: usize = 20;
    const SALT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::BCRYPT,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let version = match ident.trim_matches('$') {
        "2a" => bcrypt::Version::TwoA,
        "2b" => bcrypt::Version::TwoB,
        "2y" => bcrypt::Version::TwoY,
        _ => {
            return unsupported(format!(
                "the ident '{ident}' is not supported; use 2b, 2a or 2y"
            ));
        }
    };
    let Some(salt) = SALT
        .decode(salt)
        .ok()
        .and_then(|bytes| bytes.try_into().ok())
    else {
        return fail("the salt of bcrypt must have 22 characters");
    };
    if !(4..=MAX_COST).contains(&cost) {
        return fail(format!("the rounds of bcrypt must be from 4 to {MAX_COST}"));
    }
    let parts = bcrypt::hash_with_salt(password, cost as u32, salt)
        .map_err(|why| failure(why.to_string()))?;
    Ok(parts.format_for_version(version))
}

fn sha_crypt(password: &[u8], salt: &str, rounds: usize, scheme: Scheme) -> Result<String> {
    const MAX_ROUNDS: usize = 10_000_000;
    let (Ok(params), ..=MAX_ROUNDS) = (sha_crypt::Params::new(rounds as u32), rounds) else {
        return fail(format!("rounds must be from 1000 to {MAX_ROUNDS}"));
    };
    let (id, shift, digest) = match scheme {
        Scheme::Sha512 => (
            6,
            1,
            sha_crypt::sha512_crypt(password, salt.as_bytes(), params).to_vec(),
        ),
        _ => (
            5,
            2,
            sha_crypt::sha256_crypt(password, salt.as_bytes(), params).to_vec(),
        ),
    };
    // The crate spells a digest only for salts in base64. It takes a byte from each third of the
    // digest, rotating by `shift` each time.
    let third = digest.len() / 3;
    let triple =
        |index: usize| [2, 1, 0].map(|place| digest[index + third * ((place + index * shift) % 3)]);
    let bytes = Vec::from_iter(
        (0..third)
            .flat_map(triple)
            .chain(digest[third * 3..].iter().copied()),
    );
    let rounds = if rounds == 5000 {
        String::new()
    } else {
        format!("rounds={rounds}$")
    };
    Ok(format!("${id}${rounds}{salt}${}", crypt_text(&bytes)))
}

fn md5_crypt(password: &[u8], salt: &str) -> String {
    let of = |parts: &[&[u8]]| Md5::digest(parts.concat());
    let salted = of(&[password, salt.as_bytes(), password]);
    let filler = Vec::from_iter(salted.iter().copied().cycle().take(password.len()));
    let bits =
        (0..usize::BITS - password.len().leading_zeros()).map(|bit| password.len() >> bit & 1);
    let bits = Vec::from_iter(bits.map(|bit| if bit == 1 { 0 } else { password[0] }));
    let mut digest = of(&[password, b"$1$", salt.as_bytes(), &filler, &bits]);
    for round in 0..1000 {
        let unless_multiple = |of, part| if round % of == 0 { &[][..] } else { part };
        let (first, last) = if round % 2 == 1 {
            (password, &digest[..])
        } else {
            (&digest[..], password)
        };
        digest = of(&[
            first,
            unless_multiple(3, salt.as_bytes()),
            unless_multiple(7, password),
            last,
        ]);
    }
    let order = [12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11];
    format!(
        "$1${salt}${}",
        crypt_text(&order.map(|index| digest[index]))
    )
}

/// Spells bytes as `crypt` does, with the lowest bits first.
fn crypt_text(bytes: &[u8]) -> String {
    let letters = bytes.chunks(3).flat_map(|chunk| {
        let bits = chunk
            .iter()
            .rfold(0, |bits, byte| bits << 8 | usize::from(*byte));
        (0..=chunk.len()).map(move |place| char::from(CRYPT_ALPHABET[bits >> (6 * place) & 63]))
    });
    letters.collect()
}

fn vault_parameters(args: Args) -> Result<[Option<Value>; 3]> {
    let [secret, salt, label, wraps] = args.bind(["secret", "salt", "vault_id", "wrap_object"])?;
    if wraps.flag(false)? {
        return unsupported("wrap_object is not supported; write `!vault |` before the text");
    }
    Ok([secret, salt, label])
}

fn vault(_: &mut Context, plain: Value, args: Args) -> Result<Value> {
    let [secret, salt, label] = vault_parameters(args)?;
    let (plain, secret) = (
        content(&plain)?,
        content(&secret.required("secret")?)?.to_vec(),
    );
    let label = label.text_or("filter_default")?;
    let sealed = match salt.text_or("")? {
        salt if salt.is_empty() => vault::encrypt(&plain, &secret, Some(&label)),
        salt => vault::encrypt_with_salt(&plain, &secret, Some(&label), salt.as_bytes()),
    };
    Ok(sealed.map_err(failure)?.into())
}
