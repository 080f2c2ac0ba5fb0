//! Calls that the controller has sent ahead. Each starts only if the one before it went plainly.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use file_cache::FileVersion;
use wexec_wire::{Done, Id, Queued, Request, Status};

/// A controller that has said nothing for this long may be gone. If it is not, it sends the calls again.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);

/// By the id of each chain's first call.
pub struct Chains {
    waiting: HashMap<Id, VecDeque<Waiting>>,
    last_word: Instant,
}

pub struct Waiting {
    queued: Queued,
    /// What was at its premises when the chain began, if this is the controller's machine.
    found: Option<Vec<Option<FileVersion>>>,
}

impl Waiting {
    pub fn all(calls: impl Iterator<Item = Queued>, kernel: Option<String>) -> VecDeque<Waiting> {
        // On another machine those paths are other files, and could be on a mount that never answers.
        let is_controllers = kernel.is_some() && kernel == wexec_wire::kernel_id();
        let waiting = |queued: Queued| {
            let found = is_controllers.then(|| look_at_premises(&queued));
            Waiting { queued, found }
        };
        calls.map(waiting).collect()
    }
}

fn look_at_premises(queued: &Queued) -> Vec<Option<FileVersion>> {
    let files = (queued.input_files.iter()).map(|path| std::fs::metadata(OsStr::from_bytes(path)));
    (files.map(|file| Some(FileVersion::of(&file.ok()?)))).collect()
}

impl Default for Chains {
    fn default() -> Chains {
        Chains {
            waiting: HashMap::new(),
            last_word: Instant::now(),
        }
    }
}

impl Chains {
    pub fn add(&mut self, chain: Id, rest: VecDeque<Waiting>) {
        self.waiting.insert(chain, rest);
        self.hear();
    }

    pub fn hear(&mut self) {
        self.last_word = Instant::now();
    }

    /// `None` if the chain has ended, or must now be cut.
    pub fn next(&mut self, chain: Id) -> Option<(Id, Request)> {
        let is_attended = self.last_word.elapsed() < LONGEST_SILENCE;
        let waiting = self.waiting.get_mut(&chain).filter(|_| is_attended)?;
        let next = waiting.pop_front_if(|next| {
            (next.found.as_ref()).is_none_or(|found| *found == look_at_premises(&next.queued))
        })?;
        Some((next.queued.call, next.queued.request))
    }

    /// Whether a call has changed what a later one was made from. A folder that is shared with the
    /// controller may have any path here, so only names are compared.
    pub fn is_outdated_by(&self, chain: Id, done: &Done) -> bool {
        let Some(waiting) = (self.waiting.get(&chain)).filter(|_| done.status == Status::Changed)
        else {
            return false;
        };
        let premises = || waiting.iter().flat_map(|it| &it.queued.input_files);
        if premises().next().is_none() {
            return false;
        }
        let is_among_them = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or(path).as_bytes();
            premises().any(|premise| premise.split(|byte| *byte == b'/').any(|part| part == name))
        };
        let result: serde_json::Value = serde_json::from_str(&done.result).unwrap_or_default();
        let mut effects = result["effects"].as_array().into_iter().flatten();
        effects.any(|effect| {
            let mut paths = ["path", "from"]
                .into_iter()
                .filter_map(|key| effect[key].as_str());
            effect["effect"] == "omitted" || paths.any(is_among_them)
        })
    }

    /// The chain in which a call is waiting.
    pub fn holding(&self, call: Id) -> Option<Id> {
        let mut all = self.waiting.iter();
        let found = all.find(|(_, waiting)| waiting.iter().any(|it| it.queued.call == call));
        found.map(|(chain, _)| *chain)
    }

    /// Returns the calls that will now never start.
    pub fn cut(&mut self, chain: Id) -> Vec<Id> {
        let waiting = self.waiting.remove(&chain).into_iter().flatten();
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
    fn premises_are_looked_at_only_on_the_controllers_machine() {
        let elsewhere = Some("another kernel".to_owned());
        for (kernel, goes_on) in [(wexec_wire::kernel_id(), false), (elsewhere, true)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let request = Request {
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
            let mut chains = Chains::default();
            chains.add(1, Waiting::all([queued].into_iter(), kernel));
            drop(file);
            assert_eq!(chains.next(1).is_some(), goes_on);
        }
    }
}
