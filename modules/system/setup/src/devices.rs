//! Block devices, and what is mounted.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use wexec_sdk::system::{self, Mount};
use wexec_sdk::{Map, Value, files, json, task};

use crate::pci::Adapters;
use crate::{Facts, read};

/// The other names of each device.
type Names = BTreeMap<String, Vec<String>>;

/// The output of a program. It is started only when a device needs that.
type Answer = LazyCell<Option<String>>;

#[derive(Default)]
struct Links {
    ids: Names,
    labels: Names,
    masters: Names,
    uuids: Names,
    /// The kernel's name for each path below /dev/mapper.
    mapped: BTreeMap<String, String>,
}

impl Links {
    fn read(disks: &[String]) -> Links {
        let by = |kind| {
            let mut names = Names::new();
            for name in read::names(&format!("/dev/disk/by-{kind}")) {
                if let Some(device) = read::link_name(&format!("/dev/disk/by-{kind}/{name}")) {
                    names.entry(device).or_default().push(name);
                }
            }
            names
        };
        let mut links = Links {
            ids: by("id"),
            labels: by("label"),
            uuids: by("uuid"),
            ..Links::default()
        };
        for disk in disks {
            for part in read::names(&format!("/sys/block/{disk}/slaves")) {
                links.masters.entry(part).or_default().push(disk.clone());
            }
            if let Some(name) = mapped_name(disk) {
                links
                    .mapped
                    .insert(format!("/dev/mapper/{name}"), disk.clone());
            }
        }
        links
    }

    fn of(&self, device: &str) -> Value {
        let of = |names: &Names| names.get(device).cloned().unwrap_or_default();
        json!({"ids": of(&self.ids), "labels": of(&self.labels), "masters": of(&self.masters), "uuids": of(&self.uuids)})
    }

    fn uuid(&self, device: &str) -> Option<&str> {
        Some(self.uuids.get(device)?.first()?)
    }
}

fn mapped_name(device: &str) -> Option<String> {
    device
        .starts_with("dm-")
        .then(|| read::text(&format!("/sys/block/{device}/dm/name")))?
}

pub fn gather(facts: &mut Facts) {
    let names = read::names("/sys/block");
    let links = Links::read(&names);
    let mut adapters = Adapters::default();
    let disks = (names.iter()).map(|name| (name.clone(), disk(name, &links, &mut adapters)));
    facts.set("devices", disks.collect::<Map>());
    let Links {
        ids,
        labels,
        masters,
        uuids,
        ..
    } = &links;
    facts.set(
        "device_links",
        json!({"ids": ids, "labels": labels, "masters": masters, "uuids": uuids}),
    );
    facts.set("lvm", volumes().unwrap_or("N/A".into()));
    facts.set("mounts", mounts(facts, &links));
}

fn mounts(facts: &Facts, links: &Links) -> Vec<Value> {
    let table = read::or_empty("/proc/self/mountinfo");
    // A bind mount shows a part of its file system.
    let is_part = |line: &&str| line.split(' ').nth(3) != Some("/");
    let bound = table.lines().filter(is_part);
    let bound: BTreeSet<_> = bound.filter_map(|line| line.split(' ').nth(4)).collect();
    let probed = Answer::new(|| {
        let options = ["-lnp", "--output=NAME,UUID", "--exclude=2"];
        // What udev does not know is on the disk itself, which only root can read.
        read::is_root().then(|| read::output_if_installed("lsblk", &options))?
    });
    let (mut all, mut places) = (Vec::new(), BTreeMap::new());
    for mut found in system::mounts(facts.wait).unwrap_or_default() {
        if bound.contains(&*found.point.replace('\\', r"\134").replace(' ', r"\040")) {
            found.options += ",bind";
        }
        let place = *places.entry(found.point.clone()).or_insert(all.len());
        let uuid = uuid_of(&found.device, links, &probed);
        // Of several mounts on one folder, only the last can be seen.
        match all.get_mut(place) {
            Some(covered) => *covered = mount(found, uuid),
            None => all.push(mount(found, uuid)),
        }
    }
    all
}

/// Two devices may share a UUID, and then only one has the link. Without udev none has.
fn uuid_of(device: &str, links: &Links, probed: &Answer) -> Option<String> {
    let plain = device.strip_prefix("/dev/")?;
    let name = links.mapped.get(device).map_or(plain, String::as_str);
    if let Some(uuid) = links.uuid(name) {
        return Some(uuid.to_owned());
    }
    // A container's mounts name devices that it does not have.
    files::stat(device).ok()??;
    let node = files::canonicalize(device).ok()?;
    let number = read::text(&format!(
        "/sys/class/block/{}/dev",
        node.file_name()?.display()
    ));
    let record = number.and_then(|number| read::text(&format!("/run/udev/data/b{number}")));
    let uuid = match &record {
        Some(record) => read::field(record, '=', "E:ID_FS_UUID"),
        None => read::field(probed.as_deref()?, ' ', device),
    };
    uuid.filter(|uuid| !uuid.is_empty()).map(str::to_owned)
}

/// Returns the facts that disks and partitions have in common.
fn block_device(folder: &str, name: &str, sector_size: Value, links: &Links) -> Value {
    // The kernel counts in units of 512 bytes, whatever the size of a sector.
    let bytes = read::number::<u64>(&format!("{folder}/size")).unwrap_or(0) * 512;
    let sector_bytes = sector_size.as_str().and_then(|size| size.parse().ok());
    let sectors = bytes / sector_bytes.unwrap_or(512u64).max(1);
    let holders = read::names(&format!("{folder}/holders")).into_iter();
    json!({
        "sectors": sectors,
        "sectorsize": sector_size,
        "size": size(bytes as f64),
        "links": links.of(name),
        "holders": holders.map(|holder| mapped_name(&holder).unwrap_or(holder)).collect::<Value>(),
    })
}

fn disk(name: &str, links: &Links, adapters: &mut Adapters) -> Value {
    let link = read::link(&format!("/sys/block/{name}")).unwrap_or_default();
    // Spelled out, so that the link is not followed again for each file.
    let folder = link.replacen("..", "/sys", 1);
    let text = |file: &str| read::text(&format!("{folder}/{file}"));
    let sector_size = text("queue/logical_block_size").unwrap_or("512".to_owned());
    let mut disk = block_device(&folder, name, sector_size.as_str().into(), links);
    let is_virtual = link.contains("/virtual/");
    for key in ["vendor", "model", "sas_address", "sas_device_handle"] {
        disk[key] = (!is_virtual).then(|| text(&format!("device/{key}"))).into();
    }
    if !is_virtual && let Some(serial) = text("device/serial").or_else(|| text("serial")) {
        disk["serial"] = serial.into();
    }
    let mut ids = links.ids.get(name).into_iter().flatten();
    if let Some(wwn) = ids.find_map(|id| id.strip_prefix("wwn-")) {
        disk["wwn"] = wwn.into();
    }
    let schedulers = text("queue/scheduler").unwrap_or_default();
    disk["scheduler_mode"] = schedulers
        .split(['[', ']'])
        .nth(1)
        .unwrap_or_default()
        .into();
    disk["removable"] = text("removable").into();
    disk["rotational"] = text("queue/rotational").into();
    let cannot_discard = text("queue/discard_max_hw_bytes").filter(|most| most == "0");
    disk["support_discard"] = (cannot_discard.or_else(|| text("queue/discard_granularity"))).into();
    disk["virtual"] = 1.into();
    disk["host"] = adapters.of(&folder).unwrap_or_default().into();
    let mut partitions = Map::new();
    let inside = if disk["sectors"] == 0 {
        Vec::new()
    } else {
        read::names(&folder)
    };
    for part in inside.into_iter().filter(|part| part.starts_with(name)) {
        let mut partition = block_device(&format!("{folder}/{part}"), &part, 512.into(), links);
        partition["start"] = text(&format!("{part}/start")).into();
        partition["uuid"] = links.uuid(&part).into();
        partitions.insert(part, partition);
    }
    disk["partitions"] = partitions.into();
    disk
}

fn size(mut amount: f64) -> String {
    for unit in ["Bytes", "KB", "MB", "GB", "TB"] {
        if amount < 1024.0 {
            return format!("{amount:.2} {unit}");
        }
        amount /= 1024.0;
    }
    format!("{amount:.2} PB")
}

fn mount(mount: Mount, uuid: Option<String>) -> Value {
    let mut found = json!({
        "mount": mount.point,
        "device": mount.device,
        "fstype": mount.kind,
        "options": mount.options,
        "dump": 0,
        "passno": 0,
        "uuid": uuid.as_deref().unwrap_or("N/A"),
    });
    if mount.timed_out {
        task::warn(format!(
            "the mount {} gave no answer within gather_timeout",
            mount.point
        ));
        found["note"] = "its size is unknown: it gave no answer in time".into();
    }
    if let Some(usage) = mount.usage {
        for (key, number) in [
            (
                "size_total",
                usage.fragment_size.saturating_mul(usage.blocks),
            ),
            (
                "size_available",
                usage.fragment_size.saturating_mul(usage.blocks_available),
            ),
            ("block_size", usage.block_size),
            ("block_total", usage.blocks),
            ("block_available", usage.blocks_available),
            (
                "block_used",
                usage.blocks.saturating_sub(usage.blocks_available),
            ),
            ("inode_total", usage.inodes),
            ("inode_available", usage.inodes_available),
            (
                "inode_used",
                usage.inodes.saturating_sub(usage.inodes_available),
            ),
        ] {
            found[key] = number.into();
        }
    }
    found
}

/// LVM keeps these on the disks, where only its own programs and only root can read them.
fn volumes() -> Option<Value> {
    if !read::is_root() || !read::has_program("vgs") {
        return None;
    }
    let table = |program, columns, keys: &[&str]| {
        let flags = [
            "--noheadings",
            "--nosuffix",
            "--units=g",
            "--separator=,",
            "-o",
            columns,
        ];
        let row = |line: &str| {
            let mut cells = line.trim().split(',');
            let name = cells.next()?.to_owned();
            Some((name, keys.iter().copied().zip(cells).collect::<Value>()))
        };
        let text = read::output(program, &flags)?;
        Some(text.lines().filter_map(row).collect::<Map>())
    };
    Some(json!({
        "vgs": table("vgs", "vg_name,vg_size,vg_free,lv_count,pv_count", &["size_g", "free_g", "num_lvs", "num_pvs"])?,
        "lvs": table("lvs", "lv_name,lv_size,vg_name", &["size_g", "vg"])?,
        "pvs": table("pvs", "pv_name,pv_size,pv_free,vg_name", &["size_g", "free_g", "vg"])?,
    }))
}
