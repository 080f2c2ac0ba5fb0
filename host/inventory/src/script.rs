//! Inventory scripts: programs that answer `--list` and `--host NAME` with JSON.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::Value as Json;
use wexec_vars::{Loader, Origin, Value};

use crate::{Inventory, LoadError, json};

const TIMEOUT_VARIABLE: &str = "WEXEC_INVENTORY_TIMEOUT";
const DEFAULT_SECONDS: u32 = 300;
const MAX_OUTPUT: u64 = 256 << 20;

pub(crate) fn read(
    inventory: &mut Inventory,
    path: &Path,
    loader: &Loader,
) -> Result<(), LoadError> {
    let mut script = Script {
        path,
        warnings: Vec::new(),
    };
    let read = script.ask(&["--list"]).and_then(|groups| {
        let of_host = |name: &str| script.ask(&["--host", name]);
        json::read(
            inventory,
            &groups,
            &|json| value(json, path, loader),
            of_host,
        )
    });
    inventory.warnings.append(&mut script.warnings);
    read.map_err(|problem| LoadError::Script {
        path: path.into(),
        problem,
    })
}

/// As in Ansible, a script's text can be a template unless the script marks it unsafe.
fn value(json: &Json, path: &Path, loader: &Loader) -> Result<Value, String> {
    if let Some(text) = json["__ansible_unsafe"].as_str() {
        return Ok(text.into());
    } else if let vault @ Json::String(_) = &json["__ansible_vault"] {
        let node = loader.parse_node(&format!("!vault {vault}"), path);
        return Ok(node.map_err(|error| error.to_string())?.to_value());
    }
    let inner = |item: &Json| value(item, path, loader);
    match json {
        Json::Array(items) => items.iter().map(inner).collect(),
        Json::Object(_) => json::vars(json, &inner).map(Value::from),
        _ => Ok(Value::from_json(json, Origin::User)),
    }
}

struct Script<'a> {
    path: &'a Path,
    warnings: Vec<String>,
}

impl Script<'_> {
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
            (self.warnings).push(format!("{} says: {errors}", self.path.display()));
        }
        if arguments[0] == "--host" && output.trim_ascii().is_empty() {
            return Ok(Json::Null);
        }
        serde_json::from_slice(&output)
            .map_err(|error| format!("did not answer {asked} with JSON: {error}"))
    }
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
