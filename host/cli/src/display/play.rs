//! A playbook's run for people, in the lines that Ansible has made familiar.

use std::collections::BTreeMap;
use std::sync::Arc;

use console::{Term, measure_text_width, style};
use serde_json::Value;
use wexec_client::manifest::without_logins;
use wexec_play::{Counts, Event, MaskedResult, Status, Summary, TaskInfo};

use super::ad_hoc::{colour, is_shown};
use super::json::{pretty, spaced};
use super::{DisplayOptions, diff, one_line, printable};

/// The formatter of a playbook's events. Each method returns whole lines, without the last newline.
pub struct PlayFormatter {
    options: DisplayOptions,
    width: usize,
    /// The task whose banner came last.
    task: Option<Arc<TaskInfo>>,
}

impl PlayFormatter {
    pub fn new(options: DisplayOptions) -> PlayFormatter {
        let columns = Term::stdout().size_checked().map(|(_, columns)| columns);
        PlayFormatter {
            options,
            width: columns.unwrap_or(0).max(80).into(),
            task: None,
        }
    }

    pub fn format(&mut self, event: &Event) -> Option<String> {
        match event {
            Event::PlayStarted { name, hosts } => {
                let banner = self.banner(&format!("PLAY [{}]", name.trim()));
                Some(match hosts {
                    0 => format!("{banner}\n{}", style("skipping: no hosts matched").cyan()),
                    _ => banner,
                })
            }
            // If results may be left out, the banner waits for one that is not.
            Event::TaskStarted { task, .. }
                if self.options.shows_ok && self.options.shows_skipped =>
            {
                self.new_banner(task)
            }
            Event::Retrying {
                task,
                host,
                retries_left,
            } => {
                let name = &task.name;
                let line =
                    format!("FAILED - RETRYING: [{host}]: {name} ({retries_left} retries left).");
                Some(self.under_banner(task, style(one_line(&line)).dim().to_string()))
            }
            Event::ItemFinished {
                task,
                host,
                label,
                outcome,
            } => {
                let lines = self.result(task, host, Some(label), outcome)?;
                Some(self.under_banner(task, lines))
            }
            Event::HostFinished { outcome, .. } if outcome.has_included => None,
            Event::HostFinished {
                task,
                host,
                outcome,
            } => {
                let items_are_shown = outcome.has_items && outcome.status != Status::Skipped;
                let lines = (!items_are_shown).then(|| self.result(task, host, None, outcome));
                let ignoring = outcome.is_ignored.then(|| style("...ignoring").cyan());
                let lines = match (lines.flatten(), ignoring) {
                    (Some(lines), Some(ignoring)) => format!("{lines}\n{ignoring}"),
                    (lines, ignoring) => lines.or(ignoring.map(|line| line.to_string()))?,
                };
                Some(self.under_banner(task, lines))
            }
            Event::Included { what, hosts, label } => {
                let mut line = format!("included: {what} for {}", hosts.join(", "));
                line.extend(label.iter().map(|label| format!(" => (item={label})")));
                Some(style(one_line(&line)).cyan().to_string())
            }
            Event::NoHostsLeft => Some(self.banner("NO MORE HOSTS LEFT")),
            _ => None,
        }
    }

    /// Puts the task's banner before the lines, unless that banner was the last one shown.
    pub fn under_banner(&mut self, task: &Arc<TaskInfo>, lines: String) -> String {
        match self.new_banner(task) {
            Some(banner) => format!("{banner}\n{lines}"),
            None => lines,
        }
    }

    fn new_banner(&mut self, task: &Arc<TaskInfo>) -> Option<String> {
        if (self.task.as_ref()).is_some_and(|last| Arc::ptr_eq(last, task)) {
            return None;
        }
        self.task = Some(task.clone());
        let kind = if task.is_handler {
            "RUNNING HANDLER"
        } else {
            "TASK"
        };
        let mut banner = self.banner(&format!("{kind} [{}]", task.name.trim()));
        if let Some(place) = &task.place
            && self.options.verbose > 1
        {
            banner += &format!("\ntask path: {}", one_line(&place.to_string()));
        }
        Some(banner)
    }

    fn banner(&self, title: &str) -> String {
        let title = one_line(title);
        let stars = self.width.saturating_sub(measure_text_width(&title) + 1);
        format!("\n{title} {}", "*".repeat(stars.max(3)))
    }

    fn result(
        &self,
        task: &TaskInfo,
        host: &str,
        label: Option<&str>,
        outcome: &MaskedResult,
    ) -> Option<String> {
        let status = outcome.status;
        let who = match &outcome.delegate {
            Some(delegate) if **delegate != *host => format!("[{host} -> {delegate}]"),
            _ => format!("[{host}]"),
        };
        let item = label.map(|label| format!(" => (item={label})"));
        let item = item.unwrap_or_default();
        let start = match (status, label) {
            (Status::Ok, _) if !self.options.shows_ok => return None,
            (Status::Skipped, _) if !self.options.shows_skipped => return None,
            (Status::Ok | Status::Changed, _) => format!("{}: {who}{item}", status.name()),
            (Status::Skipped, _) => format!("skipping: [{host}]{item}"),
            (_, Some(label)) => format!("failed: {who} (item={})", without_logins(label)),
            (Status::Failed, None) => format!("fatal: {who}: FAILED!"),
            (Status::Unreachable, None) => format!("fatal: {who}: UNREACHABLE!"),
        };
        let mut lines = one_line(&start);
        if outcome.is_unsandboxed() && matches!(status, Status::Ok | Status::Changed) {
            lines += " (unsandboxed)";
        }
        let has_failed = matches!(status, Status::Failed | Status::Unreachable);
        if has_failed || outcome.is_for_display || self.options.verbose > 0 {
            lines += &printable(&self.details(task, outcome, has_failed));
        }
        let mut changes = String::new();
        if status == Status::Changed
            && let Some(diffs) = outcome.get("diff")
        {
            changes = diff::render(&diffs, self.options.diffs.of(task.limits_diff));
        }
        Some(format!("{changes}{}", colour(status).apply_to(lines)))
    }

    fn details(&self, task: &TaskInfo, outcome: &MaskedResult, has_failed: bool) -> String {
        let is_debug = task.is_debug;
        // Only the message is shown, since the rest holds the loop's item, which a label may hide.
        let mut result = match is_debug.then(|| outcome.get("msg")).flatten() {
            Some(message) => [("msg".to_owned(), message)].into_iter().collect(),
            None => outcome.result(),
        };
        if is_debug && has_failed {
            result.insert("changed".into(), false.into());
        } else if is_debug {
            // The other keys are what the task was asked to show.
            result.retain(|key, _| !matches!(&**key, "changed" | "failed"));
        } else {
            result.retain(|key, _| is_shown(key, self.options.verbose > 0));
        }
        // A message of several lines is for reading. Indented, it cannot pass for our own lines.
        let mut below = String::new();
        let message = result.get("msg").and_then(Value::as_str);
        if let Some(message) = message.filter(|text| has_failed && text.contains('\n')) {
            let message = message.to_owned();
            below.extend(message.trim_end().lines().map(|line| format!("\n  {line}")));
            let is_repeated = |text: &str| text.contains('\n') && message.contains(text);
            result.retain(|_, value| !value.as_str().is_some_and(is_repeated));
        }
        if outcome.status == Status::Failed && !outcome.names_place {
            below.extend(task.place.iter().map(|place| format!("\n  at {place}")));
        }
        let show = if outcome.is_for_display {
            pretty
        } else {
            spaced
        };
        format!(" =>{}{below}", self.options.show(result, show))
    }

    pub fn recap(&self, summary: &Summary) -> String {
        let mut out = self.banner("PLAY RECAP") + "\n";
        for (host, counts) in &summary.hosts {
            let status = match (counts.failed + counts.unreachable, counts.changed) {
                (0, 0) => Status::Ok,
                (0, _) => Status::Changed,
                _ => Status::Failed,
            };
            let host = format!("{:26}", one_line(host));
            out += &format!("{} :", colour(status).apply_to(host));
            for (name, count, status) in columns(counts) {
                let column = format!(" {name}={count:<4}");
                out += &match count {
                    0 => column,
                    _ => colour(status).apply_to(column).to_string(),
                };
            }
            out.push('\n');
        }
        let loose_ends = by_task("handler not run", &summary.unrun_handlers)
            .chain(by_task("outcome unknown", &summary.unknown_outcomes));
        out.extend(loose_ends.map(|line| format!("{}\n", style(line).magenta())));
        out
    }
}

pub fn columns(counts: &Counts) -> [(&'static str, usize, Status); 7] {
    [
        ("ok", counts.ok, Status::Ok),
        ("changed", counts.changed, Status::Changed),
        ("unreachable", counts.unreachable, Status::Unreachable),
        ("failed", counts.failed, Status::Failed),
        ("skipped", counts.skipped, Status::Skipped),
        ("rescued", counts.rescued, Status::Ok),
        ("ignored", counts.ignored, Status::Changed),
    ]
}

/// Returns a line for each task, with its hosts.
pub fn by_task(what: &str, pairs: &[(Arc<str>, String)]) -> impl Iterator<Item = String> {
    let mut tasks = BTreeMap::<_, Vec<&str>>::new();
    for (host, task) in pairs {
        tasks.entry(task).or_default().push(host);
    }
    (tasks.into_iter())
        .map(move |(task, hosts)| one_line(&format!("{what}: [{task}] on {}", hosts.join(", "))))
}
