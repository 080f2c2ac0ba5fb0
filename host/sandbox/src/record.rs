//! What the host saw a call do: its effects and diffs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// Beyond these, effects and diffs are counted and not kept.
const MAX_EFFECT_BYTES: usize = 4 << 20;
const MAX_DIFF_BYTES: usize = 16 << 20;

/// A change to a file that was made or, in check mode, would be.
#[derive(Clone, Copy)]
pub enum Change {
    Write,
    CreateDirectory,
    Attributes,
    Link,
    Rename,
    Remove,
    /// To the controller.
    Send,
}

#[derive(Default)]
pub struct Record {
    pub changed: bool,
    pub denied: bool,
    /// The streams on which a program's output passed the limit.
    pub cut_streams: Vec<wexec_wire::Stream>,
    pub warnings: Vec<String>,
    effects: Bounded<MAX_EFFECT_BYTES>,
    diffs: Bounded<MAX_DIFF_BYTES>,
    /// What check mode has pretended, so that later changes can build on it.
    created: HashSet<PathBuf>,
    removed: HashSet<PathBuf>,
}

#[derive(Default)]
struct Bounded<const BYTES: usize> {
    kept: Vec<Value>,
    bytes: usize,
    omitted: usize,
}

impl<const BYTES: usize> Bounded<BYTES> {
    fn push(&mut self, value: Value) {
        self.bytes = self.bytes.saturating_add(value.to_string().len());
        if self.bytes <= BYTES {
            self.kept.push(value)
        } else {
            self.omitted += 1
        }
    }

    fn take(&mut self, marker: impl Fn(usize) -> Value) -> Vec<Value> {
        let mut all = std::mem::take(&mut self.kept);
        all.extend((self.omitted > 0).then(|| marker(self.omitted)));
        all
    }
}

impl Record {
    pub fn change(&mut self, change: Change, path: &Path, other: Option<&Path>) {
        let (effect, other_key) = match change {
            Change::Write => ("write", "backup"),
            Change::CreateDirectory => ("mkdir", ""),
            Change::Attributes => ("attributes", ""),
            Change::Link => ("link", "target"),
            Change::Rename => ("rename", "from"),
            Change::Remove => ("remove", ""),
            Change::Send => ("send", "argument"),
        };
        let mut effect = json!({"effect": effect, "path": path.to_string_lossy()});
        if let Some(other) = other {
            effect[other_key] = other.to_string_lossy().into();
        }
        self.changed = true;
        self.effects.push(effect);
    }

    /// `kind` is the grant that allowed the program, or `validate`.
    pub fn program(&mut self, kind: &str, argv: &[String]) {
        let argv: Vec<_> = argv.iter().map(|word| without_credentials(word)).collect();
        self.effects.push(json!({"effect": kind, "argv": argv}));
    }

    /// `url` has no credentials.
    pub fn request(&mut self, method: &str, url: &str) {
        self.effects
            .push(json!({"effect": "request", "method": method, "url": url}));
    }

    pub fn diff(&mut self, diff: Value) {
        self.diffs.push(diff);
    }

    pub fn take_effects(&mut self) -> Vec<Value> {
        self.effects
            .take(|count| json!({"effect": "omitted", "count": count}))
    }

    pub fn take_diffs(&mut self) -> Vec<Value> {
        self.diffs
            .take(|count| json!({"prepared": format!("{count} more diffs are not shown\n")}))
    }

    pub fn pretend_created(&mut self, path: PathBuf) {
        self.created.insert(path);
    }

    pub fn pretend_removed(&mut self, path: PathBuf) {
        self.created.remove(&path);
        self.removed.insert(path);
    }

    pub fn is_pretended(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.created.contains(path))
    }

    pub fn is_pretended_gone(&self, path: &Path) -> bool {
        !self.removed.is_empty() && path.ancestors().any(|path| self.removed.contains(path))
    }
}

/// Masks the `user:password@` of every URL in the text.
pub fn without_credentials(text: &str) -> String {
    wexec_manifest::without_logins(text).into_owned()
}
