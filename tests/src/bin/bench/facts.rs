//! Gathering facts on a connection that is already open.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;
use wexec_client::{Client, Options, Route};

use crate::connection::{login, prepare};
use crate::measure::{Finding, block_on, race, venv};
use crate::startup::run;

const REPEATS: u32 = 5;

/// Ansible's time is what each further `setup` adds to a playbook, with pipelining on.
pub fn setup() -> Result<Finding> {
    let venv = venv()?;
    for tasks in [1, 1 + REPEATS] {
        let list = "  - setup:\n".repeat(tasks as usize);
        let play = format!("- hosts: all\n  gather_facts: false\n  tasks:\n{list}");
        fs::write(format!("setup{tasks}.yml"), play)?;
    }
    let ansible = |tasks: u32| {
        let arguments = format!(
            "-i web1, -u deploy -e ansible_pipelining=true -e ansible_python_interpreter=/usr/bin/python3 setup{tasks}.yml"
        );
        run(
            venv.join("bin/ansible-playbook"),
            &arguments,
            &format!("ok={tasks}"),
        )
    };
    block_on(async {
        let (many, one) = race(3, async || ansible(1 + REPEATS), async || ansible(1)).await?;
        let theirs = many.saturating_sub(one) / REPEATS;

        let client = Client::new(Options::default());
        let host = client.host("web1", Route::ssh(login("deploy", 22)));
        let call = prepare(&client, "setup", json!({}))?;
        let gather = async || {
            let result = host.call(&call).await?.result;
            let facts = result.get("ansible_facts");
            ensure!(
                facts.is_some_and(|facts| facts["ansible_mounts"].is_array()),
                "setup gave {result:?}"
            );
            Ok(())
        };
        let (ours, _) = race(101, gather, async || Ok(())).await?;
        client.close().await;
        Ok(Finding::ratio(("setup", ours), ("Ansible's", theirs), 0.02))
    })
}
