//! Calls that the controller has sent ahead. Each starts only if the one before it went as expected.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use file_cache::FileVersion;
use wexec_sandbox::Control;
use wexec_wire::{Done, Id, Queued, Request, Status};

/// The silence after which a controller may be gone. If it is not, it sends the calls again.
const MAX_SILENCE: Duration = Duration::from_secs(3);

/// The calls that wait, by the id of each queue's first call.
pub struct Queues {
    waiting: HashMap<Id, VecDeque<Waiting>>,
    last_heard: Instant,
}

pub struct Waiting {
    queued: Queued,
    /// The versions of its input files when the queue began, if this is the controller's machine.
    found: Option<Vec<Option<FileVersion>>>,
}

impl Waiting {
    pub fn all(calls: impl Iterator<Item = Queued>, kernel: Option<String>) -> VecDeque<Waiting> {
        // On another machine those paths are other files, and could be on a mount that never answers.
        let is_controllers = kernel.is_some() && kernel == wexec_wire::kernel_id();
        let waiting = |queued: Queued| {
            let found = is_controllers.then(|| look_at_input_files(&queued));
            Waiting { queued, found }
        };
        calls.map(waiting).collect()
    }
}

fn look_at_input_files(queued: &Queued) -> Vec<Option<FileVersion>> {
    let files = (queued.input_files.iter()).map(|path| std::fs::metadata(OsStr::from_bytes(path)));
    (files.map(|file| Some(FileVersion::of(&file.ok()?)))).collect()
}

impl Default for Queues {
    fn default() -> Queues {
        Queues {
            waiting: HashMap::new(),
            last_heard: Instant::now(),
        }
    }
}

impl Queues {
    pub fn add(&mut self, queue: Id, rest: VecDeque<Waiting>) {
        self.waiting.insert(queue, rest);
        self.hear();
    }

    pub fn hear(&mut self) {
        self.last_heard = Instant::now();
    }

    /// Returns the next call, unless the queue has ended or must now be cut.
    pub fn next(&mut self, queue: Id) -> Option<(Id, Request)> {
        if self.last_heard.elapsed() >= MAX_SILENCE {
            return None;
        }
        let waiting = self.waiting.get_mut(&queue)?;
        let next = waiting.pop_front_if(|next| {
            (next.found.as_ref()).is_none_or(|found| *found == look_at_input_files(&next.queued))
        })?;
        Some((next.queued.call, next.queued.request))
    }

    /// Whether a call has changed what a later one was made from. A folder that is shared with the
    /// controller may have any path here, so only names are compared.
    pub fn is_outdated_by(&self, queue: Id, call: &Control) -> bool {
        let waiting = || self.waiting.get(&queue).into_iter().flatten();
        let input_files = || waiting().flat_map(|it| &it.queued.input_files);
        let is_among_them = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or(path).as_bytes();
            input_files().any(|file| file.split(|byte| *byte == b'/').any(|part| part == name))
        };
        input_files().next().is_some() && call.may_have_changed(&is_among_them)
    }

    /// Returns the queue in which a call is waiting.
    pub fn holding(&self, call: Id) -> Option<Id> {
        let mut all = self.waiting.iter();
        let found = all.find(|(_, waiting)| waiting.iter().any(|it| it.queued.call == call));
        found.map(|(queue, _)| *queue)
    }

    /// Ends a queue, and returns the calls that will now never start.
    pub fn cut(&mut self, queue: Id) -> Vec<Id> {
        let waiting = self.waiting.remove(&queue).into_iter().flatten();
        waiting.map(|it| it.queued.call).collect()
    }
}

/// Whether the controller, had it seen this answer first, would have sent the same next call. Facts
/// can change any variable, and an `rc` other than 0 fails a task.
pub fn is_plain(done: &Done) -> bool {
    done.status != Status::Failed && !done.has_facts && !done.has_nonzero_rc
}

#[cfg(test)]
mod tests {
    use wexec_manifest::Digest;

    use super::*;

    #[test]
    fn input_files_are_looked_at_only_on_the_controllers_machine() {
        let elsewhere = Some("another kernel".to_owned());
        for (kernel, goes_on) in [(wexec_wire::kernel_id(), false), (elsewhere, true)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let request = Request {
                job_folder: None,
                module: Digest::of(b""),
                args: "{}".to_owned(),
                check: false,
                diff: false,
                env: Vec::new(),
                limits: Default::default(),
                sources: Vec::new(),
                sinks: Vec::new(),
                is_built_in: false,
            };
            let queued = Queued {
                call: 2,
                request,
                input_files: vec![file.path().as_os_str().as_bytes().to_vec().into()],
            };
            let mut queues = Queues::default();
            queues.add(1, Waiting::all([queued].into_iter(), kernel));
            drop(file);
            assert_eq!(queues.next(1).is_some(), goes_on);
        }
    }
}
