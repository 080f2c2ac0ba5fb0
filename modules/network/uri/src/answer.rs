//! An answer as keys of the result.

use std::borrow::Cow;

use wexec_sdk::http::Response;
use wexec_sdk::{Map, Result, Value};

use crate::{charset, location};

/// Keys that steer the engine, which no server may set with a header.
const RESERVED: [&str; 12] = [
    "changed",
    "deprecations",
    "diff",
    "effects",
    "failed",
    "json",
    "output_cut",
    "rc",
    "results",
    "skipped",
    "unreachable",
    "warnings",
];

pub fn is_json(response: &Response) -> bool {
    let kind = response.header("content-type").unwrap_or_default();
    let kind = kind.split([';', ',']).next().unwrap_or_default();
    let kind = kind.trim().to_lowercase();
    ["/json", "+json", "/javascript"]
        .iter()
        .any(|end| kind.ends_with(end))
}

/// Returns the result's keys for a response. `url` is the one that was asked for.
pub fn keys(response: &Response, url: &str, with_content: bool) -> Result<Map> {
    let (mut keys, mut cookies) = (Map::new(), Map::new());
    for (name, value) in response
        .headers
        .iter()
        .filter(|(name, _)| name != ":reason")
    {
        let key = name.replace('-', "_");
        let pair = value.split(';').next().and_then(|it| it.split_once('='));
        if let Some((cookie, value)) = pair
            && name == "set-cookie"
        {
            cookies.insert(cookie.trim().to_owned(), value.trim().into());
        }
        if let Some(Value::String(earlier)) = keys.get_mut(&key) {
            earlier.extend([", ", value]);
        } else if !RESERVED.contains(&&*key) && !key.trim_start_matches('_').starts_with("ansible_")
        {
            keys.insert(key, value.as_str().into());
        }
    }
    if let Some(Value::String(target)) = keys.get_mut("location") {
        *target = location::absolute(url, target);
    }
    let pairs = cookies
        .iter()
        .map(|(name, value)| format!("{name}={}", web_request::text(value)));
    let mut set = |key: &str, value: Value| keys.insert(key.to_owned(), value);
    set("cookies_string", Vec::from_iter(pairs).join("; ").into());
    set("cookies", cookies.into());
    set("status", response.status.into());
    let content = charset::decode(response);
    if is_json(response) {
        // JSON that cannot be decoded must fail the task, not go missing.
        let text = (content.as_deref())
            .map_or_else(|_| String::from_utf8_lossy(&response.body), Cow::from);
        let exact = wexec_sdk::exact_json(text.trim_start_matches('\u{feff}'));
        if let Ok(json) = serde_json::from_str(&exact) {
            if let Err(error) = content {
                return Err(error);
            }
            set("json", json);
        }
    }
    if with_content {
        set("content", content?.into());
    }
    Ok(keys)
}
