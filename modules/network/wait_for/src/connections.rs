//! The kernel's table of TCP connections.

use std::net::IpAddr;

use wexec_sdk::{Error, Result, bail, files};

use crate::Args;

/// The states of a TCP connection, in the order of the kernel's numbers, from 1.
const STATES: [&str; 11] = [
    "ESTABLISHED",
    "SYN_SENT",
    "SYN_RECV",
    "FIN_WAIT1",
    "FIN_WAIT2",
    "TIME_WAIT",
    "CLOSE",
    "CLOSE_WAIT",
    "LAST_ACK",
    "LISTEN",
    "CLOSING",
];

pub fn are_drained(args: &Args, port: u16) -> Result<bool> {
    let mut states = Vec::new();
    for name in &args.active_connection_states {
        let Some(index) = STATES.iter().position(|state| state == name) else {
            bail!(
                "unknown active_connection_state ({name}); there are {}",
                STATES.join(", ")
            );
        };
        states.push(format!("{:02X}", index + 1));
    }
    let host = address(&args.host)?;
    let excluded: Vec<_> = args
        .exclude_hosts
        .iter()
        .map(|name| address(name))
        .collect::<Result<_>>()?;
    let is_active = |line: &str| {
        let mut columns = line.split_whitespace().skip(1);
        let (local, remote) = (endpoint(columns.next()?)?, endpoint(columns.next()?)?);
        let state = columns.next()?;
        Some(
            local.1 == port
                && (host.is_unspecified() || local.0 == host)
                && !excluded.contains(&remote.0)
                && states.iter().any(|active| active == state),
        )
    };
    let mut table = files::read_to_string("/proc/net/tcp")?;
    if files::exists("/proc/net/tcp6")? {
        table += &files::read_to_string("/proc/net/tcp6")?;
    }
    Ok(!table.lines().any(|line| is_active(line) == Some(true)))
}

fn address(name: &str) -> Result<IpAddr> {
    let text = if name == "localhost" {
        "127.0.0.1"
    } else {
        name
    };
    let unusable = |_| Error::new(format!("state=drained needs an IP address, not {name:?}"));
    text.parse().map_err(unusable)
}

/// The address is written as little-endian words of 32 bits.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (words, port) = text.split_once(':')?;
    let number = u128::from_str_radix(words, 16).ok()?;
    let mut bytes = number.to_be_bytes();
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let address = match words.len() {
        8 => IpAddr::from(*bytes.last_chunk::<4>()?),
        _ => IpAddr::from(bytes).to_canonical(),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?))
}
