//! Making a result of what a Python module printed.

use std::cmp::Reverse;

use wexec_sdk::process::Output;
use wexec_sdk::{Map, Outcome, Value, json, task};

/// Comes before the launcher's own line on stderr.
pub const MARKER: &str = "\n\0launcher ";
/// The text that a module itself puts in place of a `no_log` value.
const MASK: &str = "********";

/// The launcher's report, written after the module has ended.
struct Epilogue(Value);

impl Epilogue {
    /// Splits stderr into the launcher's report and the rest.
    fn split(stderr: &str) -> (Epilogue, String) {
        let (before, ours) = stderr.rsplit_once(MARKER).unwrap_or((stderr, ""));
        let (line, after) = ours.split_once('\n').unwrap_or_default();
        let said = serde_json::from_str(line).unwrap_or_default();
        (Epilogue(said), format!("{before}{after}"))
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        let all = list(&self.0["secrets"]).filter_map(Value::as_str);
        all.filter(|secret| !secret.is_empty())
    }

    /// A module masks its own result, but not what it prints or raises.
    fn mask(&self, text: &str) -> String {
        let mut secrets = Vec::from_iter(self.secrets());
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        (secrets.iter()).fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }
}

pub fn of(module: &str, output: &Output, with_details: bool) -> Outcome {
    let (epilogue, stderr) = Epilogue::split(&output.stderr_text());
    // They may be in a warning too, or in what the engine shows, such as a loop's item.
    epilogue.secrets().for_each(task::keep_secret);
    let stdout = output.stdout_text();
    let failure = |message: String| {
        let outcome = Outcome::unchanged().with("failed", true);
        outcome.msg(format!("{module} {message}"))
    };
    let one_line = |text: &str| Vec::from_iter(epilogue.mask(text).split_whitespace()).join(" ");
    let with_traceback = |outcome: Outcome, traceback: &Value| match traceback.as_str() {
        Some(text) if with_details => outcome.with("exception", epilogue.mask(text)),
        _ => outcome,
    };
    let crash = |what: &str, traceback: &Value| {
        let hint = if with_details {
            ""
        } else {
            " (-vvv shows the traceback)"
        };
        let outcome = failure(format!("crashed: {}{hint}", one_line(what)));
        with_traceback(outcome, traceback)
    };
    if let Some(what) = epilogue.0["crash"].as_str() {
        return crash(what, &epilogue.0["traceback"]);
    }
    let (mut keys, has_junk) = match find_json(&stdout) {
        Ok(found) => found,
        Err(why) => {
            let stderr = epilogue.mask(&stderr);
            let last_words = stderr.trim_end().lines().last();
            let last_words = last_words.map_or(String::new(), |line| format!(": {line}"));
            let status = output.status;
            return failure(format!("{why}, and ended with status {status}{last_words}"))
                .with("rc", status)
                .with("module_stdout", epilogue.mask(&stdout))
                .with("module_stderr", stderr);
        }
    };

    let exception = keys.shift_remove("exception").unwrap_or_default();
    let traceback = match &exception {
        Value::String(_) => exception.clone(),
        summary => tracebacks(&summary["event"]).into(),
    };
    // This is how a module crashes after it has started itself again.
    if let (None, Some(what)) = (keys.get("msg"), exception["event"]["msg"].as_str()) {
        return crash(what, &traceback);
    }
    // A result's `diff` is a list of what is to be shown. The engine registers this in its place.
    if let Some(diff) = keys.get("diff").cloned() {
        keys.insert("module_diff".to_owned(), diff);
    }
    keys.retain(|key, _| match key.as_str() {
        "invocation" => with_details,
        // Some modules give one unasked, and every diff in a result is shown.
        "diff" => task::diff_mode(),
        _ => !key.starts_with("_ansible_"),
    });
    let outcome = with_traceback(outcome(keys), &traceback);
    if !has_junk {
        return outcome;
    }
    outcome.warn(format!("{module} printed more text after its result"))
}

/// The object that starts a line, and whether more text follows it.
fn find_json(stdout: &str) -> Result<(Map, bool), String> {
    let is_start = |line: &str| line.trim_start().starts_with('{');
    let noise = stdout.split_inclusive('\n').take_while(|it| !is_start(it));
    let text = &*wexec_sdk::exact_json(&stdout[noise.map(str::len).sum()..]);
    let mut objects = serde_json::Deserializer::from_str(text).into_iter();
    let keys = (objects.next().ok_or("printed no result")?)
        .map_err(|error| format!("printed a result that is not JSON ({error})"))?;
    let rest = text[objects.byte_offset()..].trim();
    if rest.lines().any(is_start) {
        return Err("printed more than one result".to_owned());
    }
    Ok((keys, !rest.is_empty()))
}

fn outcome(mut keys: Map) -> Outcome {
    if !keys.contains_key("failed") && keys.get("rc").is_some_and(|rc| rc != 0 && rc != "0") {
        keys.insert("failed".to_owned(), true.into());
        keys.entry("msg").or_insert("non-zero return code".into());
    }
    for flag in ["failed", "skipped"] {
        if let Some(value) = keys.get_mut(flag) {
            *value = is_true(value).into();
        }
    }
    let mut take = |key| keys.shift_remove(key).unwrap_or_default();
    let changed = is_true(&take("changed"));
    let (warnings, deprecations) = (take("warnings"), take("deprecations"));
    let deprecations = Vec::from_iter(list(&deprecations).map(deprecation));
    let sentences = (list(&warnings).map(message)).chain(deprecations.iter().map(notice));
    let outcome = sentences.fold(Outcome::new(changed).with_all(keys), Outcome::warn);
    if deprecations.is_empty() {
        return outcome;
    }
    outcome.with("deprecations", deprecations)
}

/// Returns whether Python takes the value as true.
fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(keys) => !keys.is_empty(),
    }
}

/// One value may stand for a list.
fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    match value {
        Value::Null => [].iter(),
        Value::Array(items) => items.iter(),
        one => std::slice::from_ref(one).iter(),
    }
}

/// Returns the text of a warning or deprecation, whether `AnsibleModule` or the module's author
/// wrote it out.
fn message(entry: &Value) -> String {
    let event = entry.get("event").unwrap_or(entry);
    let text = event.get("msg").unwrap_or(event);
    let text = text.as_str().map_or(text.to_string(), str::to_owned);
    match event["help_text"].as_str() {
        Some(help) => format!("{text} {help}"),
        None => text,
    }
}

fn deprecation(entry: &Value) -> Value {
    let collection = entry.get("collection_name");
    let collection = collection.unwrap_or(&entry["deprecator"]["resolved_name"]);
    let mut plain = json!({"msg": message(entry), "collection_name": collection});
    for key in ["version", "date"] {
        if !entry[key].is_null() {
            plain[key] = entry[key].clone();
        }
    }
    plain
}

fn notice(deprecation: &Value) -> String {
    let parts = [
        ("collection_name", " by"),
        ("version", ", to go in version"),
        ("date", ", to go after"),
    ];
    let part =
        |(key, words): &(&str, &str)| Some(format!("{words} {}", deprecation[*key].as_str()?));
    let details: String = parts.iter().filter_map(part).collect();
    format!("deprecated{details}: {}", message(deprecation))
}

/// Returns the tracebacks of an error and of its causes, the earliest first.
fn tracebacks(event: &Value) -> Option<String> {
    let events = std::iter::successors(Some(event), |event| event["chain"].get("event"));
    let mut texts = Vec::from_iter(events.filter_map(|it| it["formatted_traceback"].as_str()));
    texts.reverse();
    (!texts.is_empty()).then(|| texts.join("\n"))
}
