//! Joining what a module says with what the host saw. Where they differ, the host is right.

use serde_json::{Value, json};
use wexec_manifest::Map;
use wexec_wire::{Done, Limits, Status};

use crate::Control;
use crate::control::Stop;

pub fn of(control: &Control, outcome: Result<Map, Stop>) -> Done {
    let subject = control.subject();
    let mut said = outcome.unwrap_or_else(|stop| stopped(&subject.module, &stop));
    let mut record = control.record.lock();
    let mut flag = |key| said.shift_remove(key) == Some(Value::Bool(true));
    let changed = flag("changed") | record.changed;
    let (failed, skipped) = (flag("failed"), flag("skipped"));
    let status = match (failed, changed, skipped) {
        (true, ..) => Status::Failed,
        (_, true, _) => Status::Changed,
        (_, _, true) => Status::Skipped,
        _ => Status::Ok,
    };

    let mut result = Map::from_iter([("changed".to_owned(), changed.into())]);
    match status {
        Status::Failed => drop(result.insert("failed".to_owned(), true.into())),
        Status::Skipped => drop(result.insert("skipped".to_owned(), true.into())),
        Status::Ok | Status::Changed => {}
    }
    // Only the controller can find a host unreachable.
    said.shift_remove("unreachable");
    said.shift_remove("output_cut");
    result.append(&mut said);

    let mut warnings: Vec<Value> = record.warnings.drain(..).map(Value::from).collect();
    if record.output_cut {
        let size = Limits::show_size(control.limits.output);
        let sentence = Limits::broken("output", &format!("a program's output was cut at {size}"));
        result.insert("output_cut".to_owned(), sentence.as_str().into());
        warnings.push(sentence.into());
    }
    put_first(&mut result, "warnings", warnings);
    put_first(&mut result, "diff", record.take_diffs());
    result.insert("effects".to_owned(), record.take_effects().into());
    Done {
        status,
        result: Value::Object(result).to_string(),
        secrets: subject.secrets.clone(),
        denied: failed && record.denied,
    }
}

fn stopped(module: &str, stop: &Stop) -> Map {
    let mut result = Map::new();
    let key = match stop {
        Stop::Skipped(_) => "skipped",
        Stop::Failed(_) | Stop::TimedOut(_) => "failed",
    };
    result.insert(key.to_owned(), true.into());
    result.insert("msg".to_owned(), format!("module {module} {stop}").into());
    if let Stop::TimedOut(period) = stop {
        result.insert("timedout".to_owned(), json!({"period": period.as_secs()}));
    }
    result
}

/// Makes `key` a list of the host's entries and then the module's.
fn put_first(result: &mut Map, key: &str, mut entries: Vec<Value>) {
    match result.shift_remove(key) {
        Some(Value::Array(theirs)) => entries.extend(theirs),
        None | Some(Value::Null) => {}
        Some(single) => entries.push(single),
    }
    if !entries.is_empty() {
        result.insert(key.to_owned(), entries.into());
    }
}
