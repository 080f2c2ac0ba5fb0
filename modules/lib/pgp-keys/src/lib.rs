//! Files of public OpenPGP keys, as apt trusts them. No signature is verified here: apt does that.

mod keyrings;
mod packet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wexec_sdk::http::Request;
use wexec_sdk::{Error, Result, bail};

pub use keyrings::Keyrings;
use packet::Packet;

const ID_DIGITS: usize = 16;
const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

/// A primary key with its user ids, subkeys and signatures.
#[derive(Clone, PartialEq)]
pub struct Key {
    /// The OpenPGP version of the primary key.
    pub version: u8,
    /// The fingerprints in upper-case hex: the primary key's, then those of the subkeys.
    pub fingerprints: Vec<String>,
    /// The time of expiry, in seconds since the epoch.
    pub expires: Option<i64>,
    bytes: Vec<u8>,
}

impl Key {
    /// Whether the key or a subkey has this id or fingerprint.
    pub fn has_id(&self, id: &str) -> bool {
        self.fingerprints.iter().any(|fingerprint| {
            fingerprint.ends_with(id) && id.len() > ID_DIGITS || key_id(fingerprint).ends_with(id)
        })
    }
}

/// The long id: the end of a version 4 fingerprint, and the start of a later one.
pub fn key_id(fingerprint: &str) -> &str {
    match fingerprint.len() {
        length @ ..=40 => &fingerprint[length.saturating_sub(ID_DIGITS)..],
        _ => &fingerprint[..ID_DIGITS],
    }
}

/// The keys in a binary or armored file.
pub fn parse(file: &[u8]) -> Result<Vec<Key>> {
    let keys = match file.first() {
        None => Some(Vec::new()),
        Some(0x98..=0x9a | 0xc6) => split(file),
        Some(_) => unarmor(file).and_then(|bytes| split(&bytes)),
    };
    keys.ok_or_else(|| Error::new("it holds something other than public OpenPGP keys"))
}

fn unarmor(file: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for block in String::from_utf8_lossy(file).split(BEGIN).skip(1) {
        let lines = block.split_once(END)?.0.lines().map(str::trim);
        let is_checksum = |line: &str| line.len() == 5 && line.starts_with('=');
        let data: String = lines
            .filter(|line| !line.contains(':') && !is_checksum(line))
            .collect();
        bytes.extend(STANDARD.decode(data).ok()?);
    }
    (!bytes.is_empty()).then_some(bytes)
}

fn split(mut rest: &[u8]) -> Option<Vec<Key>> {
    let mut keys = Vec::new();
    let (mut id, mut created, mut last_signed) = ([0; 8], 0, 0);
    while !rest.is_empty() {
        let packet = Packet::take(&mut rest)?;
        if packet.tag == packet::PUBLIC_KEY {
            let primary = u64::from_str_radix(key_id(&hex(&packet.fingerprint()?)), 16).ok()?;
            (id, created, last_signed) = (primary.to_be_bytes(), packet.created()?, 0);
            keys.push(Key {
                version: packet.version()?,
                fingerprints: Vec::new(),
                expires: None,
                bytes: Vec::new(),
            });
        }
        let key = keys.last_mut()?;
        match packet.tag {
            packet::TRUST => continue,
            packet::PUBLIC_KEY | packet::PUBLIC_SUBKEY => {
                key.fingerprints.push(hex(&packet.fingerprint()?));
            }
            packet::SIGNATURE => {
                let terms = packet.self_signature(&id);
                if let Some((signed, lifetime)) = terms.filter(|(signed, _)| *signed >= last_signed)
                {
                    last_signed = signed;
                    key.expires = (lifetime > 0).then_some(created + lifetime);
                }
            }
            _ => {}
        }
        key.bytes.extend(packet.whole);
    }
    Some(keys)
}

fn hex(bytes: &[u8]) -> String {
    let digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
    digits.concat()
}

pub fn binary(keys: &[Key]) -> Vec<u8> {
    keys.iter().flat_map(|key| &key.bytes).copied().collect()
}

pub fn armored(keys: &[Key]) -> Vec<u8> {
    let bytes = binary(keys);
    let step = |sum: u32, _| (sum << 1) ^ if sum & 0x80_0000 == 0 { 0 } else { 0x186_4cfb };
    let crc24 = bytes.iter().fold(0xb7_04ce, |sum, byte| {
        (0..8).fold(sum ^ (u32::from(*byte) << 16), step)
    });
    let lines: String = bytes
        .chunks(48)
        .map(|line| STANDARD.encode(line) + "\n")
        .collect();
    // Version 6 forbids the checksum, and programs from before it need one.
    let checksum = if keys.iter().all(|key| key.version == 6) {
        String::new()
    } else {
        format!("={}\n", STANDARD.encode(&crc24.to_be_bytes()[1..]))
    };
    format!("{BEGIN}\n\n{lines}{checksum}{END}\n").into_bytes()
}

/// The body of a successful answer.
pub fn download(url: &str, verify: bool) -> Result<Vec<u8>> {
    let response = Request::get(url).verify(verify).send()?;
    if response.status != 200 {
        bail!(
            "the key could not be downloaded: the server answered with status {}",
            response.status
        );
    }
    Ok(response.body)
}

/// Asks a key server, named as gpg takes it. Keys that were not asked for are dropped.
pub fn receive(server: &str, id: &str, verify: bool) -> Result<Vec<Key>> {
    let (scheme, host) = server.split_once("://").unwrap_or(("hkp", server));
    let host = host.trim_end_matches('/');
    let origin = match scheme {
        "hkp" if !host.contains(':') => format!("http://{host}:11371"),
        "hkp" | "http" => format!("http://{host}"),
        "hkps" | "https" => format!("https://{host}"),
        _ => bail!("a key server must speak hkp, hkps, http or https, not {scheme}"),
    };
    let answer = download(
        &format!("{origin}/pks/lookup?op=get&options=mr&search=0x{id}"),
        verify,
    )?;
    let mut keys = parse(&answer)
        .map_err(|why| Error::new(format!("the key server's answer is no key: {why}")))?;
    keys.retain(|key| key.has_id(id));
    if keys.is_empty() {
        bail!("the key server did not send the key {id}");
    }
    Ok(keys)
}
