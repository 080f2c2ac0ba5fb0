//! The lines that the client gets.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Value, json};
use wexec_client::manifest::Grant;
use wexec_client::{Error, ErrorKind, Event, Module, Report, Status};

use crate::secret;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Failed,
    Denied,
    Unreachable,
    OutcomeUnknown,
    Cancelled,
    Invalid,
    Busy,
}

pub fn error(id: &Value, kind: Kind, message: impl Display) -> Value {
    json!({"type": "error", "id": id, "kind": kind, "message": message.to_string()})
}

pub fn failure(id: &Value, why: impl Into<Error>) -> Value {
    let why = why.into();
    let kind = match why.kind() {
        ErrorKind::Failed => Kind::Failed,
        ErrorKind::Denied => Kind::Denied,
        ErrorKind::Unreachable => Kind::Unreachable,
        ErrorKind::OutcomeUnknown => Kind::OutcomeUnknown,
    };
    error(id, kind, why)
}

/// Returns the answer to a call. A failed call is an error, so that a client which looks only at
/// `type` cannot miss it.
pub fn report(id: &Value, mut report: Report, is_unmasked: bool) -> Value {
    let success = |status| json!({"type": "result", "id": id, "status": status});
    let mut line = match report.status {
        Status::Ok => success("ok"),
        Status::Changed => success("changed"),
        Status::Skipped => success("skipped"),
        Status::Failed => {
            let kind = if report.denied {
                Kind::Denied
            } else {
                Kind::Failed
            };
            error(id, kind, report.message().unwrap_or("the module failed"))
        }
    };
    let mut shown = Value::Object(std::mem::take(&mut report.result));
    if is_unmasked {
        line["secrets"] = report.secrets.iter().collect();
    }
    line["secret_at"] = json!([]);
    if !report.secrets.is_empty() {
        let mut other = Value::Object(report.into_unmasked());
        if is_unmasked {
            std::mem::swap(&mut shown, &mut other);
        }
        line["secret_at"] = secret::pointers(&shown, &other).into();
    }
    line["result"] = shown;
    line
}

/// Returns the line for an event of a running call.
pub fn event(id: &Value, event: &Event) -> Value {
    joined(json!({"type": "event", "id": id}), json!(event))
}

pub fn description(id: &Value, described: &Module) -> Value {
    let manifest = described.manifest();
    let head = json!({"type": "module", "id": id, "manifest": manifest});
    joined(head, module(described, &manifest.all_grants()))
}

pub fn module(module: &Module, grants: &[Grant]) -> Value {
    let explain = |grant| {
        let meaning = json!({"meaning": module.manifest().describe(grant)});
        joined(json!(grant), meaning)
    };
    json!({
        "name": module.name(),
        "path": module.path(),
        "digest": module.digest().to_string(),
        "grants": grants.iter().map(explain).collect::<Value>(),
    })
}

/// Returns an object with the keys of both objects.
pub fn joined(mut head: Value, tail: Value) -> Value {
    if let (Value::Object(head), Value::Object(tail)) = (&mut head, tail) {
        head.extend(tail);
    }
    head
}
