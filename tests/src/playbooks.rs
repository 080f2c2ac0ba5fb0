//! The playbooks in `tests/playbooks`, which Ansible and wexec must run alike.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::{Lab, Output, Program, WORK, built};

/// From least to most telling: a loop has the last of these that any item has.
const STATUSES: [&str; 5] = ["skipped", "ok", "changed", "failed", "unreachable"];

pub struct Case {
    pub name: String,
    folder: PathBuf,
}

/// What is compared of an engine's output.
#[derive(Default)]
pub struct Transcript {
    steps: Vec<Step>,
    recap: Map<String, Value>,
}

/// One task on one host.
struct Step {
    host: String,
    task: String,
    status: String,
    /// The `msg` of the result, or of each item.
    messages: Vec<Value>,
}

impl Case {
    /// Those whose folder's name starts with `prefix`.
    pub fn all(prefix: &str) -> Vec<Case> {
        let entries = fs::read_dir(built::root().join("tests/playbooks"));
        let mut cases: Vec<_> = (entries.expect("the folder is there").flatten())
            .map(|entry| Case {
                name: entry.file_name().to_string_lossy().into_owned(),
                folder: entry.path(),
            })
            .filter(|case| case.name.starts_with(prefix))
            .collect();
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases
    }

    /// A folder like those, that needs more than a lab to run.
    pub(crate) fn at(folder: PathBuf) -> Case {
        let name = "case".to_owned();
        Case { name, folder }
    }

    pub fn record_path(&self) -> PathBuf {
        self.folder.join("recorded.json")
    }

    /// Runs a fresh copy of the folder once for each line of `flags`.
    pub fn observe<'a>(
        &self,
        lab: &'a Lab,
        engine: impl Fn() -> Program<'a>,
        read: impl Fn(&Output) -> Transcript,
    ) -> Value {
        let flags = fs::read_to_string(self.folder.join("flags")).unwrap_or("\n".into());
        let copy = format!("{WORK}/{}", self.name);
        let inventory = ["hosts.yml", "hosts"]
            .into_iter()
            .find(|name| self.folder.join(name).exists());
        let run = |line: &str| {
            let source = self.folder.display();
            lab.sh(&format!(
                "rm -rf {copy}; cp -r '{source}' {copy}; mkdir -p {copy}/out"
            ));
            let output = engine()
                .args(["site.yml", "-i", inventory.expect("an inventory")])
                .args(shlex::split(line).expect("quotes are closed"))
                .current_dir(&copy)
                .timeout(Duration::from_secs(900))
                .run();
            let files: Value = lab
                .sh(&format!(
                    "cd {copy}/out; find . -type f -printf '%P\\n' | sort"
                ))
                .lines()
                .map(|name| (name, lab.read(format!("{copy}/out/{name}"))))
                .collect();
            let Transcript { steps, recap } = read(&output);
            if steps.is_empty() {
                println!("{}: no task ran: {output}", self.name);
            }
            let mut tasks = json!({});
            for step in &steps {
                let list = &mut tasks[&step.host];
                match list.as_array_mut() {
                    Some(list) => list.push(step.line().into()),
                    None => *list = json!([step.line()]),
                }
            }
            let mut seen =
                json!({"exit": output.code(), "files": files, "recap": recap, "tasks": tasks});
            seen.sort_all_objects();
            (format!("run {line}").trim().to_owned(), seen)
        };
        flags.lines().map(run).collect()
    }
}

impl Step {
    fn line(&self) -> String {
        let mut line = format!("{}: {}", self.status, self.task);
        let own_name = self.task.rsplit(" : ").next().unwrap_or_default();
        if own_name.starts_with("show") && self.status == "ok" {
            for mut message in self.messages.iter().cloned() {
                message.sort_all_objects();
                line += &format!(" => {}", message.to_string().replace('"', "'"));
            }
        }
        line
    }
}

impl Transcript {
    /// From the lines of `wexec play --json`.
    pub fn of_wexec(output: &Output) -> Transcript {
        let mut transcript = Transcript::default();
        for line in output.json() {
            if let Some(hosts) = line["hosts"]
                .as_object()
                .filter(|_| line["event"] == "recap")
            {
                for (host, counts) in hosts {
                    let count = |(name, count)| format!("{name}={count}");
                    let counts = counts.as_object().into_iter().flatten().map(count);
                    transcript.add_recap(host, counts.collect());
                }
            }
            let text = |key: &str| line[key].as_str().map(str::to_owned);
            let (None, Some(host), Some(task), Some(status)) =
                (text("event"), text("host"), text("task"), text("status"))
            else {
                continue;
            };
            let result = &line["result"];
            let items = result["results"].as_array();
            let messages = (items.map_or(std::slice::from_ref(result), Vec::as_slice)).iter();
            // Ansible prints no result for an include that succeeds.
            if messages.clone().any(|it| it.get("include_args").is_some()) {
                continue;
            }
            transcript.steps.push(Step {
                host,
                task,
                status,
                messages: messages.filter_map(|it| it.get("msg").cloned()).collect(),
            });
        }
        transcript
    }

    /// From what `ansible-playbook` prints by default.
    pub fn of_ansible(output: &Output) -> Transcript {
        let mut transcript = Transcript::default();
        let (shown, recap) =
            (output.stdout.split_once("\nPLAY RECAP")).unwrap_or((&output.stdout, ""));
        for (host, counts) in recap.lines().filter_map(|line| line.split_once(" : ")) {
            let counts = counts.split_whitespace().map(str::to_owned);
            transcript.add_recap(host.trim(), counts.collect());
        }
        let (mut task, mut task_start) = ("", 0);
        let mut lines = shown.lines();
        while let Some(line) = lines.next() {
            let heading = (line.strip_prefix("TASK [")).or(line.strip_prefix("RUNNING HANDLER ["));
            if let Some((name, _)) = heading.and_then(|rest| rest.rsplit_once(']')) {
                (task, task_start) = (name, transcript.steps.len());
            }
            let Some((host, status)) = host_and_status(line) else {
                continue;
            };
            let message = line.ends_with("=> {").then(|| {
                let body: String = lines.by_ref().take_while(|line| *line != "}").collect();
                let result: Value = serde_json::from_str(&format!("{{{body}}}")).expect("JSON");
                result.get("msg").cloned()
            });
            let steps = &mut transcript.steps;
            let earlier = (task_start..steps.len()).find(|index| steps[*index].host == host);
            let index = earlier.unwrap_or_else(|| {
                steps.push(Step {
                    host: host.into(),
                    task: task.into(),
                    status: status.into(),
                    messages: Vec::new(),
                });
                steps.len() - 1
            });
            let rank = |status: &str| STATUSES.iter().position(|known| *known == status);
            if rank(status) > rank(&steps[index].status) {
                steps[index].status = status.into();
            }
            steps[index].messages.extend(message.flatten());
        }
        transcript
    }

    fn add_recap(&mut self, host: &str, mut counts: Vec<String>) {
        counts.retain(|count| !count.ends_with("=0"));
        counts.sort();
        self.recap.insert(host.into(), counts.join(" ").into());
    }
}

fn host_and_status(line: &str) -> Option<(&str, &'static str)> {
    let (word, rest) = line.split_once(": [")?;
    let status = match word {
        "ok" => "ok",
        "changed" => "changed",
        // If every item is skipped, a line for the whole task follows.
        "skipping" if !rest.contains("(item=") => "skipped",
        "fatal" | "failed" if rest.contains("\"unreachable\": true") => "unreachable",
        "fatal" | "failed" => "failed",
        _ => return None,
    };
    Some((rest.split([']', ' ']).next()?, status))
}

/// Like [`differences`](crate::cases::differences), but of lists it names only the odd lines.
pub fn differences(at: &str, expected: &Value, found: &Value) -> Vec<String> {
    match (expected, found) {
        _ if expected == found => Vec::new(),
        (Value::Object(recorded), Value::Object(seen)) if recorded.keys().eq(seen.keys()) => seen
            .iter()
            .flat_map(|(key, seen)| differences(&format!("{at}/{key}"), &recorded[key], seen))
            .collect(),
        (Value::Array(recorded), Value::Array(seen)) => {
            let first = recorded
                .iter()
                .zip(seen)
                .take_while(|(a, b)| a == b)
                .count();
            let mut lines = vec![format!("{at}: from task {first} on")];
            for (sign, these, others) in [('-', recorded, seen), ('+', seen, recorded)] {
                let mut others = others[first..].to_vec();
                for line in &these[first..] {
                    match others.iter().position(|other| other == line) {
                        Some(index) => drop(others.remove(index)),
                        None => lines.push(format!("  {sign} {line}")),
                    }
                }
            }
            lines
        }
        _ => crate::cases::differences(at, expected, found),
    }
}
