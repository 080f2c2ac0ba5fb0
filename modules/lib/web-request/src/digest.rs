//! Digest authentication with MD5, as in RFC 7616.

use http_challenge::Challenge;
use md5::{Digest, Md5};
use wexec_sdk::{Error, Result, bail};

use crate::login::Login;

/// The `Authorization` that answers the first of the server's `challenges` that we can.
pub(crate) fn authorization(
    login: &Login,
    (method, url): (&str, &str),
    challenges: &[Challenge],
) -> Result<String> {
    let is_md5 = |name: &str| name.eq_ignore_ascii_case("md5");
    let has_auth = |list: &str| list.split(',').any(|kind| kind.trim() == "auth");
    let Some(challenge) = challenges.iter().find(|challenge| {
        challenge.get("algorithm").is_none_or(is_md5) && challenge.get("qop").is_none_or(has_auth)
    }) else {
        bail!("the server wants digest authentication other than with MD5 and qop=auth");
    };
    let get = |name| challenge.get(name);
    let (Some(realm), Some(nonce)) = (get("realm"), get("nonce")) else {
        bail!("the server's digest challenge lacks `realm` or `nonce`");
    };
    let place = url.split('#').next().unwrap_or_default();
    let path = format!("/{}", place.splitn(4, '/').nth(3).unwrap_or_default());
    let (user, password) = login.pair.split_once(':').unwrap_or_default();
    let (secret, request) = (hash(&[user, realm, password]), hash(&[method, &path]));

    let mut header = format!("Digest username={}, algorithm=MD5", quoted(user));
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|why| Error::new(why.to_string()))?;
    let own_nonce = format!("{:032x}", u128::from_be_bytes(random));
    let response = match get("qop") {
        Some(_) => {
            header += &format!(", qop=auth, nc=00000001, cnonce=\"{own_nonce}\"");
            hash(&[&secret, nonce, "00000001", &own_nonce, "auth", &request])
        }
        None => hash(&[&secret, nonce, &request]),
    };
    let fields = [
        ("realm", realm),
        ("nonce", nonce),
        ("uri", &path),
        ("response", &response),
    ];
    let opaque = get("opaque").map(|opaque| ("opaque", opaque));
    for (name, value) in fields.into_iter().chain(opaque) {
        header += &format!(", {name}={}", quoted(value));
    }
    Ok(header)
}

fn hash(parts: &[&str]) -> String {
    let digest = Md5::digest(parts.join(":"));
    format!("{:032x}", u128::from_be_bytes(digest.into()))
}

/// Text in quotes, for a header.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
