//! Taking a JSON object apart, key by key.

use serde::de::DeserializeOwned;
use serde_json::Value;
use wexec_client::Map;
use wexec_client::manifest::nearest;

use crate::refusal::{Parsed, Refusal, invalid};

pub struct Fields {
    /// The path of the object, such as `host.`. It is empty at the top.
    prefix: String,
    map: Map,
}

impl Fields {
    pub fn top(map: Map) -> Fields {
        let prefix = String::new();
        Fields { prefix, map }
    }

    pub fn at(path: &str, value: Value) -> Parsed<Fields> {
        let Value::Object(map) = value else {
            return Err(Refusal::Wrong(path.into(), "an object".into()));
        };
        let prefix = format!("{path}.");
        Ok(Fields { prefix, map })
    }

    /// Refuses any key that is left and is not among these.
    pub fn allow(&self, keys: &[&'static str]) -> Parsed<()> {
        let Some(unknown) = self.map.keys().find(|key| !keys.contains(&key.as_str())) else {
            return Ok(());
        };
        let unknown = format!("{unknown:.64}");
        let hint = match nearest(&unknown, keys.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use {}", keys.join(", ")),
        };
        Err(invalid!("unknown key `{}{unknown}`; {hint}", self.prefix))
    }

    /// Takes a key's value. `null` counts as no key.
    pub fn value(&mut self, key: &str) -> Option<Value> {
        self.map.swap_remove(key).filter(|value| !value.is_null())
    }

    /// Takes a key's value as a `T`. `form` describes a `T` for the refusal.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str, form: &str) -> Parsed<Option<T>> {
        let taken = self.value(key).map(serde_json::from_value).transpose();
        taken.map_err(|_| self.wrong(key, form))
    }

    pub fn text(&mut self, key: &str) -> Parsed<Option<String>> {
        self.take(key, "a string")
    }

    pub fn required_text(&mut self, key: &str) -> Parsed<String> {
        self.text(key)?.ok_or_else(|| self.missing(key))
    }

    pub fn texts(&mut self, key: &str) -> Parsed<Option<Vec<String>>> {
        self.take(key, "a list of strings")
    }

    pub fn boolean(&mut self, key: &str) -> Parsed<Option<bool>> {
        self.take(key, "true or false")
    }

    /// Takes an object, which is empty if the key is missing.
    pub fn object(&mut self, key: &str) -> Parsed<Map> {
        match self.value(key) {
            None => Ok(Map::new()),
            Some(Value::Object(map)) => Ok(map),
            Some(_) => Err(self.wrong(key, "an object")),
        }
    }

    pub fn wrong(&self, key: &str, form: &str) -> Refusal {
        Refusal::Wrong(format!("{}{key}", self.prefix), form.into())
    }

    pub fn missing(&self, key: &str) -> Refusal {
        Refusal::Missing(format!("{}{key}", self.prefix))
    }
}
