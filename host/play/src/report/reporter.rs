//! The way from the engine to its observer, on which secrets are masked.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use wexec_client::{Report, Secrets};
use wexec_vars::Loader;

use super::event::{Event, Observer};
use crate::model::Task;

const MAX_PLAIN_WORD: usize = 10;

/// The length of `!!`. Passwords this short only lock an account.
const MAX_SIGN: usize = 2;

/// Passes events to the observer, and knows every secret that the run has met.
pub(crate) struct Reporter {
    pub observer: Arc<dyn Observer>,
    loader: Arc<Loader>,
    secrets: Mutex<Arc<Secrets>>,
    /// The loader's secrets when they were last added to `secrets`. It finds more in each vault.
    from_loader: Mutex<Arc<Secrets>>,
    /// The secrets that are masked only in one task, by its place.
    secret_words: Mutex<HashMap<Option<String>, Secrets>>,
    warned: Mutex<HashSet<String>>,
}

impl Reporter {
    pub fn new(observer: Arc<dyn Observer>, loader: Arc<Loader>) -> Reporter {
        Reporter {
            observer,
            loader,
            secrets: Mutex::default(),
            from_loader: Mutex::default(),
            secret_words: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    pub fn emit(&self, mut event: Event) {
        if let Event::PlayStarted { name: text, .. }
        | Event::Included { what: text, .. }
        | Event::Notice(text)
        | Event::Warning(text) = &mut event
        {
            *text = self.mask(text);
        }
        self.observer.observe(event);
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning(message.into()));
    }

    /// Gives a warning that each host would otherwise repeat.
    pub fn warn_once(&self, message: String) {
        if self.warned.lock().insert(message.clone()) {
            self.warn(message);
        }
    }

    pub fn warn_all(&self, messages: Vec<String>) {
        messages.into_iter().for_each(|message| self.warn(message));
    }

    /// Returns the text without any secret that the run has met.
    pub fn mask(&self, text: &str) -> String {
        self.secrets().mask(text).into_owned()
    }

    /// Masks these secrets everywhere from now on.
    pub fn keep_secret(&self, more: &Secrets) {
        if !more.is_empty() {
            Arc::make_mut(&mut self.secrets.lock()).extend(more);
        }
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        let decrypted = self.loader.secrets();
        if !Arc::ptr_eq(&decrypted, &self.from_loader.lock()) {
            self.keep_secret(&decrypted);
            *self.from_loader.lock() = decrypted;
        }
        self.secrets.lock().clone()
    }

    /// Masks the secrets of a task's arguments from now on. One like `admin` is masked only in that
    /// task, since stars in every later name and path would garble them and give it away.
    pub fn keep_secrets_of(&self, task: &Task, secrets: &Secrets) {
        let (words, rest) = secrets.partition(|text| is_word(text) || text.len() <= MAX_SIGN);
        self.keep_secret(&rest);
        if !words.is_empty() {
            let mut by_task = self.secret_words.lock();
            by_task.entry(key(task)).or_default().extend(&words);
        }
    }

    /// Masks the secrets of a report. A plain word is masked everywhere if later tasks can show it.
    pub fn keep_secrets_in(&self, task: &Task, report: &Report) {
        self.keep_secrets_of(task, &report.secrets);
        let is_kept = task.keywords.register.is_some()
            || report.status == wexec_client::Status::Failed
            || report.result.contains_key("ansible_facts");
        let (words, _) = report.secrets.partition(is_word);
        if is_kept && !words.is_empty() {
            let result = serde_json::Value::from(report.clone().into_unmasked()).to_string();
            self.keep_secret(&words.partition(|word| result.contains(word)).0);
        }
    }

    /// Returns all that is masked in the task's results.
    pub fn secrets_of(&self, task: &Task) -> Arc<Secrets> {
        let (mut secrets, by_task) = (self.secrets(), self.secret_words.lock());
        if !by_task.is_empty()
            && let Some(words) = by_task.get(&key(task))
        {
            Arc::make_mut(&mut secrets).extend(words);
        }
        secrets
    }
}

fn is_word(text: &str) -> bool {
    let mut letters = text.chars();
    (MAX_SIGN + 1..=MAX_PLAIN_WORD).contains(&text.len())
        && letters.next().is_some_and(char::is_alphabetic)
        && letters.all(char::is_lowercase)
}

/// Returns the key of a task's secret words. It is the task's place, which stays the same when the
/// task hands over to a module, as `package` does.
fn key(task: &Task) -> Option<String> {
    task.place().map(ToString::to_string)
}
