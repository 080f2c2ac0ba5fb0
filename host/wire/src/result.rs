//! Reading a result that an untrusted module or target wrote.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;

/// The most values in a result. A parsed one takes some forty times the two bytes that can spell
/// it, so size is no bound.
const MAX_VALUES: usize = 5_000_000;
/// The most values that a module may return, which leaves room for what the host adds.
const MAX_MODULE_VALUES: usize = 4_000_000;
const MAX_MODULE_DEPTH: usize = 100;

/// Why a result cannot be read. Each message reads on from "the result".
#[derive(Debug, thiserror::Error)]
pub enum ResultError {
    /// It has more than this many values.
    #[error("holds more than {0} values")]
    TooManyValues(usize),
    /// It is JSON of another type.
    #[error("is not a JSON object")]
    NotAnObject,
    /// It is nested too deeply, or uses a reserved key.
    #[error("{0}")]
    Refused(serde_json::Error),
    /// It is not JSON.
    #[error("is not valid JSON: {0}")]
    Syntax(serde_json::Error),
}

/// Parses a result into `T`, which is some kind of map.
pub fn parse_result<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ResultError> {
    limit_values(json, MAX_VALUES)?;
    serde_json::from_str(json).map_err(|error| match error.classify() {
        Category::Data => ResultError::NotAnObject,
        _ => ResultError::Syntax(error),
    })
}

/// Checks, without building it, that the controller will be able to read what a module returned.
/// If it could not, the call's effects would be lost with the rest.
pub fn check_module_result(json: &str) -> Result<(), ResultError> {
    limit_values(json, MAX_MODULE_VALUES)?;
    let walked = Walk { depth: 0 }.deserialize(&mut serde_json::Deserializer::from_str(json));
    walked.map_err(|error| match error.classify() {
        Category::Data => ResultError::Refused(error),
        _ => ResultError::Syntax(error),
    })
}

/// A key, which is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

/// A visitor that decodes every value and keeps none. `IgnoredAny` would skip them undecoded.
#[derive(Clone, Copy)]
struct Walk {
    depth: usize,
}

impl Walk {
    fn deeper<E: de::Error>(self) -> Result<Walk, E> {
        let depth = self.depth + 1;
        if depth > MAX_MODULE_DEPTH {
            return Err(E::custom(format!(
                "is nested more than {MAX_MODULE_DEPTH} deep"
            )));
        }
        Ok(Walk { depth })
    }
}

impl<'de> DeserializeSeed<'de> for Walk {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while let Some(Key(key)) = entries.next_key()? {
            // serde_json takes the value of this key for more JSON to parse.
            if key == "$serde_json::private::RawValue" {
                return Err(de::Error::custom(format!("uses the reserved key {key}")));
            }
            entries.next_value_seed(inner)?;
        }
        Ok(())
    }
}

/// Refuses too many values. Most large results are a few long texts, which a search passes far
/// faster than a count.
fn limit_values(json: &str, max: usize) -> Result<(), ResultError> {
    let marks = || [',', '[', '{'].map(|mark| json.matches(mark).count());
    if json.len() > max && marks().iter().sum::<usize>() > max && count_values(json) > max {
        return Err(ResultError::TooManyValues(max));
    }
    Ok(())
}

fn count_values(json: &str) -> usize {
    let mut bytes = json.bytes();
    let (mut count, mut in_text) = (0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_text = !in_text,
            b'\\' => drop(bytes.next()),
            b',' | b'[' | b'{' if !in_text => count += 1,
            _ => {}
        }
    }
    count
}
