//! The envelope and the cipher: PBKDF2, AES-256 in counter mode, and HMAC-SHA256.

use aes::Aes256;
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{DEFAULT_LABEL, VaultError};

const MAGIC: &[u8] = b"$ANSIBLE_VAULT;";
const ROUNDS: u32 = 10_000;
const BLOCK: usize = 16;
const LINE: usize = 80;
/// How many bytes [`is_vault`] looks at.
pub(crate) const HEADER_REACH: usize = 256;

/// Returns the text from the header on. An editor may have put a BOM or blank lines before it.
fn from_header(bytes: &[u8]) -> &[u8] {
    (bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).trim_ascii_start()
}

/// Returns whether the bytes start with a vault's header.
pub fn is_vault(bytes: &[u8]) -> bool {
    from_header(&bytes[..bytes.len().min(HEADER_REACH)]).starts_with(MAGIC)
}

/// Returns the header's fields after the first, and the body.
fn split(vault: &[u8]) -> Result<(Vec<&str>, &str), VaultError> {
    let rest = from_header(vault).strip_prefix(MAGIC);
    let text = str::from_utf8(rest.ok_or(VaultError::NotVault)?).or(Err(VaultError::Damaged))?;
    let (header, body) = text.split_once(['\n', '\r']).ok_or(VaultError::Damaged)?;
    Ok((header.split(';').map(str::trim).collect(), body))
}

/// Returns the vault id in a header of format 1.2.
pub fn label(vault: &[u8]) -> Option<&str> {
    split(vault).ok()?.0.get(2).copied()
}

fn keys(password: &[u8], salt: &[u8]) -> (Ctr128BE<Aes256>, Hmac<Sha256>) {
    let keys = pbkdf2::pbkdf2_hmac_array::<Sha256, 80>(password, salt, ROUNDS);
    (
        Ctr128BE::new_from_slices(&keys[..32], &keys[64..]).expect("the lengths are fixed"),
        Hmac::new_from_slice(&keys[32..64]).expect("HMAC takes any key"),
    )
}

/// Returns a vault: of format 1.2 if there is a label other than `default`, or else of 1.1.
pub fn encrypt(plain: &[u8], password: &[u8], label: Option<&str>) -> Result<String, VaultError> {
    let mut salt = [0; 32];
    getrandom::fill(&mut salt).map_err(VaultError::Random)?;
    encrypt_with_salt(plain, password, label, &salt)
}

/// Works as [`encrypt`], but gives the same vault each time, which tells when two are equal.
pub fn encrypt_with_salt(
    plain: &[u8],
    password: &[u8],
    label: Option<&str>,
    salt: &[u8],
) -> Result<String, VaultError> {
    let mut vault = match label.filter(|label| !["", DEFAULT_LABEL].contains(label)) {
        Some(label) if label.contains(|c: char| c == ';' || c.is_control()) => {
            return Err(VaultError::Label);
        }
        Some(label) => format!("$ANSIBLE_VAULT;1.2;AES256;{label}\n"),
        None => "$ANSIBLE_VAULT;1.1;AES256\n".to_owned(),
    };
    let (mut cipher, mac) = keys(password, salt);
    let padding = BLOCK - plain.len() % BLOCK;
    let mut data = [plain, &[padding as u8; BLOCK][..padding]].concat();
    cipher.apply_keystream(&mut data);
    let tag = mac.chain_update(&data).finalize().into_bytes();
    let body = hex::encode([salt, &tag[..], &data].map(hex::encode).join("\n"));
    for start in (0..body.len()).step_by(LINE) {
        vault.extend([&body[start..body.len().min(start + LINE)], "\n"]);
    }
    Ok(vault)
}

/// Returns a vault's content.
pub fn decrypt(vault: &[u8], password: &[u8]) -> Result<Vec<u8>, VaultError> {
    let (header, body) = split(vault)?;
    if !matches!(header[..], ["1.1" | "1.2", "AES256", ..]) {
        return Err(VaultError::Unsupported);
    }
    let [salt, tag, mut data] = parts(body).ok_or(VaultError::Damaged)?;
    let (mut cipher, mac) = keys(password, &salt);
    (mac.chain_update(&data).verify_slice(&tag)).or(Err(VaultError::WrongPassword))?;
    cipher.apply_keystream(&mut data);
    let padding = data.last().map_or(0, |last| usize::from(*last));
    if !(1..=BLOCK.min(data.len())).contains(&padding) {
        return Err(VaultError::Damaged);
    }
    data.truncate(data.len() - padding);
    Ok(data)
}

fn parts(body: &str) -> Option<[Vec<u8>; 3]> {
    let lines = hex::decode(body.split_ascii_whitespace().collect::<String>()).ok()?;
    let parts = lines.splitn(3, |byte| *byte == b'\n').map(hex::decode);
    parts.collect::<Result<Vec<_>, _>>().ok()?.try_into().ok()
}
