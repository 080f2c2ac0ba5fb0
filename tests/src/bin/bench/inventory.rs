//! Loading and listing a large inventory.

use std::fmt::Write;
use std::fs;

use anyhow::Result;
use wexec_tests::built;

use crate::measure::{Finding, block_on, race, venv};
use crate::startup::run;

pub fn list() -> Result<Finding> {
    let venv = venv()?;
    fs::create_dir_all("fleet/group_vars")?;
    let mut hosts = String::new();
    for group in 0..500 {
        writeln!(hosts, "[site{}:children]\ng{group}\n[g{group}]", group % 10)?;
        for host in 0..20 {
            let address = format!("10.{}.{}.{host}", group / 250, group % 250);
            writeln!(hosts, "h{group}-{host} ansible_host={address} slot={host}")?;
        }
        let vars = format!("rack: {group}\nports: [80, 443]\n");
        fs::write(format!("fleet/group_vars/g{group}.yml"), vars)?;
    }
    fs::write("fleet/hosts", hosts)?;
    let (wexec, ansible) = (built::wexec(), venv.join("bin/ansible-inventory"));
    let ours = async || run(&wexec, "inventory -i fleet/hosts --list", "h499-19");
    let theirs = async || run(&ansible, "-i fleet/hosts --list", "h499-19");
    let (ours, theirs) = block_on(race(3, ours, theirs))?;
    Ok(Finding::ratio(
        ("wexec inventory", ours),
        ("ansible-inventory", theirs),
        0.1,
    ))
}
