//! What `--profile` prints.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Report, Slowest, Times};
use crate::display::{one_line, printable};

pub fn text(report: &Report) -> String {
    let mut lines = vec![format!("PROFILE: {} in all", time(report.elapsed))];
    lines.push(heading("phases"));
    lines.extend((report.stages.iter()).map(|((_, label), times)| row(times, label)));
    lines.extend(table("tasks", &report.tasks, |(name, place)| match place {
        Some(place) => format!("{name} ({place})"),
        None => name.clone(),
    }));
    lines.extend(table("hosts", &report.hosts, String::clone));
    lines.join("\n")
}

fn table<Name>(what: &str, slowest: &Slowest<Name>, label: fn(&Name) -> String) -> Vec<String> {
    let title = match slowest.rows.len() {
        0 => return Vec::new(),
        shown if shown == slowest.out_of => format!("{what}, the slowest first"),
        shown => format!("the slowest {shown} of {} {what}", slowest.out_of),
    };
    let rows = (slowest.rows.iter()).map(|(name, times)| row(times, &label(name)));
    [heading(&title)].into_iter().chain(rows).collect()
}

fn heading(title: &str) -> String {
    format!("\n{:>10} {:>7} {:>10}  {title}", "time", "count", "longest")
}

fn row(times: &Times, label: &str) -> String {
    let (elapsed, longest) = (time(times.elapsed), time(times.longest));
    let (count, label) = (times.count, one_line(label));
    format!("{elapsed:>10} {count:>7} {longest:>10}  {label}")
}

fn time(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds if seconds < 1.0 => format!("{:.1} ms", seconds * 1000.0),
        seconds => format!("{seconds:.2} s"),
    }
}

pub fn json(report: &Report) -> String {
    let with = |times: &Times, mut object: Value| {
        object["seconds"] = seconds(times.elapsed).into();
        object["count"] = times.count.into();
        object["longest"] = seconds(times.longest).into();
        object
    };
    let phases = (report.stages.iter()).map(|((key, _), times)| with(times, json!({"phase": key})));
    let tasks = (report.tasks.rows.iter())
        .map(|((name, place), times)| with(times, json!({"task": name, "place": place})));
    let hosts = (report.hosts.rows.iter()).map(|(host, times)| with(times, json!({"host": host})));
    let object = json!({
        "event": "profile",
        "seconds": seconds(report.elapsed),
        "phases": Value::from_iter(phases),
        "tasks": Value::from_iter(tasks),
        "task_count": report.tasks.out_of,
        "hosts": Value::from_iter(hosts),
        "host_count": report.hosts.out_of,
    });
    printable(&object.to_string())
}

fn seconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e6
}
