//! Security modules, capabilities and host keys.

use wexec_sdk::{Result, json};

use crate::{Facts, read};

/// The names of Linux's capabilities, in the order of their numbers.
const CAPABILITIES: &str = "chown dac_override dac_read_search fowner fsetid kill setgid setuid \
    setpcap linux_immutable net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner \
    sys_module sys_rawio sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource \
    sys_time sys_tty_config mknod lease audit_write audit_control setfcap mac_override mac_admin \
    syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore";

pub fn apparmor(facts: &mut Facts) -> Result<()> {
    let is_enabled = read::exists("/sys/kernel/security/apparmor");
    let status = if is_enabled { "enabled" } else { "disabled" };
    facts.set("apparmor", json!({"status": status}));
    Ok(())
}

pub fn selinux(facts: &mut Facts) -> Result<()> {
    let enforce = read::text("/sys/fs/selinux/enforce");
    let selinux = match enforce.zip(read::text("/etc/selinux/config")) {
        None => json!({"status": "disabled"}),
        Some((enforce, config)) => json!({
            "status": "enabled",
            "mode": if enforce == "1" { "enforcing" } else { "permissive" },
            "config_mode": read::field(&config, '=', "SELINUX").unwrap_or("unknown"),
            "type": read::field(&config, '=', "SELINUXTYPE").unwrap_or("unknown"),
            "policyvers": read::number::<u32>("/sys/fs/selinux/policyvers"),
        }),
    };
    facts.set("selinux", selinux);
    // Roles take this to mean that modules can handle labels, which ours can without Python.
    facts.set("selinux_python_present", true);
    Ok(())
}

pub fn fips(facts: &mut Facts) -> Result<()> {
    facts.set(
        "fips",
        read::number("/proc/sys/crypto/fips_enabled") == Some(1),
    );
    Ok(())
}

pub fn capabilities(facts: &mut Facts) -> Result<()> {
    let status = read::or_empty("/proc/self/status");
    let bits =
        read::field(&status, ':', "CapEff").and_then(|hex| u64::from_str_radix(hex, 16).ok());
    // Ansible asks capsh, and roles are written for what it says without that.
    let (Some(bits), true) = (bits, read::has_program("capsh")) else {
        facts.set("system_capabilities", "N/A");
        facts.set("system_capabilities_enforced", "N/A");
        return Ok(());
    };
    // Older kernels end at audit_read.
    let has_all = bits.trailing_ones() >= 38;
    let held = CAPABILITIES.split(' ').enumerate();
    let held = held.filter(|(bit, _)| !has_all && bits >> bit & 1 == 1);
    let mut held: Vec<_> = held.map(|(_, name)| format!("cap_{name}")).collect();
    if bits == 0 {
        held.push(String::new());
    }
    facts.set("system_capabilities", held);
    facts.set(
        "system_capabilities_enforced",
        if has_all { "False" } else { "True" },
    );
    Ok(())
}

pub fn host_keys(facts: &mut Facts) -> Result<()> {
    for algorithm in ["dsa", "rsa", "ecdsa", "ed25519"] {
        let line = read::or_empty(&format!("/etc/ssh/ssh_host_{algorithm}_key.pub"));
        if let [kind, key, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
            facts.set(&format!("ssh_host_key_{algorithm}_public"), key);
            facts.set(&format!("ssh_host_key_{algorithm}_public_keytype"), kind);
        }
    }
    Ok(())
}
