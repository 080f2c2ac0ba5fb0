//! Large files and many files, on the checkout's disk: the lab's own folders are in memory.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use wexec_tests::built;

use crate::connection::agents_kib;
use crate::measure::{Finding, block_on, race, time, venv};
use crate::startup::run;

/// A development build only shows that these work.
const DIVISOR: u64 = if cfg!(debug_assertions) { 10 } else { 1 };
const MAX_AGENT_MIB: f64 = 64.0;

pub fn lineinfile() -> Result<Finding> {
    let scratch = scratch()?;
    let path = scratch.path().join("large.conf");
    let mut file = BufWriter::new(File::create(&path)?);
    let lines = (100 << 20) / 64 / DIVISOR;
    for line in 0..lines {
        writeln!(file, "key{line:09}={line:050}")?;
    }
    file.into_inner()?.sync_all()?;
    std::os::unix::fs::chown(&path, Some(DEPLOY), Some(DEPLOY))?;
    let (key, mut value) = (format!("key{:09}", lines / 2), 0);
    against_ansible("lineinfile", "replaced", || {
        value += 1;
        json!({"path": path, "regexp": format!("^{key}="), "line": format!("{key}={value}")})
    })
}

/// The lab's user of that name.
const DEPLOY: u32 = 42001;

/// A tenth of the files match.
pub fn find() -> Result<Finding> {
    let scratch = scratch()?;
    let count = 100_000 / DIVISOR;
    fill(scratch.path(), count, 0)?;
    let arguments = json!({"paths": scratch.path(), "patterns": "*0.txt", "recurse": true});
    let expected = format!("\"matched\": {}", count / 10);
    against_ansible("find", &expected, || arguments.clone())
}

/// Our whole run, against what the task adds to a run of Ansible that pings.
fn against_ansible(
    module: &str,
    expected: &str,
    mut arguments: impl FnMut() -> Value,
) -> Result<Finding> {
    const HOST: &str = "all -i web1, -u deploy";
    let program = venv()?.join("bin/ansible");
    let ansible = |task: &str, expected: &str| {
        let settings = "-e ansible_pipelining=true -e ansible_python_interpreter=/usr/bin/python3";
        run(&program, &format!("{HOST} {settings} -m {task}"), expected)
    };
    let mut task = || format!("{module} -a {}", arguments());
    block_on(async {
        let ours = async || {
            run(
                built::wexec(),
                &format!("run {HOST} -m {}", task()),
                expected,
            )
        };
        let (ours, _) = race(3, ours, async || Ok(())).await?;
        // The first of these logs in, and the connection stays.
        let (ping, _) = race(1, async || ansible("ping", "pong"), async || Ok(())).await?;
        let theirs = time(&mut async || ansible(&task(), expected)).await?;
        let theirs = ("Ansible's", theirs.saturating_sub(ping));
        Ok(Finding::ratio((module, ours), theirs, 1.0))
    })
}

pub fn copy_small() -> Result<Finding> {
    let scratch = scratch()?;
    fill(&scratch.path().join("source"), 5000 / DIVISOR, 2000)?;
    against_rsync(scratch.path(), 3)
}

pub fn copy_large() -> Result<Finding> {
    let scratch = scratch()?;
    write_noise(&scratch.path().join("source"), (1 << 30) / DIVISOR)?;
    against_rsync(scratch.path(), 1)
}

/// Whole runs, each of which sends many small files and a large one into a new folder.
pub fn synchronize() -> Result<Finding> {
    let scratch = scratch()?;
    fill(&scratch.path().join("source"), 5000 / DIVISOR, 2000)?;
    write_noise(&scratch.path().join("source/large"), (1 << 28) / DIVISOR)?;
    env::set_current_dir(scratch.path())?;
    let (scratch, mut our_turn, mut their_turn) = (scratch.path().display(), 0, 0);
    let ours = async || {
        our_turn += 1;
        let task = json!({"src": "source", "dest": format!("{scratch}/ours{our_turn}/")});
        let arguments = format!("run all -i web1, -u deploy -m synchronize -a {task}");
        run(built::wexec(), &arguments, "")
    };
    let theirs = async || {
        their_turn += 1;
        let flags = "-F --delay-updates --compress --archive --out-format=%i%n%L";
        let arguments = format!("{flags} source deploy@web1:{scratch}/theirs{their_turn}/");
        run("rsync", &arguments, "")
    };
    let (ours, theirs) = block_on(race(3, ours, theirs))?;
    run("diff", &format!("-rq source ours{our_turn}/source"), "")?;
    Ok(Finding::ratio(
        ("synchronize", ours),
        ("rsync", theirs),
        1.1,
    ))
}

/// Whole runs, each of which copies `source` into a new folder.
fn against_rsync(scratch: &Path, turns: usize) -> Result<Finding> {
    rustix::fs::syncfs(File::open(scratch)?)?;
    env::set_current_dir(scratch)?;
    let (scratch, mut our_turn, mut their_turn) = (scratch.display(), 0, 0);
    let mut peak_kib = 0;
    let ours = async || {
        our_turn += 1;
        let task = json!({"src": "source", "dest": format!("{scratch}/ours{our_turn}/")});
        let arguments = format!("run all -i web1, -u deploy -m copy -a {task}");
        let copy = || run(built::wexec(), &arguments, "");
        // Watching takes time, so only the turn that warms the caches is watched.
        match our_turn {
            1 => watch_agent(copy, &mut peak_kib),
            _ => copy(),
        }
    };
    let theirs = async || {
        their_turn += 1;
        let arguments = format!("-a --fsync source deploy@web1:{scratch}/theirs{their_turn}/");
        run("rsync", &arguments, "")
    };
    let (ours, theirs) = block_on(race(turns, ours, theirs))?;
    run("diff", &format!("-rq source ours{our_turn}/source"), "")?;
    let mut finding = Finding::ratio(("copy", ours), ("rsync", theirs), 1.25);
    let peak = peak_kib as f64 / 1024.0;
    finding.detail += &format!("; the agent's peak is {peak:.1} MiB");
    ensure!(
        peak > 0.0 && peak < MAX_AGENT_MIB,
        "the agent must stay under {MAX_AGENT_MIB} MiB: {finding}"
    );
    Ok(finding)
}

fn watch_agent(work: impl FnOnce() -> Result<()> + Send, peak_kib: &mut u64) -> Result<()> {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            // There is no agent before the login, or after the end.
            let kib = agents_kib("/home/deploy/.wexec", "VmHWM").unwrap_or(0);
            *peak_kib = kib.max(*peak_kib);
            thread::sleep(Duration::from_millis(5));
        }
        worker.join().expect("running a program does not panic")
    })
}

pub fn scratch() -> Result<TempDir> {
    let folder = tempfile::tempdir_in(built::root().join("target"))?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777))?;
    Ok(folder)
}

/// A hundred files to a folder.
pub fn fill(top: &Path, count: u64, bytes: u64) -> Result<()> {
    for index in 0..count {
        let folder = top.join((index / 100).to_string());
        if index % 100 == 0 {
            fs::create_dir_all(&folder)?;
        }
        write_noise(&folder.join(format!("{index}.txt")), bytes)?;
    }
    Ok(())
}

pub fn write_noise(path: &Path, bytes: u64) -> Result<()> {
    let mut noise = File::open("/dev/urandom")?.take(bytes);
    io::copy(&mut noise, &mut File::create(path)?)?;
    Ok(())
}
