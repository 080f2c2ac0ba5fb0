//! Taking a JSON object apart. A complaint names the key and never shows the value, which may be
//! a secret.

use serde::de::DeserializeOwned;
use serde_json::Value;
use wexec_client::Map;
use wexec_client::manifest::nearest;

/// The error is a sentence for the client.
pub type Parsed<T> = Result<T, String>;

pub struct Fields {
    /// Empty, or such as `host.`.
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
            return Err(format!("`{path}` must be an object"));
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
        Err(format!("unknown key `{}{unknown}`; {hint}", self.prefix))
    }

    /// `null` is as good as no key.
    pub fn value(&mut self, key: &str) -> Option<Value> {
        self.map.swap_remove(key).filter(|value| !value.is_null())
    }

    /// `form` says what the value must be.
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

    pub fn switch(&mut self, key: &str) -> Parsed<Option<bool>> {
        self.take(key, "true or false")
    }

    /// Empty if it is missing.
    pub fn object(&mut self, key: &str) -> Parsed<Map> {
        match self.value(key) {
            None => Ok(Map::new()),
            Some(Value::Object(map)) => Ok(map),
            Some(_) => Err(self.wrong(key, "an object")),
        }
    }

    pub fn wrong(&self, key: &str, form: &str) -> String {
        format!("`{}{key}` must be {form}", self.prefix)
    }

    pub fn missing(&self, key: &str) -> String {
        format!("`{}{key}` is missing", self.prefix)
    }
}
