//! Digest authentication with MD5, as in RFC 7616.

use md5::{Digest, Md5};
use wexec_sdk::{Error, Result, bail};

use crate::login::Login;

/// The `Authorization` that answers the first of the server's `challenges` that we can.
pub(crate) fn authorization(
    login: &Login,
    (method, url): (&str, &str),
    challenges: &[Vec<(String, String)>],
) -> Result<String> {
    let is_md5 = |name: &str| name.eq_ignore_ascii_case("md5");
    let has_auth = |list: &str| list.split(',').any(|kind| kind.trim() == "auth");
    let Some(challenge) = challenges.iter().find(|challenge| {
        value(challenge, "algorithm").is_none_or(is_md5)
            && value(challenge, "qop").is_none_or(has_auth)
    }) else {
        bail!("the server wants digest authentication other than with MD5 and qop=auth");
    };
    let get = |name| value(challenge, name);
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

/// The parameters of each digest challenge in a `WWW-Authenticate` header.
pub(crate) fn challenges(header: &str) -> Vec<Vec<(String, String)>> {
    let mut all: Vec<(String, Vec<_>)> = Vec::new();
    for item in items(header) {
        let (before, value) = item.split_once('=').unwrap_or((&item, ""));
        let before = before.to_lowercase();
        let mut words = before.split_whitespace().map(str::to_owned);
        let name = item.contains('=').then(|| words.next_back()).flatten();
        all.extend(words.next().map(|scheme| (scheme, Vec::new())));
        if let (Some(name), Some((_, parameters))) = (name, all.last_mut()) {
            parameters.push((name, value.trim().to_owned()));
        }
    }
    all.retain(|(scheme, _)| scheme == "digest");
    all.into_iter().map(|(_, parameters)| parameters).collect()
}

/// Splits at the commas outside quotes, and takes the quotes off.
fn items(header: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => item.extend(characters.next()),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            other => item.push(other),
        }
    }
    items.push(item);
    items
}

fn value<'a>(challenge: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let found = challenge.iter().find(|(known, _)| known == name);
    found.map(|(_, value)| value.as_str())
}

fn hash(parts: &[&str]) -> String {
    let digest = Md5::digest(parts.join(":"));
    format!("{:032x}", u128::from_be_bytes(digest.into()))
}

/// Text in quotes, for a header.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
