//! Finding where a result holds secrets.

use serde_json::Value;

/// The most bytes of pointers. Beyond it, the whole result counts as secret.
const MAX_POINTER_BYTES: usize = 1 << 20;

/// Returns JSON pointers into `shown`, to each value whose text or key differs in `other`. One of
/// the two is the other with its secrets masked.
pub fn pointers(shown: &Value, other: &Value) -> Vec<String> {
    let mut search = Search::default();
    search.compare(shown, other);
    if search.bytes > MAX_POINTER_BYTES {
        vec![String::new()]
    } else {
        search.found
    }
}

#[derive(Default)]
struct Search {
    here: String,
    found: Vec<String>,
    bytes: usize,
}

impl Search {
    fn compare(&mut self, shown: &Value, other: &Value) {
        let parent = self.here.len();
        match (shown, other) {
            (Value::Array(items), Value::Array(others)) => {
                for (index, (item, other)) in items.iter().zip(others).enumerate() {
                    self.here += &format!("/{index}");
                    self.compare(item, other);
                    self.here.truncate(parent);
                }
            }
            // Keys that are alike once masked become one.
            (Value::Object(map), Value::Object(others)) if map.len() == others.len() => {
                for ((key, item), (other_key, other)) in map.iter().zip(others) {
                    self.here.push('/');
                    self.here += &key.replace('~', "~0").replace('/', "~1");
                    if key == other_key {
                        self.compare(item, other)
                    } else {
                        self.note()
                    }
                    self.here.truncate(parent);
                }
            }
            _ if shown != other => self.note(),
            _ => {}
        }
    }

    fn note(&mut self) {
        self.bytes = self.bytes.saturating_add(self.here.len());
        if self.bytes <= MAX_POINTER_BYTES {
            self.found.push(self.here.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use wexec_client::Secrets;

    fn masked_pointers(plain: &Value) -> Vec<String> {
        let mut secrets = Secrets::default();
        secrets.add("hunter2");
        secrets.add("hunter3");
        pointers(&secrets.mask_value(plain), plain)
    }

    #[test]
    fn values_and_keys_are_found_at_any_depth() {
        let plain = json!({
            "a/b~": [1, "is hunter2"], "c": {"hunter2": 1, "d": 2}, "e": {"hunter2": 1, "hunter3": 2},
        });
        assert_eq!(masked_pointers(&plain), ["/a~1b~0/1", "/c/********", "/e"]);
    }

    #[test]
    fn too_many_pointers_become_one() {
        let plain = json!({"k".repeat(100_000): vec!["hunter2"; 20]});
        assert_eq!(masked_pointers(&plain), [""]);
    }
}
