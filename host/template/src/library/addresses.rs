//! `ipaddr` and its kin, from the collection ansible.utils.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use num_bigint::BigInt;

use super::given::*;
use super::{Args, Filter, Result};
use crate::ops;
use wexec_vars::Value;

const COLLECTIONS: &[&str] = &["ansible.utils", "ansible.netcommon"];

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("ipaddr", |_, value, args| ipaddr(&value, args, None)).within(COLLECTIONS),
    Filter::pure("ipv4", |_, value, args| ipaddr(&value, args, Some(32))).within(COLLECTIONS),
    Filter::pure("ipv6", |_, value, args| ipaddr(&value, args, Some(128))).within(COLLECTIONS),
    Filter::pure("ipwrap", |_, value, args| match value.as_list() {
        Some(items) => bare(args, Value::from_iter(items.iter().map(wrapped))),
        None => bare(args, wrapped(&value)),
    }).within(COLLECTIONS),
    Filter::pure("ipmath", |_, value, args| {
        let net =
            Net::parse(&value).ok_or_else(|| failure(format!("{value} is not an address")))?;
        let moved = net
            .address
            .checked_add_signed(whole(&only(args, "amount")?)?);
        let moved = moved
            .filter(|moved| *moved <= net.all())
            .ok_or_else(|| failure("the result is not an address"))?;
        Ok(net.text(moved).into())
    }).within(COLLECTIONS),
    Filter::pure("ipsubnet", |_, value, args| ipsubnet(&value, args)).within(COLLECTIONS),
    Filter::pure("nthhost", |_, value, args| {
        let index = whole(&only(args, "query")?)?;
        let host = Net::parse(&value).and_then(|net| Some(net.text(net.nth(index)?)));
        Ok(host.map_or(false.into(), Value::from))
    }).within(COLLECTIONS),
];

/// An address, and the network that it is in.
#[derive(Clone, Copy)]
struct Net {
    address: u128,
    bits: u32,
    prefix: u32,
    has_prefix: bool,
}

fn address(text: &str) -> Option<(u128, u32)> {
    Some(match text.parse().ok()? {
        IpAddr::V4(address) => (address.to_bits().into(), 32),
        IpAddr::V6(address) => (address.to_bits(), 128),
    })
}

impl Net {
    fn parse(value: &Value) -> Option<Net> {
        let text = matches!(value, Value::Text(_) | Value::Int(1..) | Value::BigInt(_))
            .then(|| value.to_string())?;
        let (start, suffix) = text
            .split_once('/')
            .map_or((&*text, None), |(start, suffix)| (start, Some(suffix)));
        let number = || {
            start
                .parse::<u128>()
                .ok()
                .map(|number| (number, if number >> 32 == 0 { 32 } else { 128 }))
        };
        let (address, bits) = address(start).or_else(number)?;
        let from_mask = |mask: &str| {
            let mask = self::address(mask).filter(|mask| mask.1 == bits)?.0 << (128 - bits);
            (mask.leading_ones() == mask.count_ones()).then_some(mask.count_ones())
        };
        let prefix = suffix.map_or(Some(bits), |suffix| {
            suffix.parse().ok().or_else(|| from_mask(suffix))
        })?;
        (prefix <= bits).then_some(Net {
            address,
            bits,
            prefix,
            has_prefix: suffix.is_some(),
        })
    }

    fn all(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }

    fn hostmask(self) -> u128 {
        self.all().checked_shr(self.prefix).unwrap_or(0)
    }

    fn first(self) -> u128 {
        self.address & !self.hostmask()
    }

    fn last(self) -> u128 {
        self.address | self.hostmask()
    }

    fn nth(self, index: i128) -> Option<u128> {
        let found = if index < 0 {
            self.last().checked_add_signed(index + 1)
        } else {
            self.first().checked_add_signed(index)
        };
        found.filter(|found| (self.first()..=self.last()).contains(found))
    }

    fn text(self, address: u128) -> String {
        match self.bits {
            32 => Ipv4Addr::from_bits(address as u32).to_string(),
            // The old form of an IPv4 address within IPv6 keeps its dots.
            _ if (0x1_0000..=0xffff_ffff).contains(&address) => {
                format!("::{}", Ipv4Addr::from_bits(address as u32))
            }
            _ => Ipv6Addr::from_bits(address).to_string(),
        }
    }

    fn with_prefix(self, address: u128) -> String {
        format!("{}/{}", self.text(address), self.prefix)
    }

    fn contains(self, other: Net) -> bool {
        self.bits == other.bits && self.first() <= other.first() && other.last() <= self.last()
    }

    fn is_in(self, networks: &[&str]) -> bool {
        let alone = Net {
            prefix: self.bits,
            ..self
        };
        networks
            .iter()
            .filter_map(|network| Net::parse(&(*network).into()))
            .any(|network| network.contains(alone))
    }
}

fn wrapped(value: &Value) -> Value {
    match Net::parse(value) {
        Some(net) if net.bits == 128 && net.has_prefix => {
            format!("[{}]/{}", net.text(net.address), net.prefix).into()
        }
        Some(net) if net.bits == 128 => format!("[{}]", net.text(net.address)).into(),
        _ => value.clone(),
    }
}

fn ipaddr(value: &Value, args: Args, bits: Option<u32>) -> Result<Value> {
    let [query, version] = args.bind(["query", "version"])?;
    let query = query.text_or("")?;
    let bits = bits.or(match version.whole_or(0)? {
        4 => Some(32),
        6 => Some(128),
        _ => None,
    });
    let one = |value: &Value| match Net::parse(&value.clone().defined()?) {
        Some(net) if bits.is_none_or(|bits| bits == net.bits) => answer(net, value, &query),
        _ => Ok(false.into()),
    };
    match value.as_list() {
        Some(items) => (items.iter().map(one))
            .filter(|found| !matches!(found.as_ref().map(ops::truthy), Ok(Ok(false))))
            .collect(),
        None => one(value),
    }
}

/// Given a prefix length, returns the count of such subnets or one of them. Given a network,
/// returns the value's position in it.
fn ipsubnet(value: &Value, args: Args) -> Result<Value> {
    let [query, index] = args.bind(["query", "index"])?;
    let (query, index) = (query.text_or("")?, index.given());
    let Some(net) = Net::parse(value) else {
        return Ok(false.into());
    };
    let subnet = |address, prefix| {
        let subnet = Net {
            address,
            prefix,
            ..net
        };
        Value::from(subnet.with_prefix(subnet.first()))
    };
    if query.is_empty() {
        return Ok(subnet(net.address, net.prefix));
    }
    let Ok(prefix) = query.parse::<u32>() else {
        let outer = Net::parse(&query.as_str().into()).filter(|outer| outer.contains(net));
        let outer = outer.ok_or_else(|| failure(format!("{value} is not in {query}")))?;
        let place = (net.first() - outer.first()).checked_shr(net.bits - net.prefix);
        return Ok(place.unwrap_or(0).saturating_add(1).to_string().into());
    };
    if prefix > net.bits {
        return Ok(false.into());
    }
    let index =
        (index.map(|index| ops::text(&index)?.parse::<i128>().map_err(failure))).transpose()?;
    let within = |index: i128, count: i128| {
        Some(if index < 0 { index + count } else { index }).filter(|at| (0..count).contains(at))
    };
    if net.prefix == net.bits {
        // A single address gives the networks around it, starting from the largest.
        let step = within(index.unwrap_or(0), (net.bits - prefix).into());
        let step = step.ok_or_else(|| failure(format!("{value} is in no such network")))?;
        return Ok(subnet(net.address, prefix + step as u32));
    }
    let Some(added) = prefix.checked_sub(net.prefix) else {
        return fail(format!("{value} has no subnets of the length {prefix}"));
    };
    let count = fitting(2u128.saturating_pow(added))?;
    Ok(match index.map(|index| within(index, count)) {
        None => count.to_string().into(),
        Some(None) => false.into(),
        Some(Some(index)) => {
            let offset = (index as u128).checked_shl(net.bits - prefix);
            subnet(net.first() + offset.unwrap_or(0), prefix)
        }
    })
}

const LOOPBACK: [&str; 2] = ["127.0.0.0/8", "::1"];
const LINK_LOCAL: [&str; 2] = ["169.254.0.0/16", "fe80::/10"];
const MULTICAST: [&str; 2] = ["224.0.0.0/4", "ff00::/8"];
const NOT_GLOBAL: [&str; 20] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "240.0.0.0/4",
    "::/127",
    "::ffff:0:0/96",
    "100::/64",
    "2001::/23",
    "2001:db8::/32",
    "fc00::/7",
    "fe80::/10",
];

fn answer(net: Net, value: &Value, query: &str) -> Result<Value> {
    let when = |holds: bool, text: String| if holds { text.into() } else { Value::Null };
    let given = || {
        if net.has_prefix {
            net.with_prefix(net.address)
        } else {
            net.text(net.address)
        }
    };
    let (is_single, is_tiny) = (net.hostmask() == 0, net.hostmask() <= 1);
    let is_host = is_tiny || net.address != net.first();
    let (margin, netmask) = (u128::from(!is_tiny), net.all() ^ net.hostmask());
    let or_false = |holds: bool, text: String| {
        if holds {
            text.into()
        } else {
            Value::from(false)
        }
    };
    let both = |address, mask| format!("{} {}", net.text(address), net.text(mask));
    Ok(match query {
        "" => given().into(),
        "address" | "ip" => when(is_host || net.bits == 128, net.text(net.address)),
        "host" => when(is_host, net.with_prefix(net.address)),
        "address/prefix" | "host/prefix" | "gateway" | "gw" | "router" | "hostnet" => or_false(
            is_tiny || is_host && net.address != net.last(),
            net.with_prefix(net.address),
        ),
        "ip/prefix" => when(is_host && !is_single, net.with_prefix(net.address)),
        "ip_netmask" => when(is_host && !is_single, both(net.address, netmask)),
        "network_netmask" => both(net.first(), netmask).into(),
        "network_wildcard" => both(net.first(), net.hostmask()).into(),
        "type" if is_single || net.address != net.first() => "address".into(),
        "type" => "network".into(),
        "size_usable" if is_single => Value::Int(0),
        "size_usable" => (BigInt::from(net.hostmask() - 2 * margin) + 1u8).into(),
        "peer" => match (net.hostmask(), net.address & 3) {
            (1, _) | (3, 1 | 2) => net.text(net.address ^ net.hostmask()).into(),
            _ => return fail(format!("{value} is no end of a point-to-point link")),
        },
        "ipv4" if net.bits == 128 => {
            let prefix = net.prefix.saturating_sub(96);
            let short = Net {
                bits: 32,
                prefix,
                ..net
            };
            or_false(
                matches!(net.address >> 32, 0 | 0xffff) && net.prefix >= 96,
                short.with_prefix(net.address),
            )
        }
        "ipv6" if net.bits == 32 => {
            let long = Net {
                bits: 128,
                prefix: net.prefix + 96,
                ..net
            };
            long.with_prefix(0xffff << 32 | net.address).into()
        }
        "ipv4" | "ipv6" => value.clone(),
        "6to4" => {
            let is_address = is_single || net.address != net.first();
            match net.bits {
                32 => or_false(
                    is_address,
                    format!(
                        "2002:{:04x}:{:04x}::1/48",
                        net.address >> 16,
                        net.address & 0xffff
                    ),
                ),
                _ => or_false(
                    is_address && net.address >> 112 == 0x2002,
                    value.to_string(),
                ),
            }
        }
        "cidr" => net.with_prefix(net.address).into(),
        "net" => when(
            !is_single && net.address == net.first(),
            net.with_prefix(net.first()),
        ),
        "subnet" | "network/prefix" => net.with_prefix(net.first()).into(),
        "network" | "network_id" => net.text(net.first()).into(),
        "netmask" => net.text(netmask).into(),
        "hostmask" | "wildcard" => net.text(net.hostmask()).into(),
        "broadcast" => when(!is_tiny, net.text(net.last())),
        "prefix" => Value::Int(net.prefix.into()),
        "version" => Value::Int(if net.bits == 32 { 4 } else { 6 }),
        "size" => (BigInt::from(net.hostmask()) + 1u8).into(),
        "int" if net.has_prefix => format!("{}/{}", net.address, net.prefix).into(),
        "int" => BigInt::from(net.address).into(),
        "first_usable" | "last_usable" | "range_usable" | "next_usable" | "previous_usable"
            if is_single =>
        {
            return fail(format!("{value} is not a network"));
        }
        "first_usable" => net.text(net.first() + margin).into(),
        "last_usable" => net.text(net.last() - margin).into(),
        "next_usable" => when(
            net.address < net.last() - margin,
            net.text(net.address.saturating_add(1)),
        ),
        "previous_usable" => when(
            net.address > net.first() + margin,
            net.text(net.address.saturating_sub(1)),
        ),
        "range_usable" => format!(
            "{}-{}",
            net.text(net.first() + margin),
            net.text(net.last() - margin)
        )
        .into(),
        "private" => when(net.is_in(&NOT_GLOBAL), value.to_string()),
        "public" => when(
            !net.is_in(&NOT_GLOBAL) && !net.is_in(&MULTICAST),
            value.to_string(),
        ),
        "loopback" | "lo" => when(net.is_in(&LOOPBACK), value.to_string()),
        "link-local" => when(net.is_in(&LINK_LOCAL), value.to_string()),
        "multicast" => when(net.is_in(&MULTICAST), value.to_string()),
        "unicast" => when(!net.is_in(&MULTICAST), value.to_string()),
        "bool" => true.into(),
        "wrap" => wrapped(value),
        "revdns" if net.bits == 32 => format!(
            "{}.in-addr.arpa.",
            Ipv4Addr::from_bits((net.address as u32).swap_bytes())
        )
        .into(),
        "revdns" => ((0..32)
            .map(|place| format!("{:x}.", net.address >> (4 * place) & 15))
            .collect::<String>()
            + "ip6.arpa.")
            .into(),
        _ => match (query.parse::<i128>(), Net::parse(&query.into())) {
            (Ok(_), _) if is_single => given().into(),
            (Ok(index), _) => net
                .nth(index)
                .map_or(false.into(), |host| net.with_prefix(host).into()),
            (_, Some(network)) => when(network.contains(net), value.to_string()),
            _ => return fail(format!("there is no query '{query}'")),
        },
    })
}

fn fitting(number: u128) -> Result<i128> {
    number
        .try_into()
        .map_err(|_| failure("the number does not fit 128 bits"))
}
