//! The lines of `--json`.

use serde_json::{Value, json};
use wexec_client::{Event as News, Level, Shipment, Stream};
use wexec_play::{Heading, Outcome};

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
pub fn pretty(mut value: Value) -> String {
    value.sort_all_objects();
    let mut out = Vec::new();
    let format = serde_json::ser::PrettyFormatter::with_indent(b"    ");
    let mut writer = serde_json::Serializer::with_formatter(&mut out, format);
    serde::Serialize::serialize(&value, &mut writer).expect("a value in memory is valid JSON");
    String::from_utf8(out).expect("JSON is UTF-8")
}
