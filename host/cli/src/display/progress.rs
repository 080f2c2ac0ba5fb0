//! Which hosts are still at a task, and what their programs are doing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::HumanBytes;
use wexec_client::Event as CallEvent;
use wexec_client::manifest::without_logins;
use wexec_play::{Event, Status, TaskInfo};

use super::{compiling, one_line};

/// The most hosts that are named, which is more than fits on one line.
const MAX_NAMES: usize = 20;
const MAX_OUTPUT: usize = 200;
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);

/// The state of the running tasks, for the status line and for reminders.
#[derive(Default)]
pub struct Progress {
    /// The running tasks, by their address. Only the `free` strategy has more than one.
    running: BTreeMap<usize, Running>,
    latest: usize,
    last_output: Option<(Arc<str>, String)>,
    /// The last program that each unfinished host started.
    programs: BTreeMap<Arc<str>, Program>,
    reminded: Option<Instant>,
}

/// A running task. Its hosts are in plain lists, since most tasks end before anybody asks which are
/// left.
struct Running {
    task: Arc<TaskInfo>,
    started: Instant,
    hosts: Vec<Arc<str>>,
    finished: Vec<Arc<str>>,
    failed: usize,
}

struct Program {
    line: String,
    started: Instant,
}

fn progress_bar(bytes: u64, total: Option<u64>) -> String {
    const WIDTH: usize = 20;
    let Some(total) = total.filter(|total| *total >= bytes) else {
        return HumanBytes(bytes).to_string();
    };
    let filled = "#".repeat((bytes * WIDTH as u64 / total.max(1)) as usize);
    let (bytes, total) = (HumanBytes(bytes), HumanBytes(total));
    format!("[{filled:WIDTH$}] {bytes} of {total}")
}

fn key(task: &Arc<TaskInfo>) -> usize {
    Arc::as_ptr(task).addr()
}

impl Running {
    fn waiting(&self) -> impl Iterator<Item = &Arc<str>> {
        let finished: HashSet<_> = self.finished.iter().collect();
        (self.hosts.iter()).filter(move |host| !finished.contains(host))
    }
}

impl Progress {
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::PlayStarted { .. } => *self = Self::default(),
            Event::TaskStarted { task, hosts } if !hosts.is_empty() => {
                self.latest = key(task);
                let running = Running {
                    task: task.clone(),
                    started: Instant::now(),
                    hosts: hosts.clone(),
                    finished: Vec::new(),
                    failed: 0,
                };
                self.running.insert(self.latest, running);
            }
            // An include that succeeds has no results.
            Event::Included { .. } => drop(self.running.remove(&self.latest)),
            Event::Progress { host, event, .. } => self.observe_call(host, event),
            Event::ItemFinished { host, .. } | Event::Retrying { host, .. } => {
                self.clear_activity(host)
            }
            Event::HostFinished {
                task,
                host,
                outcome,
            } => {
                self.clear_activity(host);
                if let Some(running) = self.running.get_mut(&key(task)) {
                    let failed = matches!(outcome.status, Status::Failed | Status::Unreachable);
                    running.failed += usize::from(failed);
                    running.finished.push(host.clone());
                    if running.finished.len() >= running.hosts.len() {
                        self.running.remove(&key(task));
                    }
                }
            }
            _ => {}
        }
    }

    fn observe_call(&mut self, host: &Arc<str>, event: &CallEvent) {
        let line = match event {
            CallEvent::Started { program } => {
                self.clear_activity(host);
                let line = program.chars().take(MAX_OUTPUT).collect();
                let started = Instant::now();
                self.programs
                    .insert(host.clone(), Program { line, started });
                return;
            }
            CallEvent::Shipped { .. } => return drop(self.last_output.take_if(|it| it.0 == *host)),
            CallEvent::Compiling { module, bytes } => compiling(module, *bytes),
            CallEvent::Moved { bytes, total } => progress_bar(*bytes, *total),
            CallEvent::Output { text, .. } => {
                match text.rsplit(['\n', '\r']).find(|it| !it.is_empty()) {
                    Some(line) => without_logins(line).chars().take(MAX_OUTPUT).collect(),
                    None => return,
                }
            }
            _ => return,
        };
        self.last_output = Some((host.clone(), line));
    }

    fn clear_activity(&mut self, host: &Arc<str>) {
        self.programs.remove(host);
        self.last_output.take_if(|(source, _)| source == host);
    }

    /// Returns the time since the host started its last program.
    pub fn age(&self, host: &str) -> Duration {
        let program = self.programs.get(host);
        program.map_or(Duration::ZERO, |program| program.started.elapsed())
    }

    /// Returns a line for each slow task, or else for each slow program, at most once in an
    /// interval.
    pub fn reminders(&mut self, by_task: bool) -> Option<String> {
        if self.reminded.get_or_insert_with(Instant::now).elapsed() < REMINDER_INTERVAL {
            return None;
        }
        self.reminded = Some(Instant::now());
        let is_slow = |started: &Instant| started.elapsed() > REMINDER_INTERVAL / 2;
        let tasks = (self.running.values())
            .filter(|running| by_task && is_slow(&running.started))
            .map(|running| {
                let (name, age) = (&running.task.name, running.started.elapsed().as_secs());
                format!("{} ({age}s): {name}", waiting_for(running.waiting()))
            });
        let programs = (self.programs.iter())
            .filter(|(_, program)| !by_task && is_slow(&program.started))
            .map(|(host, Program { line, started, .. })| {
                let age = started.elapsed().as_secs();
                format!("{host} | running for {age}s: {line}")
            });
        let lines: Vec<_> = tasks.chain(programs).map(|line| one_line(&line)).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Returns each host that has no result, with its task. `not_started` is the number of those
    /// that never began the task.
    pub fn unanswered(&self, not_started: usize) -> Vec<(Arc<str>, String)> {
        let mut all = Vec::new();
        for running in self.running.values() {
            all.extend((running.waiting()).map(|host| (host.clone(), running.task.name.clone())));
        }
        // Unless the counts agree, there is no telling which hosts began, so all are in doubt.
        if all.len() == not_started + self.programs.len() {
            all.retain(|(host, _)| self.programs.contains_key(host));
        }
        all
    }

    pub fn counts(&self) -> String {
        let Some(started) = self.running.values().map(|running| running.started).min() else {
            return String::new();
        };
        let sum = |part: fn(&Running) -> usize| self.running.values().map(part).sum::<usize>();
        let (done, total) = (sum(|it| it.finished.len()), sum(|it| it.hosts.len()));
        let age = started.elapsed().as_secs();
        match sum(|task| task.failed) {
            0 => format!("{done}/{total} hosts {age}s"),
            count => format!("{done}/{total} hosts, {count} failed {age}s"),
        }
    }

    pub fn activity(&self) -> String {
        if self.running.is_empty() {
            return String::new();
        }
        let waiting = waiting_for(self.running.values().flat_map(Running::waiting));
        let oldest = (self.programs.iter()).min_by_key(|(_, program)| program.started);
        let output = (self.last_output.as_ref()).map(|(host, line)| (host, line.as_str()));
        // A command line may hold a password, and Ansible shows it only with -v.
        match output.or(oldest.map(|(host, _)| (host, "running"))) {
            Some((host, line)) if !self.programs.contains_key(host) => {
                format!("{host}: {line}; {waiting}")
            }
            Some((host, line)) => {
                format!("{host}: {line} ({}s); {waiting}", self.age(host).as_secs())
            }
            None => waiting,
        }
    }
}

fn waiting_for<'a>(mut hosts: impl Iterator<Item = &'a Arc<str>>) -> String {
    let names: Vec<_> = hosts.by_ref().take(MAX_NAMES).cloned().collect();
    match hosts.count() {
        0 => format!("waiting for {}", names.join(", ")),
        more => format!("waiting for {} and {more} more", names.join(", ")),
    }
}
