//! Inventory scripts: programs that answer `--list` and `--host NAME` with JSON.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use indexmap::IndexSet;
use serde_json::Value as Json;
use wexec_vars::{Loader, Map, Origin, Value};

use crate::{HostId, Inventory, LoadError};

const TIMEOUT_VARIABLE: &str = "WEXEC_INVENTORY_TIMEOUT";
const DEFAULT_SECONDS: u32 = 300;
const MAX_OUTPUT: u64 = 256 << 20;

pub(crate) fn read(
    inventory: &mut Inventory,
    path: &Path,
    loader: &Loader,
) -> Result<(), LoadError> {
    let mut script = Script {
        inventory,
        path,
        loader,
        hosts: IndexSet::new(),
    };
    script.read().map_err(|problem| LoadError::Script {
        path: path.into(),
        problem,
    })
}

struct Script<'a> {
    inventory: &'a mut Inventory,
    path: &'a Path,
    loader: &'a Loader,
    hosts: IndexSet<HostId>,
}

impl Script<'_> {
    fn read(&mut self) -> Result<(), String> {
        let Json::Object(groups) = self.ask(&["--list"])? else {
            return Err("must print a JSON object of groups".into());
        };
        for (name, group) in groups.iter().filter(|(name, _)| *name != "_meta") {
            (self.group(name, group))
                .map_err(|problem| format!("gave a wrong group '{name}': {problem}"))?;
        }
        if let Some(links) = self.inventory.find_loop() {
            return Err(format!(
                "gave a loop: {}",
                self.inventory.loop_problem(links[0].1)
            ));
        }
        let listed = groups.get("_meta").and_then(|meta| meta.get("hostvars"));
        if listed.is_some_and(|listed| !listed.is_object()) {
            return Err("must give _meta.hostvars as an object".into());
        }
        for host in std::mem::take(&mut self.hosts) {
            let name = self.inventory.name(host).clone();
            let vars = match listed {
                Some(listed) => self.vars(&listed[&*name]),
                None => {
                    let answer = self.ask(&["--host", &name])?;
                    self.vars(&answer)
                }
            };
            let vars = vars.map_err(|problem| format!("gave a wrong host '{name}': {problem}"))?;
            self.inventory.set_host_vars(host, &vars.into());
        }
        Ok(())
    }

    fn group(&mut self, name: &str, json: &Json) -> Result<(), String> {
        let group = self.inventory.ensure_group(name);
        let (hosts, vars, children) = match json {
            Json::Object(keys)
                if ["hosts", "vars", "children"]
                    .iter()
                    .any(|key| keys.contains_key(*key)) =>
            {
                (
                    names(&json["hosts"], "hosts")?,
                    &json["vars"],
                    names(&json["children"], "children")?,
                )
            }
            // An old form: a group without those keys is one host, with its variables.
            Json::Object(_) => (vec![name], json, Vec::new()),
            _ => (names(json, "hosts")?, &Json::Null, Vec::new()),
        };
        for host in hosts {
            let host = self.inventory.ensure_host(host);
            self.inventory.join(host, group);
            self.hosts.insert(host);
        }
        for (name, value) in self.vars(vars)? {
            self.inventory.set_group_var(group, name, value)?;
        }
        for child in children {
            let child = self.inventory.ensure_group(child);
            self.inventory.add_child(group, child)?;
        }
        Ok(())
    }

    fn vars(&self, json: &Json) -> Result<Map, String> {
        match json {
            Json::Null => Ok(Map::new()),
            Json::Object(vars) => (vars.iter())
                .map(|(name, item)| Ok((name.as_str().into(), self.value(item)?)))
                .collect(),
            _ => Err("its variables must be an object".into()),
        }
    }

    /// As in Ansible, a script's text can be a template unless the script marks it unsafe.
    fn value(&self, json: &Json) -> Result<Value, String> {
        if let Some(text) = json["__ansible_unsafe"].as_str() {
            return Ok(text.into());
        } else if let vault @ Json::String(_) = &json["__ansible_vault"] {
            let node = (self.loader).parse_node(&format!("!vault {vault}"), self.path);
            return Ok(node.map_err(|error| error.to_string())?.to_value());
        }
        match json {
            Json::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Json::Object(_) => self.vars(json).map(Value::from),
            _ => Ok(Value::from_json(json, Origin::User)),
        }
    }

    fn ask(&mut self, arguments: &[&str]) -> Result<Json, String> {
        let seconds = env::var(TIMEOUT_VARIABLE).map_or(Ok(DEFAULT_SECONDS), |text| text.parse());
        let seconds =
            seconds.map_err(|_| format!("needs a number of seconds in {TIMEOUT_VARIABLE}"))?;
        let mut child = (Command::new(self.path).args(arguments))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot be started: {error}; check its #! line"))?;
        let asked = arguments.join(" ");
        let deadline = Instant::now() + Duration::from_secs(seconds.into());
        let (status, output, errors) = finish(&mut child, deadline).map_err(|error| {
            // It may have ended by now.
            let _ = child.kill().and_then(|()| child.wait());
            match error.kind() {
                io::ErrorKind::TimedOut => format!(
                    "did not answer {asked} within {seconds} s; {TIMEOUT_VARIABLE} sets that limit"
                ),
                _ => format!("did not answer {asked}: {error}"),
            }
        })?;
        let errors = String::from_utf8_lossy(errors.trim_ascii());
        if !status.success() {
            return Err(format!("failed on {asked} ({status})\n{errors}")
                .trim_end()
                .into());
        } else if !errors.is_empty() {
            (self.inventory.warnings).push(format!("{} says: {errors}", self.path.display()));
        }
        if arguments[0] == "--host" && output.trim_ascii().is_empty() {
            return Ok(Json::Null);
        }
        serde_json::from_slice(&output)
            .map_err(|error| format!("did not answer {asked} with JSON: {error}"))
    }
}

fn names<'a>(json: &'a Json, key: &str) -> Result<Vec<&'a str>, String> {
    let name = |item: &'a Json| item.as_str().filter(|name| !name.is_empty());
    let names = match json {
        Json::Null => Some(Vec::new()),
        _ => (json.as_array()).and_then(|items| items.iter().map(name).collect()),
    };
    names.ok_or_else(|| format!("its {key} must be a list of names"))
}

/// The status, the output and the errors.
fn finish(child: &mut Child, deadline: Instant) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
    let output = collect(child.stdout.take().expect("it is piped"));
    let errors = collect(child.stderr.take().expect("it is piped"));
    let left = || deadline.saturating_duration_since(Instant::now());
    let receive = |pipe: Receiver<_>| {
        pipe.recv_timeout(left())
            .map_err(|_| io::ErrorKind::TimedOut)?
    };
    let (output, errors) = (receive(output)?, receive(errors)?);
    while !left().is_zero() {
        if let Some(status) = child.try_wait()? {
            return Ok((status, output, errors));
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(io::ErrorKind::TimedOut.into())
}

fn collect(pipe: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.take(MAX_OUTPUT + 1).read_to_end(&mut bytes);
        sender.send(read.and_then(|count| match count as u64 > MAX_OUTPUT {
            true => Err(io::Error::other(format!(
                "it printed more than {} MiB",
                MAX_OUTPUT >> 20
            ))),
            false => Ok(bytes),
        }))
    });
    receiver
}
