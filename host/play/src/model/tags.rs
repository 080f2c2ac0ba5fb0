//! Which tasks `--tags` and `--skip-tags` leave.

use std::sync::Arc;

use super::settings::Settings;

impl Settings {
    pub(crate) fn selects(&self, tags: &[Arc<str>]) -> bool {
        let has = |tag: &str| {
            if tags.is_empty() {
                tag == "untagged"
            } else {
                tags.iter().any(|own| **own == *tag)
            }
        };
        let names = |list: &[String], word: &str| list.iter().any(|tag| tag == word);
        let is_wanted = has("always")
            || self.tags.iter().any(|tag| has(tag))
            || !has("never")
                && (self.tags.is_empty()
                    || names(&self.tags, "all")
                    || names(&self.tags, "tagged") && !tags.is_empty());
        let is_skipped = if names(&self.skip_tags, "all") {
            !has("always") || names(&self.skip_tags, "always")
        } else {
            self.skip_tags.iter().any(|tag| has(tag))
                || names(&self.skip_tags, "tagged") && !tags.is_empty()
        };
        is_wanted && !is_skipped
    }
}
