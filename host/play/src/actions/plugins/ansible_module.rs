//! `ansible_module`, which launches a Python module.

use serde_json::Value as Json;

use super::*;
use crate::actions::context::has_only_wide_numbers;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec::module("ansible_module")
    }

    /// Encodes wide numbers in an exact form, which the launcher turns into numbers again.
    fn encode(&self, name: &str, value: &Value, _: &Map) -> Result<Option<Json>> {
        let is_exact = name == "arguments" && has_only_wide_numbers(value);
        Ok(is_exact.then(|| value.to_exact_json()))
    }
}
