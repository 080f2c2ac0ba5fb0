//! Hosts as inventories write them: `web1`, `web[1:3]:2222`, `fe80::1` or `[fe80::1]:2222`.

use std::net::Ipv6Addr;

use crate::range;

pub(crate) fn is_ipv6(text: &str) -> bool {
    let address = text
        .split_once('%')
        .map_or(text, |(address, _zone)| address);
    address.parse::<Ipv6Addr>().is_ok()
}

/// The names and their port, or what is wrong. See [`range::expand`] for `spent`.
pub(crate) fn parse(text: &str, spent: &mut usize) -> Result<(Vec<String>, Option<u16>), String> {
    let (name, port) = split_port(text);
    let port = match port.map(str::parse) {
        None => None,
        Some(Ok(port @ 1..)) => Some(port),
        Some(_) => {
            return Err(format!(
                "'{text}' needs a port from 1 to 65535 after the colon"
            ));
        }
    };
    let names = range::expand(name, spent).map_err(|problem| format!("'{text}': {problem}"))?;
    let is_wrong = |name: &String| {
        name.is_empty()
            || name.contains(|c: char| c.is_whitespace() || c.is_control())
            || (name.contains(':') && !is_ipv6(name))
    };
    if names.iter().any(is_wrong) {
        Err(format!("{text:?} is not a host name"))
    } else {
        Ok((names, port))
    }
}

fn split_port(text: &str) -> (&str, Option<&str>) {
    let [colon] = colons_outside_brackets(text)[..] else {
        return (text, None);
    };
    let (name, port) = (&text[..colon], &text[colon + 1..]);
    let bracketed = (name
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']')))
    .filter(|inside| !inside.contains(':') || inside.contains("::") || is_ipv6(inside));
    (bracketed.unwrap_or(name), Some(port))
}

fn colons_outside_brackets(text: &str) -> Vec<usize> {
    let mut depth = 0;
    let outside = text.char_indices().filter(|(_, c)| {
        depth += isize::from(*c == '[') - isize::from(*c == ']');
        *c == ':' && depth == 0
    });
    outside.map(|(index, _)| index).collect()
}
