//! Joining what a module says with what the host saw. Where they differ, the host is right.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use wexec_manifest::Secrets;
use wexec_wire::{Done, Limits, Status};

use crate::Control;
use crate::control::Stop;

/// More top-level keys than any result needs.
const MAX_KEYS: usize = 100_000;

/// Only the top level is taken apart. What is below it passes through as the module wrote it.
type Fields<'a> = IndexMap<String, Cow<'a, RawValue>>;

pub fn of(control: &Control, returned: Result<&str, Stop>) -> Done {
    let subject = control.subject();
    let mut said = returned
        .and_then(parse)
        .unwrap_or_else(|stop| stopped(&subject.module, &stop));
    let mut record = control.record.lock();
    let mut flag = |key| {
        said.shift_remove(key)
            .is_some_and(|value| value.get() == "true")
    };
    let changed = flag("changed") | record.changed;
    let (failed, skipped) = (flag("failed"), flag("skipped"));
    let status = match (failed, changed, skipped) {
        (true, ..) => Status::Failed,
        (_, true, _) => Status::Changed,
        (_, _, true) => Status::Skipped,
        _ => Status::Ok,
    };

    let mut result = Fields::new();
    set(&mut result, "changed", changed);
    match status {
        Status::Failed => set(&mut result, "failed", true),
        Status::Skipped => set(&mut result, "skipped", true),
        Status::Ok | Status::Changed => {}
    }
    // These are not a module's to say.
    said.retain(|key, _| !matches!(key.as_str(), "unreachable" | "output_cut" | "effects"));
    result.append(&mut said);

    let mut warnings: Vec<Value> = record.warnings.drain(..).map(Value::from).collect();
    if !record.cut_streams.is_empty() {
        let size = Limits::show_size(control.limits.output);
        let sentence = Limits::broken("output", &format!("a program's output was cut at {size}"));
        set(&mut result, "output_cut", sentence.as_str());
        warnings.push(sentence.into());
    }
    put_first(&mut result, "warnings", &warnings);
    put_first(&mut result, "diff", &record.take_diffs());
    set(&mut result, "effects", record.take_effects());
    Done {
        status,
        result: serde_json::to_string(&result).expect("JSON can be written"),
        secrets: Secrets::clone(&control.secrets()),
        denied: failed && record.denied,
        has_nonzero_rc: (result.get("rc")).is_some_and(|rc| !matches!(rc.get(), "0" | "null")),
        has_facts: result.contains_key("ansible_facts"),
        cut_streams: record.cut_streams.clone(),
    }
}

fn parse(json: &str) -> Result<Fields<'_>, Stop> {
    let fields: IndexMap<String, &RawValue> = wexec_wire::check_module_result(json)
        .and_then(|()| wexec_wire::parse_result(json))
        .map_err(|why| Stop::Failed(format!("returned a result that {why}")))?;
    if fields.len() > MAX_KEYS {
        return Err(Stop::Failed(format!(
            "returned a result with more than {MAX_KEYS} keys"
        )));
    }
    for flag in ["changed", "failed", "skipped"] {
        if fields
            .get(flag)
            .is_some_and(|value| !matches!(value.get(), "true" | "false" | "null"))
        {
            return Err(Stop::Failed(format!(
                "returned a result whose `{flag}` is neither true nor false"
            )));
        }
    }
    Ok(fields
        .into_iter()
        .map(|(key, value)| (key, Cow::Borrowed(value)))
        .collect())
}

fn stopped(module: &str, stop: &Stop) -> Fields<'static> {
    let mut result = Fields::new();
    match stop {
        Stop::Skipped(_) => set(&mut result, "skipped", true),
        Stop::Failed(_) | Stop::TimedOut(_) => set(&mut result, "failed", true),
    }
    set(&mut result, "msg", format!("module {module} {stop}"));
    if let Stop::TimedOut(period) = stop {
        set(&mut result, "timedout", json!({"period": period.as_secs()}));
    }
    result
}

fn set(result: &mut Fields, key: &str, value: impl Into<Value>) {
    let value = to_raw_value(&value.into()).expect("JSON can be written");
    result.insert(key.to_owned(), Cow::Owned(value));
}

/// Makes `key` a list of the host's entries and then the module's.
fn put_first(result: &mut Fields, key: &str, ours: &[Value]) {
    let theirs = result
        .shift_remove(key)
        .filter(|value| value.get() != "null");
    let theirs = theirs.as_ref().map(|value| {
        let list = value
            .get()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        list.unwrap_or(value.get()).trim().to_owned()
    });
    let entries: Vec<_> = ours
        .iter()
        .map(Value::to_string)
        .chain(theirs)
        .filter(|json| !json.is_empty())
        .collect();
    if !entries.is_empty() {
        let list =
            RawValue::from_string(format!("[{}]", entries.join(","))).expect("each entry is JSON");
        result.insert(key.to_owned(), Cow::Owned(list));
    }
}
