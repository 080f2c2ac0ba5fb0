//! Calls that the controller has sent ahead. Each starts only if the one before it went plainly.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use wexec_wire::{Done, Id, Request, Status};

/// A controller that has said nothing for this long may be gone. If it is not, it sends the calls again.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);

/// By the id of each chain's first call.
pub struct Chains {
    waiting: HashMap<Id, VecDeque<(Id, Request)>>,
    last_word: Instant,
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
    pub fn add(&mut self, chain: Id, rest: impl Iterator<Item = (Id, Request)>) {
        self.waiting.insert(chain, rest.collect());
        self.hear();
    }

    pub fn hear(&mut self) {
        self.last_word = Instant::now();
    }

    /// `None` if the chain has ended, or must now be cut.
    pub fn next(&mut self, chain: Id) -> Option<(Id, Request)> {
        let is_attended = self.last_word.elapsed() < LONGEST_SILENCE;
        let waiting = self.waiting.get_mut(&chain).filter(|_| is_attended)?;
        waiting.pop_front()
    }

    /// The chain in which a call is waiting.
    pub fn holding(&self, call: Id) -> Option<Id> {
        let mut all = self.waiting.iter();
        let found = all.find(|(_, waiting)| waiting.iter().any(|(id, _)| *id == call));
        found.map(|(chain, _)| *chain)
    }

    /// Returns the calls that will now never start.
    pub fn cut(&mut self, chain: Id) -> Vec<Id> {
        let waiting = self.waiting.remove(&chain).into_iter().flatten();
        waiting.map(|(call, _)| call).collect()
    }
}

/// Whether the controller, had it seen this answer first, would have sent the same next call. Facts
/// can change any variable, and an `rc` but 0 fails a task. Both are looked for at any depth, since
/// stopping is always safe.
pub fn is_plain(done: &Done) -> bool {
    let mut codes = done.result.split("\"rc\":").skip(1);
    done.status != Status::Failed
        && !done.result.contains("\"ansible_facts\"")
        && codes.all(|rest| rest.starts_with("0,") || rest.starts_with("0}"))
}
