//! The playbook engine alone, on tasks that need no host.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use wexec_tests::built;

use crate::measure::{Finding, venv};

const WALK: &str = "    - set_fact:
        ports: \"{% for name in groups.all %}{{ name }}:{{ hostvars[name].slot }} {% endfor %}\"
        slots: \"{{ groups.all | map('extract', hostvars, 'slot') | sum }}\"
      run_once: true
";

/// Ansible gets a tenth of the hosts, and runs once: it takes minutes.
pub fn against_ansible() -> Result<Finding> {
    let venv = venv()?;
    let (ours, _) = ours(1000, 100, "", 3)?;
    write_playbook(100, 100, "")?;
    let (theirs, _) = cost(&venv.join("bin/ansible-playbook"), &[])?;
    Ok(Finding::ratio(
        ("wexec, 1,000 hosts", ours),
        ("ten times Ansible on 100", theirs * 10),
        0.01,
    ))
}

/// The worst growth, of time or memory, for ten times the hosts or the tasks.
pub fn growth() -> Result<Finding> {
    let mut finding = Finding {
        figure: 0.0,
        goal: 12.0,
        detail: "time, memory:".to_owned(),
    };
    for (name, extra) in [("", ""), (" with hostvars", WALK)] {
        let (time, memory) = ours(1000, 100, extra, 5)?;
        for (what, hosts, tasks) in [("hosts", 10_000, 100), ("tasks", 1000, 1000)] {
            let (more_time, more_memory) = ours(hosts, tasks, extra, 1)?;
            let (time, memory) = (
                more_time.div_duration_f64(time),
                more_memory as f64 / memory as f64,
            );
            finding.figure = finding.figure.max(time).max(memory);
            write!(finding.detail, " {what}{name} {time:.1}, {memory:.1};")?;
        }
    }
    Ok(finding)
}

/// The median of `runs` runs.
fn ours(hosts: usize, tasks: usize, extra: &str, runs: usize) -> Result<(Duration, i64)> {
    write_playbook(hosts, tasks, extra)?;
    let mut costs = (0..runs)
        .map(|_| cost(&built::wexec(), &["play"]))
        .collect::<Result<Vec<_>>>()?;
    costs.sort();
    Ok(costs[runs / 2])
}

/// `extra` follows every tenth task.
fn write_playbook(hosts: usize, tasks: usize, extra: &str) -> Result<()> {
    let inventory: String = (0..hosts)
        .map(|host| format!("h{host} slot={host}\n"))
        .collect();
    fs::write("hosts", inventory)?;
    let mut playbook = "- hosts: all\n  gather_facts: false\n  tasks:\n".to_owned();
    for task in 0..tasks {
        let name = format!("v{}", task / 3);
        match task % 3 {
            0 => writeln!(
                playbook,
                "    - set_fact: {{{name}: \"{{{{ inventory_hostname }}}}-{{{{ slot + {task} }}}}\"}}"
            )?,
            1 => writeln!(
                playbook,
                "    - assert: {{that: \"{name}.startswith(inventory_hostname)\"}}"
            )?,
            _ => writeln!(
                playbook,
                "    - debug: {{msg: \"{{{{ {name} | upper }}}}\"}}"
            )?,
        }
        playbook += if task % 10 == 0 { extra } else { "" };
    }
    Ok(fs::write("site.yml", playbook)?)
}

/// The time that a run takes, and its peak memory in KiB.
pub fn cost(program: &Path, arguments: &[&str]) -> Result<(Duration, i64)> {
    let start = Instant::now();
    let mut command = Command::new(program);
    command.env_remove("ANSIBLE_VENV");
    command.args(arguments).args(["-i", "hosts", "site.yml"]);
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()?
        .id();
    let mut status = 0;
    // SAFETY: `rusage` is plain data, and both pointers are valid during the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child as i32, &mut status, 0, &mut usage);
        usage
    };
    ensure!(status == 0, "{} failed", program.display());
    Ok((start.elapsed(), usage.ru_maxrss))
}
