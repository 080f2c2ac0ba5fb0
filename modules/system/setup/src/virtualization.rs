//! Whether the target is a guest, a host or both.

use wexec_sdk::Result;

use crate::hardware::dmi;
use crate::{Facts, read};

/// A firmware field, how it begins, and the hypervisor that this gives away.
const FIRMWARE_SIGNS: [(&str, &str, &str); 20] = [
    ("sys_vendor", "oVirt", "oVirt"),
    ("product_name", "RHEV Hypervisor", "RHEV"),
    ("product_name", "KVM", "kvm"),
    ("product_name", "Bochs", "kvm"),
    ("product_name", "AHV", "kvm"),
    ("product_name", "VMware", "VMware"),
    ("product_name", "OpenStack", "openstack"),
    ("bios_vendor", "Xen", "xen"),
    ("bios_vendor", "innotek GmbH", "virtualbox"),
    ("sys_vendor", "Amazon EC2", "kvm"),
    ("sys_vendor", "DigitalOcean", "kvm"),
    ("sys_vendor", "Google", "kvm"),
    ("sys_vendor", "Hetzner", "kvm"),
    ("sys_vendor", "Nutanix", "kvm"),
    ("sys_vendor", "QEMU", "kvm"),
    ("sys_vendor", "Scaleway", "kvm"),
    ("sys_vendor", "KubeVirt", "KubeVirt"),
    ("sys_vendor", "Microsoft Corporation", "VirtualPC"),
    ("sys_vendor", "Parallels", "parallels"),
    ("sys_vendor", "OpenStack Foundation", "openstack"),
];

/// The most telling sign comes first in each list.
pub fn gather(facts: &mut Facts) -> Result<()> {
    let (mut guest, mut host) = (containers(), Vec::new());
    if read::exists("/proc/vz") {
        let side = if read::exists("/proc/bc") {
            &mut host
        } else {
            &mut guest
        };
        side.push("openvz".to_owned());
    }
    if !guest.is_empty() {
        guest.push("container".to_owned());
    }
    if read::exists("/proc/xen") {
        let is_host = read::or_empty("/proc/xen/capabilities").contains("control_d");
        if is_host { &mut host } else { &mut guest }.push("xen".to_owned());
    }
    let firmware = ["sys_vendor", "product_name", "bios_vendor"]
        .map(|file| (file, dmi(file).unwrap_or_default()));
    for (file, start, name) in FIRMWARE_SIGNS {
        if firmware
            .iter()
            .any(|(found, text)| *found == file && text.starts_with(start))
        {
            guest.push(name.to_owned());
        }
    }
    for row in read::rows(&read::or_empty("/proc/modules")) {
        match row[0] {
            "kvm" => host.push("kvm".to_owned()),
            "vboxdrv" => host.push("virtualbox".to_owned()),
            "virtio" => guest.push("kvm".to_owned()),
            _ => {}
        }
    }
    if read::exists("/sys/class/misc/kvm") {
        host.push("kvm".to_owned());
    }
    let (kind, role) = match (guest.first(), host.first()) {
        (Some(kind), _) => (kind.as_str(), "guest"),
        (None, Some(kind)) => (kind.as_str(), "host"),
        (None, None) => ("NA", "NA"),
    };
    facts.set("virtualization_type", kind);
    facts.set("virtualization_role", role);
    for (name, mut all) in [
        ("virtualization_tech_guest", guest),
        ("virtualization_tech_host", host),
    ] {
        all.sort();
        all.dedup();
        facts.set(name, all);
    }
    Ok(())
}

fn containers() -> Vec<String> {
    let groups = read::or_empty("/proc/1/cgroup");
    let environment = read::or_empty("/proc/1/environ");
    let declared = environment
        .split('\0')
        .find_map(|pair| pair.strip_prefix("container="));
    let by_systemd = read::text("/run/systemd/container");
    let signs = [
        (groups.contains("/docker/") || groups.contains("/docker-")).then_some("docker"),
        (groups.contains("/lxc/") || groups.contains("/machine-lxc")).then_some("lxc"),
        groups
            .contains("/containerd.service")
            .then_some("containerd"),
        declared.filter(|name| matches!(*name, "lxc" | "podman")),
        by_systemd.as_deref(),
        read::exists("/run/.containerenv").then_some("podman"),
        read::exists("/.dockerenv").then_some("docker"),
        declared.map(|_| "container"),
    ];
    signs.into_iter().flatten().map(str::to_owned).collect()
}

/// Whether our root is another than that of the first process.
pub fn chroot(facts: &mut Facts) -> Result<()> {
    let root = |process: &str| {
        let table = read::text(&format!("/proc/{process}/mountinfo"))?;
        let roots = read::rows(&table).filter(|row| row.get(4) == Some(&"/"));
        Some(roots.last().map(|row| row[2..4].join(" ")))
    };
    let differs = root("1").is_some_and(|first| Some(first) != root("self"));
    facts.set("is_chroot", differs);
    Ok(())
}
