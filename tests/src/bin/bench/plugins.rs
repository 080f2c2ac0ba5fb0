//! A filter in Python, alone and against Ansible.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use wexec_tests::built;

use crate::measure::{Finding, median, venv};

const FILTER: &str = "class FilterModule:
    def filters(self):
        return {'shout': lambda text: text.upper()}
";

/// What each further call adds to a run.
pub fn warm_call() -> Result<Finding> {
    const CALLS: u32 = 20_000;
    let time_of = |calls: u32| {
        let all = format!("range({calls}) | map('string') | map('shout') | list | length");
        write_site(1, 1, &all)?;
        let times = (0..5).map(|_| ours()).collect::<Result<Vec<_>>>();
        times.map(|mut times| median(&mut times))
    };
    let each = time_of(CALLS + 1)?.saturating_sub(time_of(1)?) / CALLS;
    Ok(Finding {
        figure: each.as_secs_f64() * 1000.0,
        goal: 0.2,
        detail: format!("milliseconds; {each:.1?} a call"),
    })
}

/// Ansible runs once, since it takes minutes.
pub fn against_ansible() -> Result<Finding> {
    write_site(100, 100, "inventory_hostname | shout")?;
    let ours = median(&mut [ours()?, ours()?, ours()?]);
    let theirs = timed(Command::new(venv()?.join("bin/ansible-playbook")).args(SITE))?;
    Ok(Finding::ratio(("wexec", ours), ("Ansible", theirs), 0.05))
}

const SITE: [&str; 3] = ["-i", "plugins/hosts", "plugins/site.yml"];

fn write_site(hosts: usize, tasks: usize, expression: &str) -> Result<()> {
    fs::create_dir_all("plugins/filter_plugins")?;
    fs::write("plugins/filter_plugins/shout.py", FILTER)?;
    fs::write("plugins/hosts", format!("h[1:{hosts}]"))?;
    let task = format!("  - set_fact: {{said: \"{{{{ {expression} }}}}\"}}\n");
    let play = "- hosts: all\n  gather_facts: false\n  tasks:\n".to_owned();
    fs::write("plugins/site.yml", play + &task.repeat(tasks))?;
    timed(wexec()?.args(["trust", "--plugins", "plugins/filter_plugins"])).map(drop)
}

fn wexec() -> Result<Command> {
    let mut wexec = Command::new(built::wexec());
    wexec.env("WEXEC_ANSIBLE", venv()?);
    Ok(wexec)
}

fn ours() -> Result<Duration> {
    timed(wexec()?.arg("play").args(SITE))
}

fn timed(command: &mut Command) -> Result<Duration> {
    let start = std::time::Instant::now();
    let output = command.env("LC_ALL", "C.UTF-8").output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {said}");
    Ok(start.elapsed())
}
