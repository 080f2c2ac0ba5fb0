//! What the host saw a call do: its effects and diffs.

use serde::Serialize;
use serde_json::{Value, json};
use wexec_wire::Stream;

use super::Effect;

/// Beyond these sizes, effects and diffs are counted and not kept.
const MAX_EFFECT_BYTES: usize = 4 << 20;
const MAX_DIFF_BYTES: usize = 16 << 20;

/// The host's part of a result.
#[derive(Default)]
pub struct Record {
    pub changed: bool,
    /// Whether the module asked for something that it was not granted.
    pub denied: bool,
    /// The streams on which a program's output passed the limit.
    pub cut_streams: Vec<Stream>,
    pub warnings: Vec<String>,
    effects: Vec<Effect>,
    effect_budget: Budget,
    diffs: Vec<String>,
    diff_budget: Budget,
}

/// The size of a list as JSON, and the number of entries that did not fit.
#[derive(Default)]
struct Budget {
    bytes: usize,
    omitted: usize,
}

impl Budget {
    fn admits(&mut self, json: &str, max: usize) -> bool {
        self.bytes = self.bytes.saturating_add(json.len());
        self.omitted += usize::from(self.bytes > max);
        self.bytes <= max
    }
}

impl Record {
    /// Adds an effect. One on a file also makes the call `changed`.
    pub fn effect(&mut self, effect: Effect) {
        self.changed |= effect.paths()[0].is_some();
        if (self.effect_budget).admits(&to_json(&effect), MAX_EFFECT_BYTES) {
            self.effects.push(effect);
        }
    }

    pub fn diff(&mut self, diff: Value) {
        let json = diff.to_string();
        if self.diff_budget.admits(&json, MAX_DIFF_BYTES) {
            self.diffs.push(json);
        }
    }

    /// Whether an effect may have changed a path that passes the test.
    pub fn may_have_changed(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let mut paths = self.effects.iter().flat_map(Effect::paths).flatten();
        self.effect_budget.omitted > 0 || paths.any(test)
    }

    /// Returns the entries of the result's `effects`, each as JSON.
    pub fn effects(&self) -> Vec<String> {
        let mut all: Vec<_> = self.effects.iter().map(to_json).collect();
        if let count @ 1.. = self.effect_budget.omitted {
            all.push(json!({"effect": "omitted", "count": count}).to_string());
        }
        all
    }

    /// Takes the entries of the result's `diff`, each as JSON.
    pub fn take_diffs(&mut self) -> Vec<String> {
        let mut all = std::mem::take(&mut self.diffs);
        if let count @ 1.. = self.diff_budget.omitted {
            all.push(
                json!({"prepared": format!("{count} more diffs are not shown\n")}).to_string(),
            );
        }
        all
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("JSON can be written")
}
