//! The lines of `--json`.

use std::io::{self, Write};

use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Value, json};
use wexec_client::Event as CallEvent;
use wexec_play::{Event, MaskedResult, Summary, TaskInfo};

use super::printable;

pub fn result(host: &str, task: &TaskInfo, outcome: MaskedResult) -> String {
    let mut object = json!({"status": outcome.status.name()});
    object["result"] = outcome.result().into();
    object["play"] = task.play.as_deref().into();
    object["file"] = task
        .place
        .as_ref()
        .map(|at| at.path().to_string_lossy())
        .into();
    object["line"] = task.place.as_ref().map(|at| at.line()).into();
    object["duration"] = outcome
        .duration
        .map(|time| time.as_micros() as f64 / 1e6)
        .into();
    line(host, task, object)
}

/// Returns the line for an event of a running call. The progress of a transfer has none.
pub fn call_event(host: &str, task: &TaskInfo, event: &CallEvent) -> Option<String> {
    if matches!(event, CallEvent::Moved { .. }) {
        return None;
    }
    let mut object = json!(event);
    let fields = object.as_object_mut()?;
    let kind = fields.shift_remove("kind")?;
    fields.shift_insert(0, "event".into(), kind);
    Some(line(host, task, object))
}

/// Returns the line for an event of a play that is neither a result nor from a running call.
pub fn event(event: &Event) -> Option<String> {
    let object = match event {
        Event::PlayStarted { name, hosts } => {
            json!({"event": "play", "name": name, "hosts": hosts})
        }
        Event::TaskStarted { task, hosts } => {
            json!({"event": "task", "task": task.name, "handler": task.is_handler, "hosts": hosts})
        }
        Event::Retrying {
            task,
            host,
            retries_left,
        } => {
            let object = json!({"event": "retry", "retries_left": retries_left});
            return Some(line(host, task, object));
        }
        Event::ItemFinished {
            task,
            host,
            label,
            outcome,
        } => {
            let item = json!({"label": label, "status": outcome.status.name(), "result": outcome.result()});
            return Some(line(host, task, json!({"event": "item", "item": item})));
        }
        Event::Included { what, hosts, label } => {
            json!({"event": "included", "what": what, "hosts": hosts, "label": label})
        }
        Event::NoHostsLeft => json!({"event": "no_hosts_left"}),
        Event::Notice(message) => json!({"event": "notice", "message": message}),
        _ => return None,
    };
    Some(printable(&object.to_string()))
}

pub fn recap(summary: &Summary) -> String {
    let hosts = summary.hosts.iter().map(|(host, counts)| {
        let counts = super::play::columns(counts).map(|(name, count, _)| (name, count));
        (&**host, Value::from_iter(counts))
    });
    let pairs = |list: &[(std::sync::Arc<str>, String)]| {
        Value::from_iter((list.iter()).map(|(host, task)| json!({"host": host, "task": task})))
    };
    let object = json!({
        "event": "recap",
        "hosts": Value::from_iter(hosts),
        "unrun_handlers": pairs(&summary.unrun_handlers),
        "unknown_outcomes": pairs(&summary.unknown_outcomes),
    });
    printable(&object.to_string())
}

fn line(host: &str, task: &TaskInfo, mut object: Value) -> String {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_insert(0, "host".into(), host.into());
        fields.shift_insert(1, "task".into(), task.name.as_str().into());
    }
    printable(&object.to_string())
}

/// Prints JSON as Ansible shows it: sorted, and indented by four.
pub fn pretty(value: Value) -> String {
    sorted(value, PrettyFormatter::with_indent(b"    "))
}

/// Prints sorted JSON on one line, with a space after each comma and colon.
pub fn spaced(value: Value) -> String {
    sorted(value, Spaced)
}

struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}

fn sorted(mut value: Value, format: impl Formatter) -> String {
    value.sort_all_objects();
    let mut out = Vec::new();
    let mut writer = serde_json::Serializer::with_formatter(&mut out, format);
    serde::Serialize::serialize(&value, &mut writer).expect("a value in memory is valid JSON");
    String::from_utf8(out).expect("JSON is UTF-8")
}
