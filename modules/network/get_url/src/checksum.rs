//! The digest that a download must have.

use wexec_sdk::files::Algorithm;
use wexec_sdk::{Result, bail};

use crate::Args;

pub struct Checksum {
    pub algorithm: Algorithm,
    pub digest: String,
}

pub fn expected(args: &Args) -> Result<Option<Checksum>> {
    let given = args.checksum.as_deref().unwrap_or_default().trim();
    if given.is_empty() {
        return Ok(None);
    }
    let (name, value) = given.split_once(':').unwrap_or_default();
    let algorithm = match &*name.to_lowercase() {
        "md5" => Algorithm::Md5,
        "sha1" => Algorithm::Sha1,
        "sha224" => Algorithm::Sha224,
        "sha256" => Algorithm::Sha256,
        "sha384" => Algorithm::Sha384,
        "sha512" => Algorithm::Sha512,
        _ => bail!(
            "`checksum` must be ALGORITHM:DIGEST or ALGORITHM:URL, with md5, sha1, sha224, sha256, sha384 or sha512"
        ),
    };
    let mut digest = if value.contains("://") {
        listed(args, value.trim())?
    } else {
        value.to_owned()
    };
    digest.retain(char::is_alphanumeric);
    digest.make_ascii_lowercase();
    if digest.is_empty() || !digest.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        bail!("the checksum must be hexadecimal");
    }
    Ok(Some(Checksum { algorithm, digest }))
}

fn listed(args: &Args, url: &str) -> Result<String> {
    let send = |request: &_| args.web.send(request);
    let response = args.web.fetch(("GET", url), args.timeout, Ok, send)?;
    let shown = web_request::without_login(url);
    if response.status != 200 {
        bail!(
            "cannot get the checksum from {shown}: {}",
            web_request::summary(&response)
        );
    }
    let name = web_request::last_name(&args.url);
    match find(&String::from_utf8_lossy(&response.body), &name) {
        Some(digest) => Ok(digest.to_owned()),
        None => bail!("Unable to find a checksum for file '{name}' in '{shown}'"),
    }
}

/// Reads a lone digest, lines of `DIGEST  NAME`, or lines of `SHA256 (NAME) = DIGEST`.
fn find<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    let list = list.trim_start_matches('\u{feff}').trim();
    if !list.contains(char::is_whitespace) {
        return Some(list);
    }
    list.lines().map(str::trim).find_map(|line| {
        let (digest, file) = match line.rsplit_once(") = ") {
            Some((start, digest)) => (digest, start.split_once('(')?.1),
            None => line.split_once(char::is_whitespace)?,
        };
        let file = file.trim_start().trim_start_matches('*');
        (file.trim_start_matches("./") == name).then_some(digest)
    })
}
