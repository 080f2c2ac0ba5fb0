//! URLs and HTML.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::given::*;
use super::markup::escaped;
use super::{Args, Context, Filter, Result, Test, patterns};
use crate::{Error, ops};
use wexec_vars::{Map, Value};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'.')
    .remove(b'-')
    .remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub const FILTERS: &[Filter] = &[
    Filter::pure("striptags", striptags),
    Filter::pure("xmlattr", xmlattr),
    Filter::pure("urlencode", |_, value, args| bare(args, urlencode(&value)?)),
    Filter::pure("urldecode", |_, text, args| {
        bare(
            args,
            &*percent_decode_str(&string(&text)?.replace('+', " ")).decode_utf8_lossy(),
        )
    }),
    Filter::pure("urlsplit", |_, url, args| {
        let ([part], parts) = (args.bind(["query"])?, url_parts(string(&url)?)?);
        match &*part.text_or("")? {
            "" => Ok(parts.into()),
            part => parts
                .get(part)
                .cloned()
                .ok_or_else(|| failure(format!("a URL has no part '{part}'"))),
        }
    }),
];

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    Test::pure("uri", |_, text, args| has_scheme(&url_parts(string(&text)?)?, args)),
    Test::pure("url", |_, text, args| {
        let parts = url_parts(string(&text)?)?;
        Ok(has_scheme(&parts, args)?
            && (ops::truthy(&parts["netloc"])? || parts["scheme"] == "file".into()))
    }),
    Test::pure("urn", |_, text, args| bare(args, url_parts(string(&text)?)?["scheme"] == "urn".into())),
];

fn has_scheme(parts: &Map, args: Args) -> Result<bool> {
    let [schemes] = args.bind(["schemes"])?;
    schemes.given().map_or(Ok(true), |schemes| {
        ops::contains(&schemes, &parts["scheme"])
    })
}

/// Splits a URL as Python does, without checking or normalizing it.
fn url_parts(url: &str) -> Result<Map> {
    const FORM: &str =
        r"(?s)\A(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?";
    let url = url.trim_start().replace(['\t', '\r', '\n'], "");
    let found = patterns::compiled(FORM, false, false)?
        .search(&url)
        .map_err(failure)?;
    let [scheme, netloc, path, query, fragment] = [1, 2, 3, 4, 5].map(|index| {
        found
            .as_ref()
            .and_then(|found| found.group(index))
            .unwrap_or_default()
    });
    let (login, place) = netloc
        .rsplit_once('@')
        .map_or((None, netloc), |(login, place)| (Some(login), place));
    let (host, port) = match place
        .strip_prefix('[')
        .and_then(|place| place.split_once(']'))
    {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => place.split_once(':').unwrap_or((place, "")),
    };
    let port = (!port.is_empty())
        .then(|| port.parse::<u16>())
        .transpose()
        .map_err(|_| failure("the port is not a number up to 65535"))?;
    let optional = |part: Option<&str>| part.map_or(Value::Null, Value::from);
    let parts = [
        ("fragment", fragment.into()),
        (
            "hostname",
            optional((!host.is_empty()).then_some(&host.to_lowercase())),
        ),
        ("netloc", netloc.into()),
        (
            "password",
            optional(login.and_then(|login| Some(login.split_once(':')?.1))),
        ),
        ("path", path.into()),
        (
            "port",
            port.map_or(Value::Null, |port| Value::Int(port.into())),
        ),
        ("query", query.into()),
        ("scheme", scheme.to_lowercase().into()),
        (
            "username",
            optional(login.and_then(|login| login.split(':').next())),
        ),
    ];
    Ok(parts
        .into_iter()
        .map(|(name, part)| (name.into(), part))
        .collect())
}

fn urlencode(value: &Value) -> Result<String> {
    let encode =
        |value: &Value, set| Ok(percent_encode(&super::bytes::content(value)?, set).to_string());
    let pairs = match value {
        Value::List(pairs) | Value::Tuple(pairs) => pairs.to_vec(),
        _ if is_mapping(value) => entries(value)?,
        _ => return encode(value, IN_PATH),
    };
    let field = |pair: &Value| match list(pair)? {
        [key, item] => Ok([encode(key, IN_QUERY)?, encode(item, IN_QUERY)?]
            .join("=")
            .replace("%20", "+")),
        _ => fail("each item must be a pair"),
    };
    joined(pairs.iter().map(field), "&")
}

fn striptags(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let mut text = ops::text(&value)?;
    for (open, close) in [("<!--", "-->"), ("<", ">")] {
        let (mut kept, mut rest) = (String::new(), &*text);
        while let Some((before, inside)) = rest.split_once(open)
            && let Some((_, after)) = inside.split_once(close)
        {
            kept += before;
            rest = after;
        }
        text = kept + rest;
    }
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece
            .split_once(';')
            .filter(|(name, _)| !name.is_empty() && !name.contains(' '))
        {
            Some((name, rest)) => plain.extend(std::iter::once(entity(name)?).chain(rest.chars())),
            None => plain.extend(["&", piece]),
        }
    }
    bare(args, plain)
}

fn entity(name: &str) -> Result<char> {
    let named = [
        ("amp", '&'),
        ("lt", '<'),
        ("gt", '>'),
        ("quot", '"'),
        ("apos", '\''),
        ("nbsp", '\u{a0}'),
    ];
    let found = match name.strip_prefix('#') {
        Some(code) => (code
            .strip_prefix('x')
            .map_or_else(|| code.parse(), |code| u32::from_str_radix(code, 16))
            .ok())
        .and_then(char::from_u32),
        None => named
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, c)| *c),
    };
    found.ok_or_else(|| Error::unsupported(format!("the entity &{name}; is not supported")))
}

fn xmlattr(_: &mut Context, map: Value, args: Args) -> Result<Value> {
    let [leading_space] = args.bind(["autospace"])?;
    let mut text = String::new();
    for (key, item) in mapping(&map)?.iter() {
        let name = escaped(&key.clone().into())?;
        if key
            .to_string()
            .contains(|c: char| c.is_whitespace() || "/>=".contains(c))
        {
            return fail(format!("'{key}' cannot be the name of an attribute"));
        }
        if item.is_defined()? && *item != Value::Null {
            text += &format!(" {name}=\"{}\"", escaped(item)?);
        }
    }
    Ok(if leading_space.flag(true)? {
        &text
    } else {
        text.trim_start()
    }
    .into())
}
