//! Inventory scripts: programs that answer `--list` and `--host NAME` with JSON.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, io};

use serde_json::Value as Json;
use wexec_vars::{Loader, Origin, Value, program};

use crate::{Inventory, LoadError, json};

const TIMEOUT_VARIABLE: &str = "WEXEC_INVENTORY_TIMEOUT";
const DEFAULT_SECONDS: u32 = 300;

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
    if let Some(number) = Value::from_marked_number(json) {
        return Ok(number);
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
        let mut command = Command::new(self.path);
        command.args(arguments).stderr(Stdio::piped());
        let asked = arguments.join(" ");
        let ran = program::output(&mut command, Some(Duration::from_secs(seconds.into())));
        let Output {
            status,
            stdout: output,
            stderr: errors,
        } = ran.map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => format!(
                "did not answer {asked} within {seconds} s; {TIMEOUT_VARIABLE} sets that limit"
            ),
            _ if error.raw_os_error().is_some() => {
                format!("cannot be started: {error}; check its #! line")
            }
            _ => format!("did not answer {asked}: {error}"),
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
        (str::from_utf8(&output).map_err(|error| error.to_string()))
            .and_then(|text| Value::parse_json(text, Origin::Data))
            .map(|answer| answer.to_exact_json())
            .map_err(|error| format!("did not answer {asked} with JSON: {error}"))
    }
}
