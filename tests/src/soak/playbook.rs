//! A plan as a playbook, the files that it starts from, and the trace that each call leaves.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::Path;

use serde_json::{Value, json};

use super::plan::{Dice, Plan, Work};

/// Made anew for each round.
const OUT: &str = "/srv/work/out";
const LEDGER: &str = "/srv/work/out/ledger";
const DEPLOY: Option<u32> = Some(42001);
const OLD: &str = "old";
const LAST_LINE: &str = "end\n";

/// One item of one task on one host.
pub struct Call {
    pub host: String,
    pub task: String,
    pub item: usize,
    pub work: Work,
}

impl Call {
    pub fn id(&self) -> String {
        format!("{}-{}-{}", self.host, self.task, self.item)
    }

    fn file(&self) -> String {
        format!("{OUT}/{}", self.id())
    }

    fn edited_file(&self) -> String {
        format!("{OUT}/{}", self.host)
    }

    /// The others make a file, which takes another path through the agent.
    fn replaces_a_file(&self) -> bool {
        self.item != 1
    }
}

pub fn calls(plan: &Plan) -> Vec<Call> {
    let mut calls = Vec::new();
    for host in 1..=plan.hosts {
        for (number, task) in plan.tasks.iter().enumerate() {
            calls.extend((0..task.items).map(|item| Call {
                host: format!("web{host}"),
                task: format!("t{number}"),
                item,
                work: task.work,
            }));
        }
    }
    calls
}

pub fn text(plan: &Plan) -> String {
    let strategy = if plan.is_free { "free" } else { "linear" };
    let mut text =
        format!("- hosts: all\n  gather_facts: false\n  strategy: {strategy}\n  tasks:\n");
    for (number, task) in plan.tasks.iter().enumerate() {
        let item = if task.items > 1 { "{{ item }}" } else { "0" };
        let mut fields = action(
            task.work,
            &format!("{{{{ inventory_hostname }}}}-t{number}-{item}"),
        );
        fields["name"] = format!("t{number}").into();
        if task.items > 1 {
            fields["loop"] = Value::from_iter(0..task.items);
        }
        for (keyword, is_set) in [
            ("become", task.becomes),
            ("ignore_unreachable", task.ignores_unreachable),
            ("ignore_errors", task.work == Work::FailingAppend),
        ] {
            if is_set {
                fields[keyword] = true.into();
            }
        }
        text += &format!("  - {fields}\n");
    }
    text
}

fn action(work: Work, id: &str) -> Value {
    let (append, file) = (format!("echo {id} >>{LEDGER}"), format!("{OUT}/{id}"));
    let mut edit = json!({
        "path": format!("{OUT}/{{{{ inventory_hostname }}}}"),
        "regexp": "^end$",
        "replace": format!("{id}\nend"),
    });
    match work {
        Work::Append => json!({"shell": append}),
        Work::SlowAppend => json!({"shell": format!("sleep 0.02; {append}; sleep 0.02")}),
        Work::FailingAppend => json!({"shell": format!("{append}; exit 7")}),
        Work::Script => json!({"script": format!("append {id}")}),
        Work::Edit => json!({"replace": edit}),
        Work::ValidatedEdit => {
            edit["validate"] = "sh -c 'sleep 0.02' %s".into();
            json!({"replace": edit})
        }
        Work::Write => json!({"copy": {"content": id, "dest": file}}),
        Work::Link => json!({"file": {"src": LEDGER, "dest": file, "state": "link"}}),
        Work::Copy => json!({"copy": {"src": "medium", "dest": file}}),
        Work::LargeCopy => json!({"copy": {"src": "large", "dest": file}}),
        Work::Fetch => json!({"fetch": {"src": "/srv/work/medium", "dest": file, "flat": true}}),
    }
}

/// Its methods work on the lab's files, so they are called inside it.
pub struct Files {
    medium: Vec<u8>,
    large: Vec<u8>,
    /// What an edited file begins with.
    preamble: String,
}

impl Files {
    pub fn new() -> io::Result<Files> {
        let mut dice = Dice(0);
        let large: Vec<u8> = (0..5 << 17)
            .flat_map(|_| dice.roll().to_le_bytes())
            .collect();
        let medium = large[..300_000].to_vec();
        fs::write("large", &large)?;
        fs::write("medium", &medium)?;
        fs::write(
            "append",
            format!("#!/bin/sh\necho $1 >>{LEDGER}\nsleep 0.02\n"),
        )?;
        Ok(Files {
            medium,
            large,
            preamble: (0..5000).map(|line| format!("line {line}\n")).collect(),
        })
    }

    pub fn prepare(&self, plan: &Plan) -> io::Result<()> {
        if Path::new(OUT).exists() {
            fs::remove_dir_all(OUT)?;
        }
        fs::create_dir(OUT)?;
        fs::set_permissions(OUT, fs::Permissions::from_mode(0o777))?;
        let write = |path: &str, text: &str| fs::write(path, text).and(chown(path, DEPLOY, DEPLOY));
        write(LEDGER, "")?;
        for call in calls(plan) {
            match call.work {
                Work::Edit | Work::ValidatedEdit => {
                    write(&call.edited_file(), &(self.preamble.clone() + LAST_LINE))?;
                }
                Work::Link if call.replaces_a_file() => symlink(OLD, call.file())?,
                Work::Write | Work::Copy | Work::LargeCopy | Work::Fetch
                    if call.replaces_a_file() =>
                {
                    write(&call.file(), OLD)?;
                }
                _ => {}
            }
        }
        fs::write("site.yml", text(plan))
    }

    /// How often the call has taken effect. An error says what is torn.
    pub fn runs_of(&self, call: &Call) -> Result<usize, String> {
        let id = call.id();
        let count = |lines: &str| lines.lines().filter(|line| *line == id).count();
        let read =
            |path: &str| fs::read_to_string(path).map_err(|error| format!("{path}: {error}"));
        let (found, new) = match call.work {
            Work::Append | Work::SlowAppend | Work::FailingAppend | Work::Script => {
                return Ok(count(&read(LEDGER)?));
            }
            Work::Edit | Work::ValidatedEdit => {
                let text = read(&call.edited_file())?;
                let added = text
                    .strip_prefix(&self.preamble)
                    .and_then(|rest| rest.strip_suffix(LAST_LINE));
                return added
                    .map(count)
                    .ok_or(format!("{} is torn", call.edited_file()));
            }
            Work::Link => {
                let text = fs::read_link(call.file());
                (
                    text.map(|text| text.into_os_string().into_encoded_bytes()),
                    LEDGER.as_bytes(),
                )
            }
            Work::Write => (fs::read(call.file()), id.as_bytes()),
            Work::Copy | Work::Fetch => (fs::read(call.file()), &self.medium[..]),
            Work::LargeCopy => (fs::read(call.file()), &self.large[..]),
        };
        match found {
            Ok(bytes) if bytes == new => Ok(1),
            Ok(bytes) if call.replaces_a_file() && bytes == OLD.as_bytes() => Ok(0),
            Ok(bytes) => Err(format!(
                "{} is torn: it has {} bytes",
                call.file(),
                bytes.len()
            )),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !call.replaces_a_file() => {
                Ok(0)
            }
            Err(error) => Err(format!("{}: {error}", call.file())),
        }
    }
}
