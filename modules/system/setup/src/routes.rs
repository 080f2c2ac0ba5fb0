//! The kernel's way to the Internet, and the addresses that it takes for its own.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::read;

/// The addresses that stand for "somewhere public" in a look-up of the routing table. Nothing is
/// sent.
const PUBLIC_V4: Ipv4Addr = Ipv4Addr::new(8, 8, 8, 8);
const PUBLIC_V6: Ipv6Addr = Ipv6Addr::new(0x2404, 0x6800, 0x400a, 0x800, 0, 0, 0, 0x1012);
const REJECTS: u128 = 0x200;
const IS_LOCAL: u128 = 0x8000_0000;

pub struct Route {
    pub device: String,
    /// Unspecified on a point-to-point link.
    pub gateway: IpAddr,
    /// The address that packets leave from, if the kernel was asked.
    pub source: Option<IpAddr>,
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

/// The route to the Internet, on a host with these addresses of one family.
pub fn default(is_v4: bool, own: impl Iterator<Item = IpAddr>) -> Option<Route> {
    let in_main_table = if is_v4 { default_v4() } else { default_v6() };
    let choices = own.filter(|ip| !ip.is_loopback() && !is_link_local(*ip));
    // With a choice of addresses, policy rules or the route's `src` may decide. The tables in
    // /proc show neither.
    let is_plain = match choices.count() {
        0 => true,
        count if in_main_table.is_some() => count == 1,
        // The list of IPv6 routes has those of every table.
        _ => !is_v4 || !has_further_tables(),
    };
    if is_plain || !read::has_program("ip") {
        return in_main_table;
    }
    by_asking(if is_v4 {
        PUBLIC_V4.into()
    } else {
        PUBLIC_V6.into()
    })
}

/// Whether IPv4 has a routing table besides `main` and `local`.
fn has_further_tables() -> bool {
    let tables = read::or_empty("/proc/net/fib_trie");
    tables.lines().any(|line| line.starts_with("Id "))
}

pub fn is_link_local(ip: IpAddr) -> bool {
    matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local())
}

fn by_asking(public: IpAddr) -> Option<Route> {
    let answer = read::output("ip", &["route", "get", &public.to_string()])?;
    let words: Vec<_> = answer.lines().next()?.split_whitespace().collect();
    let after = |key: &str| {
        let mut rest = words
            .iter()
            .copied()
            .skip_while(|word| *word != key)
            .skip(1);
        // An IPv4 route may have an IPv6 gateway, which is written `via inet6 ADDRESS`.
        rest.find(|word| *word != "inet6")
    };
    let address = |key| after(key)?.parse().ok();
    Some(Route {
        device: after("dev")?.to_owned(),
        gateway: address("via").unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        source: address("src"),
        rank: Default::default(),
    })
}

fn default_v4() -> Option<Route> {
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
            source: None,
            rank: (Reverse(prefix), metric.parse().ok()?),
        })
    })
}

fn default_v6() -> Option<Route> {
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
            source: None,
            rank: (Reverse(prefix), hex(metric)?),
        })
    })
}

/// The addresses and networks of the local routing table.
pub fn locally_reachable(is_v4: bool) -> Vec<String> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let mut add = |network: String| {
        let single = if is_v4 { "/32" } else { "/128" };
        if seen.insert(network.clone()) {
            found.push(network.trim_end_matches(single).to_owned());
        }
    };
    if is_v4 {
        let tables = read::or_empty("/proc/net/fib_trie");
        let mut address = "";
        for row in read::rows(tables.rsplit("Local:").next().unwrap_or_default()) {
            match row[..] {
                ["|--", leaf] => address = leaf,
                [prefix, _, "LOCAL", ..] => add(format!("{address}{prefix}")),
                _ => {}
            }
        }
    } else {
        for row in read::rows(&read::or_empty("/proc/net/ipv6_route")) {
            if let [network, prefix, .., flags, _] = row[..]
                && let [Some(network), Some(prefix), Some(flags)] =
                    [network, prefix, flags].map(hex)
                && flags & IS_LOCAL != 0
            {
                add(format!("{}/{prefix}", Ipv6Addr::from(network)));
            }
        }
    }
    found
}
