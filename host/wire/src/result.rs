//! Reading a result that a stranger wrote.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// A parsed value takes some forty times the two bytes that can spell it, so size is no bound.
const MAX_VALUES: usize = 5_000_000;
/// A module gets less than a reader accepts, which leaves room for what the host adds.
const MAX_MODULE_VALUES: usize = 4_000_000;
const MAX_MODULE_DEPTH: usize = 100;

/// `T` is some kind of map. The error reads on from "the result".
pub fn parse_result<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    if has_more_values(json, MAX_VALUES) {
        return Err(format!("holds more than {MAX_VALUES} values"));
    }
    serde_json::from_str(json).map_err(|error| {
        if error.is_data() {
            "is not a JSON object".to_owned()
        } else {
            format!("is not valid JSON: {error}")
        }
    })
}

/// Checks, without building it, that the controller will be able to read what a module returned.
/// If it could not, the call's effects would be lost with the rest. The error reads as above.
pub fn check_module_result(json: &str) -> Result<(), String> {
    if has_more_values(json, MAX_MODULE_VALUES) {
        return Err(format!("holds more than {MAX_MODULE_VALUES} values"));
    }
    let walked = Walk { depth: 0 }.deserialize(&mut serde_json::Deserializer::from_str(json));
    walked.map_err(|error| {
        if error.is_data() {
            error.to_string()
        } else {
            format!("is not valid JSON: {error}")
        }
    })
}

/// Borrowed, unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

/// Decodes every value and keeps none. `IgnoredAny` would skip them undecoded.
#[derive(Clone, Copy)]
struct Walk {
    depth: usize,
}

impl Walk {
    fn deeper<E: de::Error>(self) -> Result<Walk, E> {
        let depth = self.depth + 1;
        let too_deep = || E::custom(format!("is nested more than {MAX_MODULE_DEPTH} deep"));
        (depth <= MAX_MODULE_DEPTH)
            .then_some(Walk { depth })
            .ok_or_else(too_deep)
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
        while let Some(key) = entries.next_key::<Key>()? {
            let Key(key) = key;
            // serde_json takes the value of this key for more JSON to parse.
            if key == "$serde_json::private::RawValue" {
                return Err(de::Error::custom(format!("uses the reserved key {key}")));
            }
            entries.next_value_seed(inner)?;
        }
        Ok(())
    }
}

/// Most large results are a few long texts, which a search passes far faster than a count.
fn has_more_values(json: &str, most: usize) -> bool {
    let marks = || [',', '[', '{'].map(|mark| json.matches(mark).count());
    json.len() > most && marks().iter().sum::<usize>() > most && count_values(json) > most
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
