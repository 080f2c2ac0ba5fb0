//! The tools in the race, and how each is started.

use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::ValueEnum;
use wexec_client::Login;
use wexec_ssh::Ssh;
use wexec_tests::{HOME, Lab, Program};

use super::workload::{LARGE_COPY, LARGE_SOURCE, Workload};
use super::{FLOOR, name};
use crate::connection::{Nobody, echo, login};
use crate::measure::block_on;

const PLAYBOOK: [&str; 5] = ["-i", "hosts", "-f", "32", "site.yml"];
const VOLANT_SOCKETS: &str = "/run/volant";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Runner {
    Ansible,
    Mitogen,
    Pyinfra,
    Volant,
    VolantBatch,
    Floor,
    Wexec,
}

impl Runner {
    pub fn title(self) -> &'static str {
        match self {
            Self::Ansible => "Ansible",
            Self::Mitogen => "Mitogen",
            Self::Pyinfra => "pyinfra",
            Self::Volant => "Volant",
            Self::VolantBatch => "Volant, batching",
            Self::Floor => "floor",
            Self::Wexec => "wexec",
        }
    }

    /// pyinfra runs no playbooks.
    pub fn takes_part_in(self, workload: Workload) -> bool {
        (self, workload) != (Self::Pyinfra, Workload::Role)
    }

    /// Volant's cache on the controller may not be filled until its second run.
    pub fn warm_up_runs(self) -> usize {
        if self.is_volant() { 2 } else { 1 }
    }

    fn is_volant(self) -> bool {
        matches!(self, Self::Volant | Self::VolantBatch)
    }

    /// Volant has a limit on the size of a file.
    pub fn may_refuse(self, workload: Workload) -> bool {
        self.is_volant() && workload == Workload::Copy
    }

    /// The next run. It finds no earlier login to share, and the large file not yet copied.
    pub fn program<'a>(
        self,
        lab: &'a Lab,
        workload: Workload,
        peers: &Path,
    ) -> Result<Program<'a>> {
        lab.sh(&format!(
            "rm -rf {HOME}/.ansible/cp {VOLANT_SOCKETS} {LARGE_COPY}; mkdir -m 700 {VOLANT_SOCKETS}"
        ));
        let bin = peers.join("bin");
        let ansible = || lab.program(bin.join("ansible-playbook")).args(PLAYBOOK);
        let volant = || {
            (lab.program(bin.join("volant"))
                .arg("playbook")
                .args(PLAYBOOK))
            .env("VOLANT_AGENT_DIR", &bin)
            .env("VOLANT_PYTHON", bin.join("python"))
            .env("VOLANT_RUNTIME", "system")
            .env("XDG_RUNTIME_DIR", VOLANT_SOCKETS)
        };
        Ok(match self {
            Self::Ansible => ansible().env("ANSIBLE_PIPELINING", "1"),
            Self::Mitogen => {
                let python = fs::read_dir(peers.join("lib"))?.next();
                let python = python.context("the peers' folder has no packages")??.path();
                let strategies = python.join("site-packages/ansible_mitogen/plugins/strategy");
                ansible()
                    .env("ANSIBLE_STRATEGY_PLUGINS", strategies)
                    .env("ANSIBLE_STRATEGY", "mitogen_linear")
            }
            Self::Pyinfra => (lab.program(bin.join("pyinfra"))).args(["-y", "hosts.py", "site.py"]),
            Self::Volant => volant(),
            Self::VolantBatch => volant().env("VOLANT_BATCHING", "1"),
            Self::Floor if workload == Workload::Copy => {
                (lab.program("scp").arg(LARGE_SOURCE)).arg(format!("deploy@web1:{LARGE_COPY}"))
            }
            Self::Floor => lab
                .program(env::current_exe()?)
                .arg(FLOOR)
                .arg(name(workload)),
            Self::Wexec => lab.wexec("play").args(PLAYBOOK),
        })
    }
}

/// Logs in to every host at once, and has `cat` echo there.
pub fn floor(workload: Workload) -> Result<()> {
    let ssh = Ssh::new(Arc::new(Nobody));
    let visit = async |host: String| {
        let login = Login {
            host,
            ..login("deploy", workload.port())
        };
        let session = ssh.login(&login).await?;
        let mut cat = session.exec("cat").await?;
        for _ in 0..workload.echoes() {
            echo(&mut cat).await?;
        }
        anyhow::Ok(())
    };
    let visits = workload.hosts().into_iter().map(visit);
    block_on(futures::future::try_join_all(visits)).map(drop)
}
