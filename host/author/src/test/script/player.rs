//! Answering a module from a script, and noting what it asked.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use wexec_client::rehearsal::{Answer, NoAnswer, Party, Question, Stage, StandIn};

use super::{Entry, Script, line};
use crate::test::files::Found;

/// More than any module asks in one call. A loop that never ends reaches it in a moment.
const MAX_QUESTIONS: usize = 10_000;

/// Plays a script on one stage, through any number of calls.
pub struct Player {
    script: Arc<Script>,
    stage: Arc<Stage>,
    /// For each entry that waits for a file, that file as it was at the start.
    watched: HashMap<usize, (PathBuf, Option<Found>)>,
    /// The entries whose `after` has been asked.
    cued: Mutex<BTreeSet<usize>>,
    heard: Mutex<Heard>,
}

/// In one call.
#[derive(Default)]
pub struct Heard {
    /// The commands and requests that are not probes.
    pub actions: Vec<Vec<String>>,
    /// Why the call was ended.
    pub problem: Option<String>,
    /// The programs that were looked for, and that no entry names.
    pub unknown_programs: BTreeSet<String>,
    questions: usize,
}

impl Player {
    pub fn new(script: Arc<Script>, stage: Arc<Stage>) -> Player {
        let watch = |(index, entry): (usize, &Entry)| {
            let (node, after) = entry.after.as_ref()?;
            let path = script.file(node, after)?;
            let start = Found::at(&stage, &path).ok();
            Some((index, (path, start)))
        };
        Player {
            watched: script.0.iter().enumerate().filter_map(watch).collect(),
            script,
            stage,
            cued: Mutex::default(),
            heard: Mutex::default(),
        }
    }

    pub fn take_heard(&self) -> Heard {
        std::mem::take(&mut self.heard.lock())
    }

    fn is_due(&self, index: usize) -> bool {
        match self.watched.get(&index) {
            Some((path, start)) => Found::at(&self.stage, path).ok() != *start,
            None => self.script.0[index].after.is_none() || self.cued.lock().contains(&index),
        }
    }

    fn entry_for(&self, question: &Question) -> Result<&Entry, String> {
        let mut near_misses = String::new();
        let entries = self.script.0.iter().enumerate().rev();
        for (index, entry) in entries.filter(|(_, entry)| entry.is_for(question)) {
            let mut differences = entry.sent.differences(question);
            if !self.is_due(index) {
                differences.push("its `after` has not happened".to_owned());
            }
            if differences.is_empty() {
                return Ok(entry);
            }
            let why = differences.join("\n");
            near_misses += &format!("\nThe entry on line {} does not fit: {why}", entry.line);
        }
        let (section, key, answer) = match question.to {
            Party::Program => ("programs", "command", "rc: 0\n      stdout: \"\""),
            Party::Server => ("http", "request", "status: 200\n      body: \"\""),
        };
        let asked = line(&question.words);
        let quoted = Value::from(&*asked);
        Err(if near_misses.is_empty() {
            format!(
                "the {key} `{asked}` is not in the script. Add it to the case:\n  {section}:\n    - {key}: {quoted}\n      {answer}"
            )
        } else {
            format!("the {key} `{asked}` has no answer.{near_misses}")
        })
    }

    fn play(&self, question: Question, heard: &mut Heard) -> Result<Option<Answer>, String> {
        heard.questions += 1;
        if heard.questions > MAX_QUESTIONS {
            let last = line(&question.words);
            return Err(format!(
                "the module made more than {MAX_QUESTIONS} commands and requests; the last was `{last}`"
            ));
        }
        let entry = self.entry_for(&question)?;
        entry.files.put(&self.stage)?;
        for (index, waiting) in self.script.0.iter().enumerate() {
            if (waiting.after.as_ref()).is_some_and(|(_, after)| after.fits(&question.words)) {
                self.cued.lock().insert(index);
            }
        }
        if !question.is_probe && entry.answer.is_some() {
            heard.actions.push(question.words);
        }
        Ok(entry.answer.clone())
    }
}

impl StandIn for Player {
    fn is_installed(&self, program: &str) -> bool {
        let names = |entry: &Entry| entry.to == Party::Program && entry.pattern.names(program);
        if !self.script.0.iter().any(names) {
            self.heard
                .lock()
                .unknown_programs
                .insert(program.to_owned());
        }
        let mut entries = self.script.0.iter().enumerate();
        let last = entries.rfind(|(index, entry)| names(entry) && self.is_due(*index));
        last.is_some_and(|(_, entry)| entry.answer.is_some())
    }

    fn answer(&self, question: Question) -> Result<Answer, NoAnswer> {
        let mut heard = self.heard.lock();
        let played = self.play(question, &mut heard).map_err(|problem| {
            heard.problem = Some(problem);
            NoAnswer::Unscripted
        });
        played?.ok_or(NoAnswer::Missing)
    }
}
