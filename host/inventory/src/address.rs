//! A host as inventories write it: `web1`, `web1:2222`, `fe80::1` or `[fe80::1]:2222`.

use std::net::Ipv6Addr;

pub(crate) fn is_ipv6(text: &str) -> bool {
    let address = text
        .split_once('%')
        .map_or(text, |(address, _zone)| address);
    address.parse::<Ipv6Addr>().is_ok()
}

/// The name and the port, or what is wrong.
pub(crate) fn parse(text: &str) -> Result<(&str, Option<u16>), String> {
    if is_ipv6(text) {
        return Ok((text, None));
    }
    let bracketed = (text
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("]:")))
    .filter(|(name, _)| is_ipv6(name) || !name.contains(':'));
    if bracketed.is_none() && text.contains(['[', ']']) {
        return Err(format!(
            "'{text}': host ranges are not supported; list each host"
        ));
    }
    let (name, port) = match bracketed.or_else(|| text.split_once(':')) {
        Some((name, port)) => (name, Some(port)),
        None => (text, None),
    };
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(format!("{text:?} is not a host name"));
    }
    match port.map(str::parse) {
        None => Ok((name, None)),
        Some(Ok(port @ 1..)) => Ok((name, Some(port))),
        Some(_) => Err(format!(
            "'{text}' needs a port from 1 to 65535 after the colon"
        )),
    }
}
