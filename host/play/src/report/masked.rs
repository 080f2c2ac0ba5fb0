//! How a task ended on one host, as it may be shown.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use wexec_client::Secrets;
use wexec_client::manifest::mask_logins;
use wexec_vars::Value;

use crate::model::{STREAMS, Status, lines};
use crate::python::UNSANDBOXED;

/// A task's result on one host, as it may be shown.
#[derive(Clone)]
pub struct MaskedResult {
    /// How the task ended.
    pub status: Status,
    /// The inventory name of the host that did the work, if it is another.
    pub delegate: Option<Arc<str>>,
    /// Whether `ignore_errors` or `ignore_unreachable` lets the host go on.
    pub is_ignored: bool,
    /// Whether showing the result is the task's purpose, as with `debug`.
    pub is_for_display: bool,
    /// Whether it sums up a loop, each of whose items has had an event of its own.
    pub has_items: bool,
    /// Whether it is an include that succeeded, which has also had an
    /// [`Event::Included`](crate::Event).
    pub has_included: bool,
    /// Whether its message says where in the playbook the failure is.
    pub names_place: bool,
    /// The time since the task began on this host. An item has none.
    pub duration: Option<Duration>,
    pub(crate) result: Value,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) no_log: bool,
}

impl MaskedResult {
    /// Returns Ansible's result keys, with secrets masked. Under `no_log` only the status is left.
    pub fn result(&self) -> wexec_client::Map {
        let mut result = self.without_secrets();
        let values = result.iter_mut().filter(|(key, _)| self.hides_logins(key));
        values.for_each(|(_, value)| mask_logins(value));
        result
    }

    /// Returns whether the logins in the URLs of this key are masked. A failure is shown whole.
    fn hides_logins(&self, key: &str) -> bool {
        matches!(self.status, Status::Failed | Status::Unreachable)
            || key == "msg" && !self.is_for_display
    }

    fn without_secrets(&self) -> wexec_client::Map {
        let mut result = match self.result.to_json() {
            Json::Object(result) => result,
            _ => Default::default(),
        };
        if self.no_log {
            result.retain(|key, value| {
                matches!(
                    &**key,
                    "changed" | "failed" | "skipped" | "unreachable" | UNSANDBOXED
                ) && value.is_boolean()
            });
            result.insert("censored".into(), "the result is hidden by no_log".into());
        }
        if self.secrets.is_empty() {
            return result;
        }
        // A secret that spans lines is found only in the whole text.
        let mut masked = self.secrets.mask_map(&result);
        for (stream, key) in STREAMS {
            if let (Some(Json::String(text)), Some(Json::Array(_))) =
                (masked.get(stream), masked.get(key))
            {
                let lines = lines(text).map_or(Json::Null, |lines| lines.to_json());
                masked.insert(key.into(), lines);
            }
        }
        masked
    }

    /// Returns whether it comes from Python that ran outside the sandbox.
    pub fn is_unsandboxed(&self) -> bool {
        self.result.get(UNSANDBOXED).is_some()
    }

    /// Returns one key of [`MaskedResult::result`], without working out the rest.
    pub fn get(&self, key: &str) -> Option<Json> {
        if self.no_log {
            return None;
        }
        let value = self.result.get(key)?;
        let mut value = self.secrets.mask_value(&value.to_json());
        if self.hides_logins(key) {
            mask_logins(&mut value);
        }
        Some(value)
    }
}
