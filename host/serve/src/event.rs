//! The events of a running call as JSON, as both `wexec serve` and `wexec --json` print them.

use serde_json::{Value, json};
use wexec_client::{Event, Level, Shipment, Stream};

/// Returns an event as an object whose first key, `tag`, names its kind. Returns `None` for an
/// event that the protocol lacks.
pub fn to_json(tag: &str, event: &Event) -> Option<Value> {
    Some(match event {
        Event::Log { level, message } => {
            json!({tag: "log", "level": level_name(level), "message": message})
        }
        Event::Started { program } => json!({tag: "started", "program": program}),
        Event::Output { stream, text } => {
            json!({tag: "output", "stream": stream_name(stream), "text": text})
        }
        Event::Moved { bytes, total } => json!({tag: "moved", "bytes": bytes, "total": total}),
        Event::Compiling { module, bytes } => {
            json!({tag: "compiling", "module": module, "bytes": bytes})
        }
        Event::Shipped { what, bytes } => {
            json!({tag: "shipped", "what": shipment_name(what), "bytes": bytes})
        }
        _ => return None,
    })
}

/// Returns the word for what a target was sent.
pub fn shipment_name(what: &Shipment) -> &'static str {
    match what {
        Shipment::Agent => "agent",
        Shipment::Component => "component",
    }
}

/// Returns the word for a program's stream.
pub fn stream_name(stream: &Stream) -> &'static str {
    match stream {
        Stream::Stdout => "stdout",
        Stream::Stderr => "stderr",
    }
}

/// Returns the word for the level of a logged line.
pub fn level_name(level: &Level) -> &'static str {
    match level {
        Level::Debug => "debug",
        Level::Info => "info",
        Level::Warning => "warning",
    }
}
