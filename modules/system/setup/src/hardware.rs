//! Processors, memory, firmware and storage adapters.

use std::collections::BTreeSet;

use wexec_sdk::{Result, json};

use crate::{Facts, devices, read};

/// The facts that are files of the same name in /sys, each with dmidecode's keyword for it.
const FIRMWARE: [(&str, &str); 16] = [
    ("bios_date", "bios-release-date"),
    ("bios_vendor", "bios-vendor"),
    ("bios_version", "bios-version"),
    ("board_asset_tag", "baseboard-asset-tag"),
    ("board_name", "baseboard-product-name"),
    ("board_serial", "baseboard-serial-number"),
    ("board_vendor", "baseboard-manufacturer"),
    ("board_version", "baseboard-version"),
    ("chassis_asset_tag", "chassis-asset-tag"),
    ("chassis_serial", "chassis-serial-number"),
    ("chassis_vendor", "chassis-manufacturer"),
    ("chassis_version", "chassis-version"),
    ("product_name", "system-product-name"),
    ("product_serial", "system-serial-number"),
    ("product_uuid", "system-uuid"),
    ("product_version", "system-version"),
];

/// SMBIOS's chassis types, by number.
const FORM_FACTORS: &str = "Unknown,Other,Unknown,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,\
    Tower,Portable,Laptop,Notebook,Hand Held,Docking Station,All In One,Sub Notebook,Space-saving,\
    Lunch Box,Main Server Chassis,Expansion Chassis,Sub Chassis,Bus Expansion Chassis,\
    Peripheral Chassis,RAID Chassis,Rack Mount Chassis,Sealed-case PC,Multi-system,CompactPCI,\
    AdvancedTCA,Blade,Blade Enclosure,Tablet,Convertible,Detachable,IoT Gateway,Embedded PC,\
    Mini PC,Stick PC";

pub fn gather(facts: &mut Facts) -> Result<()> {
    processors(facts);
    memory(facts);
    firmware(facts);
    if let Some(seconds) = read::text("/proc/uptime").and_then(|text| leading_number(&text)) {
        facts.set("uptime_seconds", seconds);
    }
    devices::gather(facts);
    Ok(())
}

fn firmware(facts: &mut Facts) {
    let decode = |keyword: &str| -> Option<String> {
        let answer = read::output("dmidecode", &["-s", keyword])?;
        Some(answer.lines().filter(|it| !it.starts_with('#')).collect())
    };
    // All firmware tables name a vendor. Without one, each other question has the same answer.
    let vendor = can_only_decode().then(|| decode("bios-vendor"));
    let mut set = |name, keyword, in_sys: Option<String>| {
        let value = match &vendor {
            None => in_sys,
            Some(Some(vendor)) if !vendor.is_empty() => decode(keyword),
            Some(nothing) => nothing.clone(),
        };
        facts.set(name, value.unwrap_or_else(|| "NA".to_owned()));
    };
    for (name, keyword) in FIRMWARE {
        set(name, keyword, dmi(name));
    }
    set("system_vendor", "system-manufacturer", dmi("sys_vendor"));
    let form =
        dmi("chassis_type").and_then(|number| FORM_FACTORS.split(',').nth(number.parse().ok()?));
    set("form_factor", "chassis-type", form.map(str::to_owned));
}

/// Whether /sys lacks the firmware facts, and dmidecode has somewhere to look for them.
fn can_only_decode() -> bool {
    !read::exists("/sys/devices/virtual/dmi/id/product_name")
        && read::is_root()
        && (read::exists("/sys/firmware/dmi/tables") || read::exists("/dev/mem"))
        && read::has_program("dmidecode")
}

pub fn dmi(file: &str) -> Option<String> {
    read::text(&format!("/sys/devices/virtual/dmi/id/{file}"))
}

fn leading_number(text: &str) -> Option<u64> {
    text.split([' ', '.']).next()?.parse().ok()
}

fn processors(facts: &mut Facts) {
    let text = read::or_empty("/proc/cpuinfo");
    let (mut described, mut sockets, mut threads) = (Vec::new(), BTreeSet::new(), 0);
    for (name, value) in read::pairs(&text, ':') {
        match name {
            "processor" | "Processor" | "vendor_id" | "Vendor" | "model name" | "cpu" => {
                described.push(value)
            }
            "physical id" => drop(sockets.insert(value)),
            _ => {}
        }
        threads += u64::from(name == "processor");
    }
    let number = |name| read::field(&text, ':', name).and_then(leading_number);
    let threads = number("# processors").unwrap_or(threads);
    let count = if sockets.is_empty() {
        threads
    } else {
        sockets.len() as u64
    };
    let cores = number("cpu cores").unwrap_or(1).max(1);
    let per_core = (number("siblings").unwrap_or(1) / cores).max(1);
    facts.set("processor", described);
    facts.set("processor_count", count);
    facts.set("processor_cores", cores);
    facts.set("processor_threads_per_core", per_core);
    facts.set("processor_vcpus", threads);
    facts.set(
        "processor_nproc",
        allowed_processors().map_or(threads, |allowed| allowed.min(threads)),
    );
    if let Some(flags) = read::field(&text, ':', "flags") {
        facts.set("flags", flags.split_whitespace().collect::<Vec<_>>());
    }
}

fn allowed_processors() -> Option<u64> {
    let status = read::text("/proc/self/status")?;
    let mask = read::field(&status, ':', "Cpus_allowed")?.chars();
    let digits = mask.filter_map(|digit| digit.to_digit(16));
    Some(digits.map(|digit| u64::from(digit.count_ones())).sum())
}

fn memory(facts: &mut Facts) {
    let Some(text) = read::text("/proc/meminfo") else {
        return;
    };
    let megabytes = |name| {
        read::field(&text, ':', name)
            .and_then(leading_number)
            .unwrap_or(0)
            / 1024
    };
    let [total, free, swap, swap_free] =
        ["MemTotal", "MemFree", "SwapTotal", "SwapFree"].map(megabytes);
    let spare = free + megabytes("Cached") + megabytes("Buffers");
    facts.set("memtotal_mb", total);
    facts.set("memfree_mb", free);
    facts.set("swaptotal_mb", swap);
    facts.set("swapfree_mb", swap_free);
    let memory = json!({
        "real": {"total": total, "used": total.saturating_sub(free), "free": free},
        "nocache": {"free": spare, "used": total.saturating_sub(spare)},
        "swap": {"total": swap, "free": swap_free, "used": swap.saturating_sub(swap_free), "cached": megabytes("SwapCached")},
    });
    facts.set("memory_mb", memory);
}

pub fn load(facts: &mut Facts) -> Result<()> {
    let text = read::or_empty("/proc/loadavg");
    let loads: Vec<f64> = text
        .split(' ')
        .map_while(|word| word.parse().ok())
        .collect();
    if let [one, five, fifteen] = loads[..] {
        facts.set("loadavg", json!({"1m": one, "5m": five, "15m": fifteen}));
    }
    Ok(())
}

pub fn fibre_channel(facts: &mut Facts) -> Result<()> {
    let adapters = read::names("/sys/class/fc_host").into_iter();
    let ports =
        adapters.filter_map(|name| read::text(&format!("/sys/class/fc_host/{name}/port_name")));
    let ports = ports.map(|port| port.trim_start_matches("0x").to_owned());
    facts.set("fibre_channel_wwn", ports.collect::<Vec<_>>());
    Ok(())
}

pub fn iscsi(facts: &mut Facts) -> Result<()> {
    let text = read::or_empty("/etc/iscsi/initiatorname.iscsi");
    facts.set(
        "iscsi_iqn",
        read::field(&text, '=', "InitiatorName").unwrap_or_default(),
    );
    Ok(())
}

pub fn nvme(facts: &mut Facts) -> Result<()> {
    let text = read::or_empty("/etc/nvme/hostnqn");
    facts.set(
        "hostnqn",
        text.lines()
            .find(|line| line.starts_with("nqn."))
            .unwrap_or_default(),
    );
    Ok(())
}
