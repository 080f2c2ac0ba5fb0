//! The lines of `--json`.

use std::io::{self, Write};

use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Value, json};
use wexec_client::{Event as News, Level, Shipment, Stream};
use wexec_play::{Event, Heading, Outcome, Summary};

use super::printable;

pub fn result(host: &str, task: &Heading, outcome: Outcome) -> String {
    let mut object = json!({"status": outcome.status.name()});
    object["result"] = outcome.result().into();
    line(host, task, object)
}

pub fn news(host: &str, task: &Heading, news: &News) -> Option<String> {
    let object = match news {
        News::Shipped { what, bytes } => {
            json!({"event": "shipped", "what": shipment_name(what), "bytes": bytes})
        }
        News::Compiling { module, bytes } => {
            json!({"event": "compiling", "module": module, "bytes": bytes})
        }
        News::Started { program } => json!({"event": "started", "program": program}),
        News::Output { stream, text } => {
            json!({"event": "output", "stream": stream_name(stream), "text": text})
        }
        News::Log { level, message } => {
            json!({"event": "log", "level": level_name(level), "message": message})
        }
        _ => return None,
    };
    Some(line(host, task, object))
}

/// What a play tells besides results and news.
pub fn event(event: &Event) -> Option<String> {
    let names = |hosts: &[std::sync::Arc<str>]| Value::from_iter(hosts.iter().map(|host| &**host));
    let object = match event {
        Event::PlayStarted { name, hosts } => {
            json!({"event": "play", "name": name, "hosts": hosts})
        }
        Event::TaskStarted { task, hosts } => {
            json!({"event": "task", "task": task.name, "handler": task.is_handler, "hosts": names(hosts)})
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
            json!({"event": "included", "what": what, "hosts": names(hosts), "label": label})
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
        Value::from_iter((list.iter()).map(|(host, task)| json!({"host": &**host, "task": task})))
    };
    let object = json!({
        "event": "recap",
        "hosts": Value::from_iter(hosts),
        "unrun_handlers": pairs(&summary.unrun_handlers),
        "unknown_outcomes": pairs(&summary.unknown_outcomes),
    });
    printable(&object.to_string())
}

fn line(host: &str, task: &Heading, mut object: Value) -> String {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_insert(0, "host".into(), host.into());
        fields.shift_insert(1, "task".into(), task.name.as_str().into());
    }
    printable(&object.to_string())
}

pub fn shipment_name(what: &Shipment) -> &'static str {
    match what {
        Shipment::Agent => "agent",
        Shipment::Component => "component",
    }
}

pub fn stream_name(stream: &Stream) -> &'static str {
    match stream {
        Stream::Stdout => "stdout",
        Stream::Stderr => "stderr",
    }
}

pub fn level_name(level: &Level) -> &'static str {
    match level {
        Level::Debug => "debug",
        Level::Info => "info",
        Level::Warning => "warning",
    }
}

/// JSON as Ansible shows it: sorted, and indented by four.
pub fn pretty(value: Value) -> String {
    sorted(value, PrettyFormatter::with_indent(b"    "))
}

/// The same on one line.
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
