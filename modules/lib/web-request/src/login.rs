//! Logins: from the arguments, the URL or `~/.netrc`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use wexec_sdk::{files, system};

use crate::WebArgs;

pub(crate) struct Login {
    /// `user:password`
    pub pair: String,
    /// Whether it is sent before the server asks.
    pub is_unprompted: bool,
}

impl Login {
    pub fn header(&self) -> String {
        format!("Basic {}", STANDARD.encode(&self.pair))
    }
}

impl WebArgs {
    pub(crate) fn login(&self, url: &str) -> Option<Login> {
        let (user_info, server) = authority(url);
        let user = self.url_username.as_ref().filter(|user| !user.is_empty());
        let password = self.url_password.as_deref().unwrap_or_default();
        let in_url = user_info.map(|info| {
            let colon = if info.contains(':') { "" } else { ":" };
            format!("{}{colon}", percent_decode_str(info).decode_utf8_lossy())
        });
        if let Some(pair) = user.map(|user| format!("{user}:{password}")).or(in_url) {
            return Some(Login {
                pair,
                is_unprompted: self.force_basic_auth,
            });
        }
        if !self.use_netrc {
            return None;
        }
        let at_home = || Some(format!("{}/.netrc", system::var("HOME").ok()??).into());
        let netrc = files::read_to_string(self.netrc.clone().or_else(at_home)?).ok()?;
        Some(Login {
            pair: in_netrc(&netrc, server.split(':').next()?)?,
            is_unprompted: true,
        })
    }
}

/// Splits a URL's authority into the login before the `@`, and the server.
fn authority(url: &str) -> (Option<&str>, &str) {
    let (_, rest) = url.split_once("://").unwrap_or_default();
    let whole = rest.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    let parts = whole.rsplit_once('@');
    parts.map_or((None, whole), |(info, server)| (Some(info), server))
}

/// A URL without its `user:password@`.
pub fn without_login(url: &str) -> String {
    match authority(url) {
        (Some(info), _) => url.replacen(&format!("://{info}@"), "://", 1),
        _ => url.to_owned(),
    }
}

fn in_netrc(netrc: &str, host: &str) -> Option<String> {
    let lines = netrc.trim_start_matches('\u{feff}').lines();
    let lines = lines.filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace);
    let (mut applies, mut user, mut password) = (false, None, None);
    while let Some(word) = words.next() {
        let mut value = || words.next().map(|value| value.trim_matches('"'));
        match word {
            "machine" | "default" if applies => break,
            "machine" => applies = value()?.eq_ignore_ascii_case(host),
            "default" => applies = true,
            "login" | "user" if applies => user = value(),
            "password" if applies => password = value(),
            "login" | "user" | "password" => _ = value(),
            _ => {}
        }
    }
    Some(format!("{}:{}", user?, password?))
}
