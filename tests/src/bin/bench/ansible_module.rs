//! One of Ansible's Python modules over SSH, under wexec and under Ansible with pipelining.

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use wexec_tests::Setup;

use crate::measure::{Finding, median, venv};
use crate::modules::{ansible, wexec};

const TASKS: usize = 20;
const MODULE: &str = "community.general.pamd";

pub fn against_pipelining() -> Result<Finding> {
    let venv = venv()?;
    let lab = Setup::default().venv(&venv)?.start();
    let lab = lab.map_err(|why| anyhow!("cannot start a lab: {why}"))?;
    lab.sh("cat ~/.ssh/id_ed25519.pub >> ~/.ssh/authorized_keys");
    lab.sh(&format!(
        "ln -s '{}'/bin/ansible* /usr/local/bin",
        venv.display()
    ));
    lab.write("/etc/pam.d/app", "auth required pam_unix.so nullok\n");
    lab.wexec("trust").arg(MODULE).run().assert_code(0);
    let rule = json!({
        "name": "app", "type": "auth", "control": "required", "module_path": "pam_unix.so",
        "module_arguments": "nullok", "state": "args_present",
    });
    let task = json!({MODULE: rule, "vars": {"ansible_python_interpreter": "/usr/bin/python3"}});
    // The first task pays for the login and for packing and sending the module.
    let tasks = vec![task; TASKS + 1];
    let ours = wexec(&lab, &tasks)?;
    let theirs = ansible(&lab, &tasks, &venv, &[("ANSIBLE_PIPELINING", "1".as_ref())])?;
    ensure!(ours.len() == theirs.len(), "the two ran different tasks");
    let [ours, theirs] = [ours, theirs]
        .map(|tasks| median(&mut Vec::from_iter(tasks[1..].iter().map(|task| task.time))));
    Ok(Finding::ratio(("pamd", ours), ("Ansible", theirs), 0.5))
}
