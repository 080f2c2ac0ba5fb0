//! Hosts as inventories write them: `web1`, `web[1:3]:2222`, `fe80::1` or `[fe80::1]:2222`.

use std::net::Ipv6Addr;

use crate::{Problem, error::malformed, range};

pub(crate) fn is_ipv6(text: &str) -> bool {
    let (address, _zone) = text.split_once('%').unwrap_or((text, ""));
    address.parse::<Ipv6Addr>().is_ok()
}

/// Returns the names that an address stands for, and their port. [`range::expand`] explains
/// `names_so_far`.
pub(crate) fn parse(
    text: &str,
    names_so_far: &mut usize,
) -> Result<(Vec<String>, Option<u16>), Problem> {
    let (name, port) = split_port(text);
    let port = match port.map(str::parse) {
        None => None,
        Some(Ok(port @ 1..)) => Some(port),
        Some(_) => return Err(Problem::Port(text.into())),
    };
    let names =
        range::expand(name, names_so_far).map_err(|it| Problem::Range(text.into(), it.into()))?;
    let is_wrong = |name: &String| {
        name.is_empty()
            || name.contains(|c: char| c.is_whitespace() || c.is_control())
            || (name.contains(':') && !is_ipv6(name))
    };
    if names.iter().any(is_wrong) {
        return Err(malformed!("{text:?} is not a host name"));
    }
    Ok((names, port))
}

/// Returns what is between a text's opening `[` and its closing `]`.
pub(crate) fn in_brackets(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.strip_suffix(']')
}

fn split_port(text: &str) -> (&str, Option<&str>) {
    let [colon] = colons_outside_brackets(text)[..] else {
        return (text, None);
    };
    let (name, port) = (&text[..colon], &text[colon + 1..]);
    let bracketed = in_brackets(name)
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
