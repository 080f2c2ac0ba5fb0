//! Joining what a module says with what the host saw. Where they differ, the host is right.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use wexec_manifest::Secrets;
use wexec_wire::{Done, Limits, Status};

use super::Control;
use super::record::to_json;
use crate::bindings::Stop;

/// More top-level keys than any result needs.
const MAX_KEYS: usize = 100_000;

/// The top level of a result. What is below it passes through as the module wrote it.
type Fields<'a> = IndexMap<String, Cow<'a, RawValue>>;

/// Returns a call's outcome, given its module's result or the reason that there is none.
pub fn of(control: &Control, returned: Result<&str, Stop>) -> Done {
    let mut fields = returned
        .and_then(parse)
        .unwrap_or_else(|stop| stopped(&control.module_info().name, &stop));
    let mut record = control.record.lock();
    let mut flag = |key| {
        fields
            .shift_remove(key)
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
    fields.retain(|key, _| !matches!(key.as_str(), "unreachable" | "output_cut" | "effects"));
    result.append(&mut fields);

    let mut warnings: Vec<_> = record.warnings.iter().map(to_json).collect();
    if !record.cut_streams.is_empty() {
        let size = Limits::show_size(control.limits.output);
        let sentence = Limits::broken("output", &format!("a program's output was cut at {size}"));
        set(&mut result, "output_cut", sentence.as_str());
        warnings.push(to_json(&sentence));
    }
    put_first(&mut result, "warnings", warnings);
    put_first(&mut result, "diff", record.take_diffs());
    set_list(&mut result, "effects", &record.effects());
    Done {
        status,
        result: to_json(&result),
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
        .map_err(|why| Stop::BadResult(format!("that {why}")))?;
    if fields.len() > MAX_KEYS {
        return Err(Stop::BadResult(format!("with more than {MAX_KEYS} keys")));
    }
    let is_flag = |value: &&RawValue| matches!(value.get(), "true" | "false" | "null");
    for flag in ["changed", "failed", "skipped"] {
        if !fields.get(flag).is_none_or(is_flag) {
            let why = format!("whose `{flag}` is neither true nor false");
            return Err(Stop::BadResult(why));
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
        _ => set(&mut result, "failed", true),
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

/// Makes `key` a list of the host's entries and then the module's, unless there are none.
fn put_first(result: &mut Fields, key: &str, mut entries: Vec<String>) {
    if let Some(value) = result.shift_remove(key).filter(|it| it.get() != "null") {
        let json = value.get();
        let inner = json.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        entries.push(inner.unwrap_or(json).trim().to_owned());
    }
    entries.retain(|json| !json.is_empty());
    if !entries.is_empty() {
        set_list(result, key, &entries);
    }
}

fn set_list(result: &mut Fields, key: &str, entries: &[String]) {
    let list = RawValue::from_string(format!("[{}]", entries.join(",")));
    result.insert(key.into(), Cow::Owned(list.expect("each entry is JSON")));
}
