//! Work that is done once a run.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// A map whose values are made on first use, while others who want the same one wait.
pub struct Cache<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn peek(&self, key: &K) -> Option<V> {
        self.0.lock().get(key)?.get().cloned()
    }

    pub async fn get(&self, key: K, make: impl Future<Output = V>) -> V {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_init(|| make).await.clone()
    }
}
