//! The kernel's way to the Internet, from its main routing table.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::read;

/// These stand for "somewhere public" in a table look-up. Nothing is sent.
const PUBLIC_V4: Ipv4Addr = Ipv4Addr::new(8, 8, 8, 8);
const PUBLIC_V6: Ipv6Addr = Ipv6Addr::new(0x2404, 0x6800, 0x400a, 0x800, 0, 0, 0, 0x1012);
const REJECTS: u128 = 0x200;

pub struct Route {
    pub device: String,
    /// Unspecified on a point-to-point link.
    pub gateway: IpAddr,
    rank: (Reverse<u32>, u128),
}

/// Whether two addresses agree in their first `prefix` bits.
pub fn share_network(one: IpAddr, other: IpAddr, prefix: u32) -> bool {
    match (one, other) {
        (IpAddr::V4(one), IpAddr::V4(other)) => {
            (one.to_bits() ^ other.to_bits()).leading_zeros() >= prefix
        }
        (IpAddr::V6(one), IpAddr::V6(other)) => {
            (one.to_bits() ^ other.to_bits()).leading_zeros() >= prefix
        }
        _ => false,
    }
}

fn hex(word: &str) -> Option<u128> {
    u128::from_str_radix(word, 16).ok()
}

fn best(table: &str, route: fn(&[&str]) -> Option<Route>) -> Option<Route> {
    let text = read::text(table)?;
    let routes = read::rows(&text).filter_map(|row| route(&row));
    routes.min_by_key(|route| route.rank)
}

pub fn default_v4() -> Option<Route> {
    best("/proc/net/route", |row| {
        let [device, network, gateway, flags, _, _, metric, mask, ..] = row else {
            return None;
        };
        let address = |word| Some(IpAddr::from((hex(word)? as u32).to_le_bytes()));
        let prefix = hex(mask)?.count_ones();
        let leads_out = share_network(address(network)?, PUBLIC_V4.into(), prefix);
        (leads_out && hex(flags)? & REJECTS == 0).then_some(Route {
            device: (*device).to_owned(),
            gateway: address(gateway)?,
            rank: (Reverse(prefix), metric.parse().ok()?),
        })
    })
}

pub fn default_v6() -> Option<Route> {
    best("/proc/net/ipv6_route", |row| {
        let [network, prefix, _, _, gateway, metric, _, _, flags, device] = row else {
            return None;
        };
        let address = |word| Some(IpAddr::from(hex(word)?.to_be_bytes()));
        let prefix = hex(prefix)? as u32;
        let leads_out = share_network(address(network)?, PUBLIC_V6.into(), prefix);
        (leads_out && hex(flags)? & REJECTS == 0).then_some(Route {
            device: (*device).to_owned(),
            gateway: address(gateway)?,
            rank: (Reverse(prefix), hex(metric)?),
        })
    })
}
