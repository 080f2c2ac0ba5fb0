//! Plays on very many hosts.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use wexec_tests::{HOSTS, built};

use crate::engine::cost;
use crate::measure::Finding;

const LOCAL_HOSTS: usize = 5000;
const OUT: &str = "/srv/work/scale";

/// Each changes a file of the host's own, named `FILE`.
const CHANGES: [&str; 4] = [
    "shell: echo ran >FILE",
    "lineinfile: {path: 'FILE', line: set, create: true}",
    "copy: {src: source, dest: 'FILE'}",
    "file: {path: 'FILE', state: touch}",
];

pub fn ssh_hosts() -> Result<Finding> {
    let looks = [
        "stat: {path: /etc/passwd}",
        "command: id",
        "ping:",
        "slurp: {src: /etc/passwd}",
    ];
    let tasks: Vec<_> = CHANGES
        .iter()
        .chain(&looks)
        .cycle()
        .take(100)
        .copied()
        .collect();
    let hosts = format!("web[1:{HOSTS}] ansible_user=deploy");
    let files = write_play(&hosts, &tasks, 2000)?;
    let (time, peak_kib) = cost(&built::wexec(), &["play"])?;
    require_files(HOSTS * files)?;
    Ok(Finding {
        figure: peak_kib as f64 / 1024.0,
        goal: 500.0,
        detail: format!(
            "MiB at the controller's peak, for {HOSTS} hosts by 100 tasks in {time:.1?}"
        ),
    })
}

/// A run in which any host fails is an error.
pub fn local_hosts() -> Result<Finding> {
    let wexec = built::wexec().display().to_string();
    let hosts = format!("h[1:{LOCAL_HOSTS}] ansible_connection=local");
    let mut detail = format!("of {LOCAL_HOSTS} hosts failed with 1024 open files");
    for (name, forks, first) in [
        ("by default", None, "ping:"),
        ("at -f 5000", Some("-f5000"), "command: sleep 0.2"),
    ] {
        // The source is too large to travel with the call, so both ends hold it open.
        let files = write_play(&hosts, &[&[first], &CHANGES[..]].concat(), 70_000)?;
        let mut arguments = vec!["--nofile=1024:1024", &wexec, "play"];
        arguments.extend(forks);
        let (time, peak_kib) = cost(Path::new("prlimit"), &arguments)?;
        require_files(LOCAL_HOSTS * files)?;
        detail += &format!("; {name} {time:.1?}, {} MiB", peak_kib / 1024);
    }
    Ok(Finding {
        figure: 0.0,
        goal: 0.0,
        detail,
    })
}

/// Returns how many files each host is to make.
fn write_play(hosts: &str, tasks: &[&str], source_size: usize) -> Result<usize> {
    let mut play = "- hosts: all\n  gather_facts: false\n  tasks:\n".to_owned();
    for (number, task) in tasks.iter().enumerate() {
        let file = format!("{OUT}/{{{{ inventory_hostname }}}}-{number}");
        play += &format!("  - {}\n", task.replace("FILE", &file));
    }
    fs::write("site.yml", play)?;
    fs::write("hosts", hosts)?;
    fs::write("source", "x".repeat(source_size))?;
    fs::create_dir(OUT)?;
    std::os::unix::fs::chown(OUT, Some(42001), None)?;
    Ok(tasks.iter().filter(|task| task.contains("FILE")).count())
}

fn require_files(expected: usize) -> Result<()> {
    let found = fs::read_dir(OUT)?.count();
    ensure!(found == expected, "{found} files were made, not {expected}");
    Ok(fs::remove_dir_all(OUT)?)
}
