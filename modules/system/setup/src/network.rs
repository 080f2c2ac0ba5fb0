//! Interfaces, addresses and name servers.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use wexec_sdk::system::{self, Address};
use wexec_sdk::{Map, Result, Value, json};

use crate::routes::{self, Route};
use crate::{Facts, read};

type Interfaces = BTreeMap<String, Value>;

pub fn gather(facts: &mut Facts) -> Result<()> {
    let names = read::names("/sys/class/net").into_iter();
    let mut interfaces: Interfaces = names
        .filter_map(|name| Some((name.clone(), interface(&name)?)))
        .collect();
    if read::has_program("ethtool") {
        add_offloads(&mut interfaces);
    }
    let addresses = system::addresses()?.into_iter();
    let addresses: Vec<(IpAddr, _)> = addresses
        .filter_map(|found| Some((found.address.parse().ok()?, found)))
        .collect();
    for (ip, address) in &addresses {
        let device = device_of(address);
        let interface = interfaces
            .entry(device.to_owned())
            .or_insert_with(|| json!({"device": device}));
        let described = describe(*ip, address);
        match ip {
            IpAddr::V6(_) => push(&mut interface["ipv6"], described),
            _ if device != address.device => {
                push(&mut interface["ipv4_secondaries"], described.clone());
                interfaces.insert(address.device.replace(':', "_"), json!({"ipv4": described}));
            }
            _ if interface.get("ipv4").is_some() => {
                push(&mut interface["ipv4_secondaries"], described)
            }
            _ => interface["ipv4"] = described,
        }
    }
    let mut reachable = Map::new();
    for (family, is_v4) in [("ipv4", true), ("ipv6", false)] {
        let own: Vec<_> = addresses
            .iter()
            .filter(|(ip, _)| ip.is_ipv4() == is_v4)
            .collect();
        let outer = own.iter().filter(|(ip, _)| !ip.is_loopback());
        facts.set(
            &format!("all_{family}_addresses"),
            outer.map(|(ip, _)| ip.to_string()).collect::<Value>(),
        );
        let route = routes::default(is_v4, own.iter().map(|(ip, _)| *ip));
        let default = route.and_then(|route| default(&route, &own, &interfaces));
        facts.set(&format!("default_{family}"), default.unwrap_or(json!({})));
        reachable.insert(family.to_owned(), routes::locally_reachable(is_v4).into());
    }
    facts.set("locally_reachable_ips", reachable);
    facts.set("interfaces", interfaces.keys().cloned().collect::<Value>());
    for (name, interface) in interfaces {
        // An interface that is called `dns` or `local` must not replace that fact.
        facts.known.entry(name).or_insert(interface);
    }
    Ok(())
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = vec![item].into(),
    }
}

/// Returns an address's device, without the label of an alias such as `eth0:1`.
fn device_of(address: &Address) -> &str {
    address.device.split(':').next().unwrap_or_default()
}

fn describe(ip: IpAddr, address: &Address) -> Value {
    let mut described = json!({"address": address.address, "prefix": address.prefix.to_string()});
    match ip {
        IpAddr::V4(ip) => {
            let mask = Ipv4Addr::from(!u32::MAX.checked_shr(address.prefix.into()).unwrap_or(0));
            // The C library repeats the address where none is set.
            let broadcast = address
                .broadcast
                .as_deref()
                .filter(|to| *to != address.address && *to != "0.0.0.0");
            described["broadcast"] = broadcast.unwrap_or_default().into();
            described["netmask"] = mask.to_string().into();
            described["network"] = (ip & mask).to_string().into();
        }
        IpAddr::V6(ip) if ip.is_loopback() => described["scope"] = "host".into(),
        IpAddr::V6(ip) if ip.is_unicast_link_local() => described["scope"] = "link".into(),
        IpAddr::V6(_) => described["scope"] = "global".into(),
    }
    described
}

fn default(route: &Route, own: &[&(IpAddr, Address)], interfaces: &Interfaces) -> Option<Value> {
    let (ip, address) =
        own.iter()
            .filter(|(ip, _)| !ip.is_loopback())
            .min_by_key(|(ip, address)| {
                let is_beside_gateway =
                    routes::share_network(*ip, route.gateway, address.prefix.into());
                let is_private = matches!(ip, IpAddr::V6(ip) if ip.is_unique_local());
                (
                    route.source != Some(*ip),
                    routes::is_link_local(*ip),
                    device_of(address) != route.device,
                    is_private,
                    !is_beside_gateway,
                )
            })?;
    let mut default = describe(*ip, address);
    default["interface"] = route.device.as_str().into();
    if !route.gateway.is_unspecified() {
        default["gateway"] = route.gateway.to_string().into();
    }
    if ip.is_ipv4() {
        default["alias"] = address.device.as_str().into();
    }
    let interface = interfaces.get(device_of(address))?;
    for key in ["macaddress", "mtu", "type"] {
        default[key] = interface.get(key).cloned().unwrap_or("unknown".into());
    }
    Some(default)
}

fn interface(name: &str) -> Option<Value> {
    const PROMISCUOUS: u32 = 0x100;
    let folder = read::link(&format!("/sys/class/net/{name}"))?.replacen("../..", "/sys", 1);
    let path = |file: &str| format!("{folder}/{file}");
    let text = |file: &str| read::text(&path(file));
    let flags = u32::from_str_radix(text("flags")?.trim_start_matches("0x"), 16).ok()?;
    let mut found = json!({
        "device": name,
        "mtu": read::number::<u32>(&path("mtu")),
        "active": text("operstate")? != "down",
        "promisc": flags & PROMISCUOUS != 0,
        "type": match text("type")?.as_str() {
            "1" => "ether",
            "32" => "infiniband",
            "512" => "ppp",
            "772" => "loopback",
            "65534" => "tunnel",
            _ => "unknown",
        },
    });
    let address = text("address").filter(|address| address != "00:00:00:00:00:00");
    for (key, value) in [
        ("macaddress", address.map(Value::from)),
        (
            "speed",
            read::number::<i64>(&path("speed")).map(Value::from),
        ),
        ("pciid", read::link_name(&path("device")).map(Value::from)),
        (
            "module",
            read::link_name(&path("device/driver/module")).map(Value::from),
        ),
        (
            "perm_macaddress",
            text("bonding_slave/perm_hwaddr").map(Value::from),
        ),
    ] {
        if let Some(value) = value {
            found[key] = value;
        }
    }
    if let Some(id) = text("bridge/bridge_id") {
        found["type"] = "bridge".into();
        found["id"] = id.into();
        found["interfaces"] = read::names(&path("brif")).into();
        found["stp"] = (read::number(&path("bridge/stp_state")) == Some(1)).into();
    }
    if read::exists(&path("bonding")) {
        let setting = |key: &str| text(&format!("bonding/{key}")).unwrap_or_default();
        found["type"] = "bonding".into();
        found["slaves"] = setting("slaves").split_whitespace().collect();
        for key in ["mode", "miimon", "lacp_rate", "primary"] {
            if let Some(word) = setting(key).split_whitespace().next() {
                found[key] = word.into();
            }
        }
    }
    Some(found)
}

/// Adds what the drivers can do, which only ethtool can ask them.
fn add_offloads(interfaces: &mut Interfaces) {
    let has_clocks = !read::names("/sys/class/ptp").is_empty();
    let mut tells_nothing = false;
    for (name, interface) in interfaces {
        if let Some(answer) = read::output("ethtool", &["-k", name]) {
            let features = read::pairs(&answer, ':').filter(|(_, state)| !state.is_empty());
            let features = features.map(|(name, state)| (name.replace('-', "_"), state));
            interface["features"] = features.collect();
        }
        if tells_nothing {
            add_timestamping("", interface);
        } else if let Some(answer) = read::output("ethtool", &["-T", name]) {
            add_timestamping(&answer, interface);
            // Today's ethtool leaves out the constants that the lists are made of.
            tells_nothing = !has_clocks && answer.contains("software-receive\n");
        }
    }
}

fn add_timestamping(answer: &str, interface: &mut Value) {
    for (key, prefix) in [
        ("timestamping", "SOF_TIMESTAMPING_"),
        ("hw_timestamp_filters", "HWTSTAMP_FILTER_"),
    ] {
        let words = answer.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let constants = words.filter_map(|word| word.strip_prefix(prefix));
        interface[key] = constants.map(str::to_lowercase).collect();
    }
    if let Some(Ok(index)) = read::field(answer, ':', "PTP Hardware Clock").map(str::parse::<u32>) {
        interface["phc_index"] = index.into();
    }
}

pub fn dns(facts: &mut Facts) -> Result<()> {
    let mut dns = json!({});
    for row in read::rows(&read::or_empty("/etc/resolv.conf")) {
        match row[..] {
            ["nameserver", ref servers @ ..] => {
                for server in servers {
                    push(&mut dns["nameservers"], (*server).into());
                }
            }
            ["domain", name, ..] => dns["domain"] = name.into(),
            [key @ ("search" | "sortlist"), ref words @ ..] => dns[key] = words.into(),
            ["options", ref options @ ..] => {
                for option in options {
                    match option.split_once(':') {
                        Some((name, value)) => dns["options"][name] = value.into(),
                        None => dns["options"][option] = true.into(),
                    }
                }
            }
            _ => {}
        }
    }
    facts.set("dns", dns);
    Ok(())
}
