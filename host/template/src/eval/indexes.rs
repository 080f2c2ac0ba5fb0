//! `in` on a long list that is searched again and again, as a group is for each of its hosts.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use wexec_vars::{Key, Value};

const MIN_ITEMS: usize = 100;
/// The number of searches that cost about as much as building an index.
const SEARCHES_BEFORE_INDEX: usize = 20;
const MAX_LISTS: usize = 32;

/// The lists that were met last, newest first.
#[derive(Default)]
pub struct Indexes(Mutex<VecDeque<Searched>>);

struct Searched {
    /// The list. While this is held, a list that is changed in place gets another address.
    list: Weak<Vec<Value>>,
    searches: usize,
    index: Option<HashSet<Key>>,
}

impl Indexes {
    /// Returns whether the item is in the list, or `None` if the caller has to search. A list with
    /// an index has nothing to render.
    pub fn contains(&self, container: &Value, item: &Value) -> Option<bool> {
        let (list, item) = match container {
            Value::List(list) if list.len() >= MIN_ITEMS => (list, key(item)?),
            _ => return None,
        };
        let mut known = self.0.lock();
        let is_it = |searched: &&mut Searched| searched.list.as_ptr() == Arc::as_ptr(list);
        let Some(searched) = known.iter_mut().find(is_it) else {
            known.retain(|searched| searched.list.strong_count() > 0);
            known.truncate(MAX_LISTS - 1);
            known.push_front(Searched {
                list: Arc::downgrade(list),
                searches: 1,
                index: None,
            });
            return None;
        };
        searched.searches += 1;
        if searched.searches == SEARCHES_BEFORE_INDEX {
            searched.index = list.iter().map(key).collect();
        }
        Some(searched.index.as_ref()?.contains(&item))
    }
}

/// Returns the key of a text or a whole number. Other types are left out, as `1.0` and `true` equal
/// `1`.
fn key(value: &Value) -> Option<Key> {
    match value {
        Value::Text(text) if text.is_template() => None,
        Value::Text(_) | Value::Int(_) => Key::of(value),
        _ => None,
    }
}
