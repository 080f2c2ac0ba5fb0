//! `--profile`: measuring where a run's time goes.

pub mod format;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wexec_client::{Client, Phase};
use wexec_play::{Event, TaskInfo};

const MAX_TASKS: usize = 20;
const MAX_HOSTS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Inventory,
    Playbook,
    Client(Phase),
    Tasks,
}

/// The stages in the order in which they are shown, each with its name in JSON and its label.
const STAGES: [(Stage, &str, &str); 8] = [
    (Stage::Inventory, "inventory", "reading the inventory"),
    (Stage::Playbook, "playbook", "reading the tasks"),
    (Stage::Tasks, "tasks", "running the tasks"),
    (Stage::Client(Phase::Login), "login", "logging in"),
    (
        Stage::Client(Phase::StartAgent),
        "start_agent",
        "starting the agent",
    ),
    (
        Stage::Client(Phase::ShipAgent),
        "ship_agent",
        "shipping and starting the agent",
    ),
    (
        Stage::Client(Phase::Compile),
        "compile",
        "compiling components",
    ),
    (
        Stage::Client(Phase::ShipComponent),
        "ship_component",
        "shipping components",
    ),
];

pub struct Profile {
    began: Instant,
    timings: Mutex<Timings>,
}

#[derive(Default)]
struct Timings {
    stages: HashMap<Stage, Spans>,
    /// The index in `tasks` for each name and place. `free`, `serial` and includes announce one
    /// task many times.
    task_numbers: HashMap<(String, Option<String>), usize>,
    tasks: Vec<Spans>,
    hosts: HashMap<Arc<str>, Spans>,
    /// The task that each host is at, and since when.
    running: HashMap<Arc<str>, (usize, Instant)>,
}

#[derive(Default, Clone, Copy)]
pub struct Times {
    /// The time during which at least one span was under way.
    pub elapsed: Duration,
    pub count: usize,
    pub longest: Duration,
}

/// Spans of time that may overlap, added in the order of their ends.
#[derive(Default)]
struct Spans {
    times: Times,
    merged: Vec<Range<Instant>>,
}

pub struct Report {
    pub elapsed: Duration,
    /// The times of each stage, with its names from [`STAGES`].
    pub stages: Vec<((&'static str, &'static str), Times)>,
    /// The slowest tasks, by name and place.
    pub tasks: Slowest<(String, Option<String>)>,
    pub hosts: Slowest<String>,
}

pub struct Slowest<Name> {
    pub rows: Vec<(Name, Times)>,
    pub out_of: usize,
}

impl Profile {
    pub fn start() -> Arc<Profile> {
        Arc::new(Profile {
            began: Instant::now(),
            timings: Mutex::default(),
        })
    }

    pub fn follow(self: &Arc<Self>, client: &Client) {
        let profile = self.clone();
        client.on_phase(move |phase, began| profile.add(Stage::Client(phase), began));
    }

    pub fn observe(&self, event: &Event) {
        match event {
            Event::TaskStarted { task, hosts } if !hosts.is_empty() => {
                self.timings.lock().start(task, hosts)
            }
            Event::HostFinished { host, .. } => self.timings.lock().finish(host, Instant::now()),
            _ => {}
        }
    }

    /// Ends all open spans and returns the report. Names are masked only here, since a secret may
    /// become known after its task has started.
    pub fn report(&self, mask: impl Fn(&str) -> String) -> Report {
        let mut timings = self.timings.lock();
        let now = Instant::now();
        for host in Vec::from_iter(timings.running.keys().cloned()) {
            timings.finish(&host, now);
        }
        let stages = STAGES.iter().filter_map(|(stage, key, label)| {
            Some(((*key, *label), timings.stages.get(stage)?.times))
        });
        let tasks = (timings.task_numbers.iter())
            .map(|(task, number)| (task, timings.tasks[*number].times));
        let hosts = timings
            .hosts
            .iter()
            .map(|(host, spans)| (host, spans.times));
        Report {
            elapsed: now - self.began,
            stages: stages.collect(),
            tasks: slowest(tasks, MAX_TASKS, |(name, place)| {
                (mask(name), place.as_deref().map(&mask))
            }),
            hosts: slowest(hosts, MAX_HOSTS, |host| mask(host)),
        }
    }

    fn add(&self, stage: Stage, began: Instant) {
        let mut timings = self.timings.lock();
        (timings.stages.entry(stage).or_default()).add(began..Instant::now());
    }
}

/// Does `work`, and notes its time if there is a profile.
pub fn timed<T>(profile: Option<&Profile>, stage: Stage, work: impl FnOnce() -> T) -> T {
    let Some(profile) = profile else {
        return work();
    };
    let began = Instant::now();
    let done = work();
    profile.add(stage, began);
    done
}

impl Timings {
    fn start(&mut self, task: &TaskInfo, hosts: &[Arc<str>]) {
        let place = task.place.as_ref().map(ToString::to_string);
        let key = (task.name.clone(), place);
        let number = *self.task_numbers.entry(key).or_insert_with(|| {
            self.tasks.push(Spans::default());
            self.tasks.len() - 1
        });
        let now = Instant::now();
        for host in hosts {
            self.finish(host, now);
            self.running.insert(host.clone(), (number, now));
        }
    }

    fn finish(&mut self, host: &Arc<str>, now: Instant) {
        if let Some((task, began)) = self.running.remove(host) {
            self.tasks[task].add(began..now);
            let of_host = self.hosts.entry(host.clone()).or_default();
            of_host.add_disjoint(now - began);
            self.stages.entry(Stage::Tasks).or_default().add(began..now);
        }
    }
}

impl Spans {
    fn add(&mut self, span: Range<Instant>) {
        self.add_disjoint(span.end - span.start);
        let mut whole = span.clone();
        while let Some(earlier) = self.merged.pop_if(|earlier| earlier.end >= span.start) {
            self.times.elapsed -= earlier.end - earlier.start.max(span.start);
            whole.start = whole.start.min(earlier.start);
        }
        self.merged.push(whole);
    }

    /// Counts a span that overlaps no other, and so need not be kept.
    fn add_disjoint(&mut self, length: Duration) {
        self.times.count += 1;
        self.times.elapsed += length;
        self.times.longest = self.times.longest.max(length);
    }
}

fn slowest<Key, Name>(
    all: impl Iterator<Item = (Key, Times)>,
    max_rows: usize,
    name: impl Fn(Key) -> Name,
) -> Slowest<Name> {
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|(_, times)| Reverse(times.elapsed));
    Slowest {
        out_of: all.len(),
        rows: (all.into_iter().take(max_rows))
            .map(|(key, times)| (name(key), times))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_that_spans_share_counts_once() {
        let origin = Instant::now();
        let at = |seconds| origin + Duration::from_secs(seconds);
        let mut spans = Spans::default();
        for (span, elapsed) in [
            (1..3, 2),
            (5..6, 3),
            (2..7, 6),
            (6..7, 6),
            (9..10, 7),
            (0..11, 11),
        ] {
            spans.add(at(span.start)..at(span.end));
            assert_eq!(spans.times.elapsed.as_secs(), elapsed, "after {span:?}");
        }
        assert_eq!((spans.times.count, spans.times.longest.as_secs()), (6, 11));
    }
}
