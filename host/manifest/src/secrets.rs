//! Hiding the values of secret arguments.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Map;

/// The text that is shown in place of a secret.
pub const MASK: &str = "********";

/// The mark that follows a text that was cut. The start of a secret is masked before it.
pub const ELLIPSIS: &str = "...";
/// The start of the line that stands for missing output. The start of a secret is masked before it.
pub const GAP: &str = "\n[wexec: ";

/// Each mark of a cut, with the shortest start of a secret that is masked before it. Ordinary text
/// has ellipses too.
const CUTS: [(&str, usize); 2] = [(ELLIPSIS, 4), (GAP, 1)];
/// The distance before a cut within which a secret may start. A longer secret has lines, each of
/// which is a secret too.
const MAX_CUT_SECRET: usize = 16 << 10;
/// The length from which a secret is unlikely to be part of a key or a number by chance.
const DISTINCTIVE: usize = 6;
/// The keys that give a result its shape, which are never masked.
const RESULT_KEYS: [&str; 19] = [
    "changed",
    "failed",
    "skipped",
    "msg",
    "rc",
    "stdout",
    "stderr",
    "warnings",
    "output_cut",
    "timedout",
    "diff",
    "before",
    "after",
    "before_header",
    "after_header",
    "prepared",
    "effects",
    "effect",
    "argv",
];

/// Shortens a text for a message to quote, and marks the cut so that masking finds it.
pub fn shortened(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => [&text[..end], ELLIPSIS].concat(),
        None => text.to_owned(),
    }
}

/// A sorted set of texts that must not be shown.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Whether there is nothing to mask.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns every form of every secret.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Adds a text, the way it looks when quoted, and each of its lines, since output and diffs
    /// are shown line by line.
    pub fn add(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let debugged = format!("{secret:?}");
        let escaped = [&quoted, &debugged].map(|form| &form[1..form.len() - 1]);
        // Templates print the texts in a list or a mapping with Python's escapes.
        let doubled = secret.replace('\\', "\\\\");
        let single_quoted = doubled.replace('\'', "\\'");
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= 4);
        for form in [secret, secret.trim(), &doubled, &single_quoted]
            .into_iter()
            .chain(escaped)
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

    /// Splits the secrets into those that `is_first` picks and the rest.
    pub fn partition(&self, is_first: impl Fn(&str) -> bool) -> (Secrets, Secrets) {
        let (first, rest) = self.0.iter().cloned().partition(|text| is_first(text));
        (Secrets(first), Secrets(rest))
    }

    /// Adds all secrets of `other`.
    pub fn extend(&mut self, other: &Secrets) {
        self.0.extend_from_slice(&other.0);
        self.0.sort();
        self.0.dedup();
    }

    /// Masks every secret in a text. Secrets that touch or overlap become one mask, so that no part
    /// of either shows.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_empty() {
            return text.into();
        }
        let mut spans: Vec<_> = self
            .candidates(text)
            .filter(|secret| !secret.is_empty())
            .flat_map(|secret| text.match_indices(secret))
            .map(|(start, found)| (start, start + found.len()))
            .collect();
        self.find_cut_secrets(text, &mut spans);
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

    /// Returns a copy of a value in which texts, numbers and keys are masked.
    pub fn mask_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).into(),
            Value::Number(number) if self.shows_in(&number.to_string()) => MASK.into(),
            Value::Array(items) => items.iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(map) => self.mask_map(map).into(),
            other => other.clone(),
        }
    }

    /// Returns a masked copy of a result. The keys that give a result its shape stay.
    pub fn mask_map(&self, map: &Map) -> Map {
        let key = |key: &String| {
            if self.shows_in(key) && !RESULT_KEYS.contains(&key.as_str()) {
                self.mask(key).into_owned()
            } else {
                key.clone()
            }
        };
        map.iter()
            .map(|(name, value)| (key(name), self.mask_value(value)))
            .collect()
    }

    /// Returns the length of the longest start of `bytes` that does not end inside a possible
    /// secret. A stream can be masked up to there.
    pub fn safe_end(&self, bytes: &[u8]) -> usize {
        let starts_secret = |secret: &str| {
            let secret = secret.as_bytes();
            (1..secret.len()).rfind(|length| bytes.ends_with(&secret[..*length]))
        };
        let mut end = bytes.len() - self.iter().filter_map(starts_secret).max().unwrap_or(0);
        // The new end may fall within another secret, which must then be held back too.
        let straddles = |end: usize, secret: &str| {
            let mut starts = (end + 1).saturating_sub(secret.len())..end;
            starts.find(|start| bytes[*start..].starts_with(secret.as_bytes()))
        };
        while let Some(start) = self.iter().find_map(|secret| straddles(end, secret)) {
            end = start;
        }
        end
    }

    /// Adds to `spans` the secrets that were cut short, which end at the mark of a cut.
    fn find_cut_secrets(&self, text: &str, spans: &mut Vec<(usize, usize)>) {
        for (mark, shortest) in CUTS {
            let mut offset = 0;
            for part in text.split_inclusive(mark) {
                // A cut may have split a character.
                let kept = part.strip_suffix(mark).unwrap_or_default();
                let kept = kept.trim_end_matches(char::REPLACEMENT_CHARACTER);
                let last = (kept.len() + 1).saturating_sub(shortest);
                let start = (kept.len().saturating_sub(MAX_CUT_SECRET)..last).find(|start| {
                    kept.get(*start..)
                        .is_some_and(|end| self.is_start_of_secret(end))
                });
                spans.extend(start.map(|start| (offset + start, offset + kept.len())));
                offset += part.len();
            }
        }
    }

    fn is_start_of_secret(&self, text: &str) -> bool {
        let next = self.0.partition_point(|secret| secret.as_str() < text);
        (self.0.get(next)).is_some_and(|secret| secret.starts_with(text))
    }

    /// Returns the secrets that may be in `text`. If the text is short and the secrets are many,
    /// binary searches narrow them down.
    fn candidates(&self, text: &str) -> impl Iterator<Item = &str> {
        const DEEPEST: usize = 16;
        let all = &self.0;
        let is_short = text.len() * 4 < all.len();
        let mut ranges = BTreeSet::from_iter((!is_short).then_some((0, all.len())));
        for start in (0..text.len()).take_while(|_| is_short) {
            let (mut low, mut high) = (0, all.len());
            for (depth, byte) in text.bytes().skip(start).enumerate() {
                if low == high || depth == DEEPEST {
                    ranges.insert((low, high));
                    break;
                }
                let next = |secret: &String| secret.as_bytes().get(depth).copied();
                high = low + all[low..high].partition_point(|it| next(it) <= Some(byte));
                low += all[low..high].partition_point(|it| next(it) < Some(byte));
                if low < high && all[low].len() == depth + 1 {
                    ranges.insert((low, low + 1));
                }
            }
        }
        let found = ranges.into_iter().flat_map(|(low, high)| &all[low..high]);
        found.map(String::as_str)
    }

    /// Whether a key or a number gives a secret away. A short secret must be the whole word, since
    /// it could be a part of it by chance.
    fn shows_in(&self, word: &str) -> bool {
        self.candidates(word)
            .any(|secret| secret == word || secret.len() >= DISTINCTIVE && word.contains(secret))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", self.0.len())
    }
}
