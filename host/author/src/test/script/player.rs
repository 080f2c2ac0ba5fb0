//! Answering a module from a script, and noting what it asked.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use wexec_client::mock::{Answer, FakeRoot, NoAnswer, Party, Question, Responder};

use super::{Entry, Script, line};
use crate::test::{Aborted, files::FileState};

/// The most commands and requests of one call. No module needs as many, and a loop that never ends
/// reaches it in a moment.
const MAX_QUESTIONS: usize = 10_000;

/// The player of a script in one fake root, through any number of calls.
pub struct Player {
    script: Arc<Script>,
    root: Arc<FakeRoot>,
    /// The files that entries wait for, by the entry's index, each as it was at the start.
    watched: HashMap<usize, (PathBuf, Option<FileState>)>,
    /// The entries whose `after` command or request has been made.
    triggered: Mutex<BTreeSet<usize>>,
    log: Mutex<CallLog>,
}

/// The record of what a module asked for in one call.
#[derive(Default)]
pub struct CallLog {
    /// The commands and requests that are not probes.
    pub actions: Vec<Vec<String>>,
    /// The reason why the call was ended, if it was.
    pub aborted: Option<Aborted>,
    /// The programs that were looked for, and that no entry names.
    pub unknown_programs: BTreeSet<String>,
    questions: usize,
}

impl Player {
    pub fn new(script: Arc<Script>, root: Arc<FakeRoot>) -> Player {
        let watch = |(index, entry): (usize, &Entry)| {
            let (node, after) = entry.after.as_ref()?;
            let path = script.file(node, after)?;
            let start = FileState::at(&root, &path).ok();
            Some((index, (path, start)))
        };
        Player {
            watched: script.0.iter().enumerate().filter_map(watch).collect(),
            script,
            root,
            triggered: Mutex::default(),
            log: Mutex::default(),
        }
    }

    pub fn take_log(&self) -> CallLog {
        std::mem::take(&mut self.log.lock())
    }

    fn is_due(&self, index: usize) -> bool {
        match self.watched.get(&index) {
            Some((path, start)) => FileState::at(&self.root, path).ok() != *start,
            None => self.script.0[index].after.is_none() || self.triggered.lock().contains(&index),
        }
    }

    fn entry_for(&self, question: &Question) -> Result<&Entry, Aborted> {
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
        Err(Aborted::Unscripted(if near_misses.is_empty() {
            format!(
                "the {key} `{asked}` is not in the script. Add it to the case:\n  {section}:\n    - {key}: {quoted}\n      {answer}"
            )
        } else {
            format!("the {key} `{asked}` has no answer.{near_misses}")
        }))
    }

    fn play(&self, question: Question, log: &mut CallLog) -> Result<Option<Answer>, Aborted> {
        log.questions += 1;
        if log.questions > MAX_QUESTIONS {
            let last = line(&question.words);
            return Err(Aborted::Unscripted(format!(
                "the module made more than {MAX_QUESTIONS} commands and requests; the last was `{last}`"
            )));
        }
        let entry = self.entry_for(&question)?;
        entry.files.put(&self.root)?;
        for (index, waiting) in self.script.0.iter().enumerate() {
            if (waiting.after.as_ref()).is_some_and(|(_, after)| after.fits(&question.words)) {
                self.triggered.lock().insert(index);
            }
        }
        if !question.is_probe && entry.answer.is_some() {
            log.actions.push(question.words);
        }
        Ok(entry.answer.clone())
    }
}

impl Responder for Player {
    fn is_installed(&self, program: &str) -> bool {
        let names = |entry: &Entry| entry.to == Party::Program && entry.pattern.names(program);
        if !self.script.0.iter().any(names) {
            self.log.lock().unknown_programs.insert(program.into());
        }
        let mut entries = self.script.0.iter().enumerate();
        let last = entries.rfind(|(index, entry)| names(entry) && self.is_due(*index));
        last.is_some_and(|(_, entry)| entry.answer.is_some())
    }

    fn answer(&self, question: Question) -> Result<Answer, NoAnswer> {
        let mut log = self.log.lock();
        let played = self.play(question, &mut log).map_err(|problem| {
            log.aborted = Some(problem);
            NoAnswer::Unscripted
        });
        played?.ok_or(NoAnswer::Missing)
    }
}
