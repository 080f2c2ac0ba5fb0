//! The work that every runner is given, and how fast wexec must do it.

use clap::ValueEnum;
use serde_json::{Value, json};
use wexec_tests::{HOME, Lab, WORK, built};

use super::runner::Runner;
use crate::connection::PROXY_PORT;

pub const LARGE_SOURCE: &str = "large";
pub const LARGE_COPY: &str = "/srv/out/large";
const TASKS_IN_A_ROUND: usize = 5;
/// Those in `tests/race`, with the facts and the handler.
const TASKS_IN_THE_ROLE: usize = 17;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    One,
    Tasks,
    Wan,
    Fleet,
    Copy,
    First,
    Role,
}

impl Workload {
    pub fn description(self) -> &'static str {
        match self {
            Self::One => "one ping",
            Self::Tasks => "100 tasks, one host",
            Self::Wan => "20 tasks, 50 ms round trip",
            Self::Fleet => "32 hosts by 20 tasks",
            Self::Copy => "256 MiB",
            Self::First => "100 tasks, empty caches",
            Self::Role => "a role, with facts and sudo",
        }
    }

    /// How many times as fast wexec must be as the best of which runners.
    pub fn goal(self) -> (f64, &'static [Runner]) {
        const VOLANT: &[Runner] = &[Runner::Volant, Runner::VolantBatch];
        match self {
            Self::One => (5.0, VOLANT),
            Self::Tasks | Self::Fleet | Self::Role => (4.0, VOLANT),
            Self::Wan => (2.0, VOLANT),
            Self::First => (1.0, VOLANT),
            Self::Copy => (1.0, &[Runner::Floor]),
        }
    }

    pub fn hosts(self) -> Vec<String> {
        let count = if self == Self::Fleet { 32 } else { 1 };
        (1..=count).map(|number| format!("web{number}")).collect()
    }

    pub fn port(self) -> u16 {
        if self == Self::Wan { PROXY_PORT } else { 22 }
    }

    /// The fewest round trips after the login, for the floor.
    pub fn echoes(self) -> usize {
        match self {
            Self::One | Self::Wan | Self::Copy => 1,
            Self::Tasks | Self::Fleet | Self::First => self.rounds() * TASKS_IN_A_ROUND,
            Self::Role => TASKS_IN_THE_ROLE,
        }
    }

    fn rounds(self) -> usize {
        match self {
            Self::Tasks | Self::First => 20,
            Self::Wan | Self::Fleet => 4,
            Self::One | Self::Copy | Self::Role => 0,
        }
    }

    /// Writes `hosts` and `site.yml`, and for pyinfra `hosts.py` and `site.py`.
    pub fn furnish(self, lab: &Lab) {
        lab.sh("install -d -o deploy /srv/out");
        let (hosts, port) = (self.hosts(), self.port());
        let settings = format!(
            "[all:vars]\nansible_user=deploy\nansible_port={port}\nansible_python_interpreter=/usr/bin/python3\n"
        );
        lab.write("hosts", format!("{}\n{settings}", hosts.join("\n")));
        let key = format!("{HOME}/.ssh/id_ed25519");
        let login = json!({"ssh_user": "deploy", "ssh_port": port, "ssh_key": key});
        let hosts = json!(hosts);
        lab.write(
            "hosts.py",
            format!("web = [(name, {login}) for name in {hosts}]\n"),
        );

        let steps = match self {
            Self::Role => {
                let mut copy = lab.program("cp").arg("-r");
                copy = copy.arg(built::root().join("tests/race/.")).arg(".");
                copy.run().assert_code(0);
                return;
            }
            Self::One => vec![(json!({"ping": {}}), "server.shell('true')".to_owned())],
            Self::Copy => {
                lab.sh(&format!("head -c 256M /dev/urandom > {LARGE_SOURCE}"));
                let source = format!("{WORK}/{LARGE_SOURCE}");
                let task = json!({"copy": {"src": source, "dest": LARGE_COPY}});
                vec![(task, format!("files.put('{source}', '{LARGE_COPY}')"))]
            }
            _ => (0..self.rounds()).flat_map(round).collect(),
        };
        let (tasks, operations): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
        let tasks: String = tasks.iter().map(|task| format!("    - {task}\n")).collect();
        lab.write(
            "site.yml",
            format!("- hosts: all\n  gather_facts: false\n  tasks:\n{tasks}"),
        );
        let imports =
            "import io\nimport pyinfra.facts.files\nfrom pyinfra.operations import files, server\n";
        lab.write("site.py", format!("{imports}{}\n", operations.join("\n")));
    }

    /// Lines of shell that succeed if the work was done.
    pub fn proof(self) -> String {
        let of_host = |host: &String| match self {
            Self::One => String::new(),
            Self::Copy => format!("cmp {LARGE_SOURCE} {LARGE_COPY}\n"),
            Self::Role => format!(
                "cd /srv/out/{host}\ngrep -x listen=8005 conf/sites/status.conf\nls bin/app-1.2 data/status run/reloaded\n"
            ),
            _ => {
                let last = self.rounds() - 1;
                format!(
                    "cd /srv/out/{host}/{last}\ngrep -x key={last} whole\ngrep -x port={last} lines\n"
                )
            }
        };
        self.hosts().iter().map(of_host).collect()
    }
}

/// Each step as a task, and as pyinfra's operation.
fn round(number: usize) -> [(Value, String); TASKS_IN_A_ROUND] {
    let path = |name: &str| format!("/srv/out/{{{{ inventory_hostname }}}}/{number}{name}");
    let python_path = |name: &str| format!("f'/srv/out/{{pyinfra.host.name}}/{number}{name}'");
    let (content, line) = (format!("key={number}\n"), format!("port={number}"));
    [
        (
            json!({"file": {"path": path(""), "state": "directory", "mode": "0755"}}),
            format!("files.directory({}, mode='755')", python_path("")),
        ),
        (
            json!({"copy": {"dest": path("/whole"), "content": content, "mode": "0644"}}),
            format!(
                "files.put(io.StringIO({content:?}), {}, mode='644')",
                python_path("/whole")
            ),
        ),
        (
            json!({"lineinfile": {"path": path("/lines"), "regexp": "^port=", "line": line, "create": true}}),
            format!(
                "files.line({}, '^port=', replace='{line}')",
                python_path("/lines")
            ),
        ),
        (
            json!({"stat": {"path": path("/whole")}}),
            format!(
                "pyinfra.host.get_fact(pyinfra.facts.files.File, {})",
                python_path("/whole")
            ),
        ),
        (
            json!({"command": "/bin/true"}),
            "server.shell('/bin/true')".to_owned(),
        ),
    ]
}
