//! Hiding the values of secret arguments.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Map;

/// What stands in place of a secret.
pub const MASK: &str = "********";

/// Texts that must not be shown.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Adds a text, the way it looks when quoted, and each of its lines, since output and diffs
    /// are shown line by line.
    pub fn add(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= 4);
        for form in [secret, &quoted[1..quoted.len() - 1]]
            .into_iter()
            .chain(lines)
        {
            if let Err(index) = self.0.binary_search_by(|known| known.as_str().cmp(form))
                && !form.trim().is_empty()
            {
                self.0.insert(index, form.to_owned());
            }
        }
    }

    /// Adds every text and number in a value.
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(map) => map.values().for_each(|item| self.add_value(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn extend(&mut self, other: &Secrets) {
        self.0.extend_from_slice(&other.0);
        self.0.sort();
        self.0.dedup();
    }

    /// Secrets that touch or overlap become one mask, so that no part of either shows.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans: Vec<_> = self
            .iter()
            .filter(|secret| !secret.is_empty())
            .flat_map(|secret| text.match_indices(secret))
            .map(|(start, found)| (start, start + found.len()))
            .collect();
        if spans.is_empty() {
            return text.into();
        }
        spans.sort_unstable();
        let mut out = String::new();
        let mut shown = 0;
        for (start, end) in spans {
            if start > shown || out.is_empty() {
                out.extend([&text[shown..start], MASK]);
            }
            shown = shown.max(end);
        }
        (out + &text[shown..]).into()
    }

    pub fn mask_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).into(),
            Value::Number(number) if self.0.contains(&number.to_string()) => MASK.into(),
            Value::Array(items) => items.iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(map) => self.mask_map(map).into(),
            other => other.clone(),
        }
    }

    /// A key is masked only if it is a whole secret, so that a short one cannot garble `changed`.
    pub fn mask_map(&self, map: &Map) -> Map {
        let key = |key: &String| if self.0.contains(key) { MASK } else { key }.to_owned();
        map.iter()
            .map(|(name, value)| (key(name), self.mask_value(value)))
            .collect()
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", self.0.len())
    }
}
