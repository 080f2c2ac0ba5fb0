//! Finding the `user:password@` of URLs in a text.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use crate::MASK;

/// Returns where the logins are, without their `@`. The user of `ssh://git@host` is no secret, and
/// `docker://app@sha256:1f` has no login.
pub fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut parts = text.split("://");
    let mut before = parts.next().unwrap_or_default();
    let mut end = before.len();
    parts.filter_map(move |part| {
        let (start, is_ssh) = (end + "://".len(), before.ends_with("ssh"));
        // In JSON or HTML the URL ends with its quotes, and an address may follow without a blank.
        let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || c == '+';
        let quote = before.trim_end_matches(is_in_scheme).chars().next_back();
        let quote = quote.filter(|c| matches!(c, '"' | '\''));
        (before, end) = (part, start + part.len());
        let url = part.split(char::is_whitespace).next()?;
        let url = &url[..quote
            .and_then(|it| closing_quote(url, it))
            .unwrap_or(url.len())];
        let (login, rest) = url.split_at(login_length(url)?);
        let is_digest = rest.starts_with("@sha256:");
        (!is_digest && (!is_ssh || login.contains(':'))).then_some(start..start + login.len())
    })
}

/// Finds the quote that ends a URL. A quote inside a word is part of a password.
fn closing_quote(url: &str, quote: char) -> Option<usize> {
    let mut places = url.match_indices(quote).map(|(at, _)| at);
    places.find(|at| url[at + 1..].starts_with([',', ':', ']', '}', '>']))
}

/// Returns the length of the login in a URL that is given without its scheme and `://`.
fn login_length(url: &str) -> Option<usize> {
    let server_end = |from: usize| from + url[from..].find('/').unwrap_or(url.len() - from);
    let server = &url[..server_end(0)];
    server.rfind('@').or_else(|| {
        // What follows a colon and is no port is a password, whose slash was not escaped.
        let (host, port) = server.split_once(':')?;
        let is_port = host.starts_with('[') || port.bytes().all(|byte| byte.is_ascii_digit());
        if is_port {
            return None;
        }
        url[..server_end(url.find('@')?)].rfind('@')
    })
}

/// Masks the login of every URL in the text.
pub fn without_logins(text: &str) -> Cow<'_, str> {
    let (mut out, mut shown) = (String::new(), 0);
    for login in logins(text) {
        out.extend([&text[shown..login.start], MASK]);
        shown = login.end;
    }
    if shown == 0 {
        return text.into();
    }
    (out + &text[shown..]).into()
}

/// Masks the login of every URL in every text of a value.
pub fn mask_logins(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = without_logins(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mask_logins),
        Value::Object(map) => map.values_mut().for_each(mask_logins),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::without_logins;

    #[test]
    fn logins_leave_urls_and_nothing_else_does() {
        for (text, masked) in [
            (
                "git clone https://ann:p@ss@git.test/a@b ftp://x.test/ a@b",
                "git clone https://********@git.test/a@b ftp://x.test/ a@b",
            ),
            (
                "https://token@a,http://b:c@d",
                "https://********@a,http://********@d",
            ),
            ("http://ann:a/b@c@x.test/d@e", "http://********@x.test/d@e"),
            ("ssh://git:é@x.test", "ssh://********@x.test"),
            ("['http://a:b'c@d','e@f']", "['http://********@d','e@f']"),
        ] {
            assert_eq!(without_logins(text), masked);
        }
        for text in [
            "ssh://git@x.test/a",
            "http://x.test:80/@a",
            "http://[::1]/@a",
            "docker://app:1@sha256:1f",
            r#"{"site":"http://x.test:80","mail":"a@b"}"#,
        ] {
            assert_eq!(without_logins(text), text);
        }
    }
}
