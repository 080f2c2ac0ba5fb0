//! Inventory scripts: programs that answer `--list` and `--host NAME` with JSON.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use serde_json::Value as Json;
use wexec_vars::{Loader, Origin, Value, program};

use super::{TIMEOUT_VARIABLE, json};
use crate::{Inventory, LoadError, Problem, ScriptError};

const DEFAULT_SECONDS: u32 = 300;

pub(crate) fn read(into: &mut Inventory, path: &Path, loader: &Loader) -> Result<(), LoadError> {
    let mut warnings = Vec::new();
    let read = ask(path, &["--list"], &mut warnings).and_then(|groups| {
        let of_host = |name: &str| ask(path, &["--host", name], &mut warnings);
        json::read(into, &groups, &|json| value(json, path, loader), of_host)
    });
    into.warnings.append(&mut warnings);
    read.map_err(|why| LoadError::Script(path.into(), why))
}

/// Converts a variable. As in Ansible, a script's text can be a template unless the script marks it
/// unsafe.
fn value(json: &Json, path: &Path, loader: &Loader) -> Result<Value, Problem> {
    if let Some(text) = json["__ansible_unsafe"].as_str() {
        return Ok(text.into());
    } else if let vault @ Json::String(_) = &json["__ansible_vault"] {
        let node = loader.parse_node(&format!("!vault {vault}"), path);
        return Ok(node.map_err(|why| Problem::Vault(why.into()))?.to_value());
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

/// Runs the script and parses its answer. What it writes to standard error becomes a warning.
fn ask(path: &Path, arguments: &[&str], warnings: &mut Vec<String>) -> Result<Json, ScriptError> {
    let seconds = env::var(TIMEOUT_VARIABLE).map_or(Ok(DEFAULT_SECONDS), |text| text.parse());
    let seconds = seconds.map_err(|_| ScriptError::BadTimeout)?;
    let mut command = Command::new(path);
    command.args(arguments).stderr(Stdio::piped());
    let asked = || arguments.join(" ");
    let output = program::output(&mut command, Some(Duration::from_secs(seconds.into())));
    let output = output.map_err(|error| match error.kind() {
        io::ErrorKind::TimedOut => ScriptError::TimedOut(asked(), seconds),
        _ if error.raw_os_error().is_some() => ScriptError::Start(error),
        _ => ScriptError::NoAnswer(asked(), error),
    })?;
    let errors = String::from_utf8_lossy(output.stderr.trim_ascii());
    if !output.status.success() {
        return Err(ScriptError::Failed(asked(), output.status, errors.into()));
    } else if !errors.is_empty() {
        warnings.push(format!("{} says: {errors}", path.display()));
    }
    if arguments[0] == "--host" && output.stdout.trim_ascii().is_empty() {
        return Ok(Json::Null);
    }
    let not_json = |why| ScriptError::NotJson(asked(), why);
    let text = str::from_utf8(&output.stdout).map_err(|why| not_json(why.into()))?;
    let answer = Value::parse_json(text, Origin::Data).map_err(|why| not_json(why.into()))?;
    Ok(answer.to_exact_json())
}
