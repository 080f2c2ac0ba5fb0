//! The kernel, and the machine's names.

use std::io::Read;
use std::time::Duration;

use wexec_sdk::{Map, Result, Value, files, system};

use crate::python::Python;
use crate::{Facts, read};

pub fn gather(facts: &mut Facts) -> Result<()> {
    let kernel = system::uname();
    let fqdn = fqdn(&kernel.hostname, facts.wait);
    facts.set("system", kernel.name);
    facts.set("kernel", kernel.release);
    facts.set("kernel_version", kernel.version);
    facts.set("hostname", kernel.hostname.split('.').next());
    facts.set("nodename", kernel.hostname);
    facts.set("domain", fqdn.split_once('.').unwrap_or_default().1);
    facts.set("fqdn", fqdn);
    let machine = kernel.machine.as_str();
    let is_32_bit = is_32_bit().unwrap_or(!machine.contains("64") && machine != "s390x");
    let architecture = match machine {
        "i386" | "i486" | "i586" | "i686" => "i386",
        other => other,
    };
    facts.set("machine", machine);
    facts.set("architecture", architecture);
    facts.set("userspace_bits", if is_32_bit { "32" } else { "64" });
    if matches!(architecture, "x86_64" | "i386") {
        let userspace = if is_32_bit { "i386" } else { "x86_64" };
        facts.set("userspace_architecture", userspace);
    }
    if let Some(id) = read::text("/etc/machine-id") {
        facts.set("machine_id", id.lines().next());
    }
    if let Some(version) = facts.python.get().map(Python::version) {
        facts.set("python_version", version);
    }
    Ok(())
}

/// Tells a 32-bit userspace by the ELF class of a program that every system has.
fn is_32_bit() -> Option<bool> {
    let mut header = [0; 5];
    let mut program = files::Reader::open("/usr/bin/env").ok()?;
    program.read_exact(&mut header).ok()?;
    header.starts_with(b"\x7fELF").then_some(header[4] == 1)
}

/// The first name with a dot that the host name's address has.
fn fqdn(hostname: &str, wait: Duration) -> String {
    let hosts = read::or_empty("/etc/hosts");
    let names_us = |row: &Vec<&str>| {
        row[1..]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(hostname))
    };
    let listed = read::rows(&hosts).find(names_us).and_then(|ours| {
        let first = read::rows(&hosts).find(|row| row[0] == ours[0] && row.len() > 1)?;
        let dotted = first[1..].iter().find(|name| name.contains('.'));
        Some((*dotted.unwrap_or(&first[1])).to_owned())
    });
    listed
        .or_else(|| system::resolved_hostname(wait))
        .unwrap_or_else(|| hostname.to_owned())
}

pub fn command_line(facts: &mut Facts) -> Result<()> {
    let Some(line) = read::text("/proc/cmdline") else {
        return Ok(());
    };
    let (mut last, mut all) = (Map::new(), Map::new());
    let mut is_quoted = false;
    let words = line.split(|letter: char| {
        is_quoted ^= letter == '"';
        letter.is_whitespace() && !is_quoted
    });
    for word in words.filter(|word| !word.is_empty()) {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Value::from(value)),
            None => (word, true.into()),
        };
        last.insert(name.to_owned(), value.clone());
        match all.get_mut(name) {
            Some(Value::Array(earlier)) if value.is_string() => earlier.push(value),
            Some(earlier) if value.is_string() => *earlier = vec![earlier.take(), value].into(),
            _ => drop(all.insert(name.to_owned(), value)),
        }
    }
    facts.set("cmdline", last);
    facts.set("proc_cmdline", all);
    Ok(())
}
