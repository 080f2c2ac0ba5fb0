//! What happens when a variable is set again: the setting `hash_behaviour`.

use std::sync::Arc;

use crate::{Key, Map, Value};

/// Whether a mapping replaces one of the same name, or is merged into it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum HashBehaviour {
    /// The stronger value is taken whole.
    #[default]
    Replace,
    /// Two mappings are merged at every depth. A template is no mapping, whatever it gives.
    Merge,
}

impl HashBehaviour {
    /// Sets variables over those that are there.
    pub fn combine(self, all: &mut Map, stronger: impl IntoIterator<Item = (Key, Value)>) {
        if self == HashBehaviour::Replace {
            return all.extend(stronger);
        }
        for (name, value) in stronger {
            let known = all.entry(name).or_default();
            *known = self.over(std::mem::take(known), value);
        }
    }

    /// Returns the variables of several sources, of which the last is the strongest.
    pub fn combined<'a>(self, weakest_first: impl IntoIterator<Item = &'a Map>) -> Map {
        let mut all = Map::new();
        (weakest_first.into_iter()).for_each(|source| self.combine(&mut all, source.clone()));
        all
    }

    /// Returns what a variable is when `stronger` is set over `weaker`.
    pub fn over(self, weaker: Value, stronger: Value) -> Value {
        match (self, weaker, stronger) {
            (HashBehaviour::Merge, Value::Map(mut all), Value::Map(more)) => {
                self.combine(Arc::make_mut(&mut all), Arc::unwrap_or_clone(more));
                Value::Map(all)
            }
            (.., stronger) => stronger,
        }
    }
}
