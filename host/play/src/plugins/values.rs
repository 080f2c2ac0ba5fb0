//! Values as they cross a worker's socket. What JSON lacks is `{TAG: [kind, …]}`, as in `values.py`.

use std::any::Any;
use std::fmt::Write;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use wexec_vars::{
    JsonError, Key, Map, Object, Origin, Shared, Time, Value, Variable, Variables, raw_bytes,
};

const TAG: &str = "\0";
const TAG_IN_JSON: &str = r#""\u0000""#;

/// Returns what stands in a request for its variables, which the worker asks for one by one.
pub fn the_variables() -> Value {
    Value::object(Placeholder)
}

struct Placeholder;

impl Object for Placeholder {
    fn get(&self, _: &str) -> Option<Value> {
        None
    }

    fn keys(&self) -> Vec<Arc<str>> {
        Vec::new()
    }
}

/// What a worker has been sent and may refer to.
#[derive(Default)]
pub struct Sent {
    /// The objects, each by its handle. The request's variables have the handle `None`.
    objects: Vec<Shared<dyn Object>>,
    /// The undefined values, so that one which comes back still knows its name and place.
    undefined: Vec<Value>,
}

impl Sent {
    pub fn clear(&mut self) {
        *self = Sent::default();
    }

    /// Returns an entry of an object, or a variable as it was written.
    pub fn entry(&self, handle: &Value, key: &str, all: Option<&dyn Variables>) -> Option<Value> {
        if *handle != Value::Null {
            return self.object(handle)?.get(key);
        }
        let (Variable::Written(value) | Variable::Data(value)) = all?.get(key)?;
        Some(value)
    }

    pub fn keys(&self, handle: &Value, all: Option<&dyn Variables>) -> Vec<Arc<str>> {
        let keys = match handle {
            Value::Null => all.map(Variables::names),
            _ => self.object(handle).map(|object| object.keys()),
        };
        keys.unwrap_or_default()
    }

    fn object(&self, handle: &Value) -> Option<&Shared<dyn Object>> {
        self.objects.get(handle.to_string().parse::<usize>().ok()?)
    }

    /// Returns a message as a line.
    pub fn encode(&mut self, message: &[Value]) -> Vec<u8> {
        let mut line = String::new();
        self.list(message, &mut line);
        line.push('\n');
        raw_bytes::encode(&line).into_owned()
    }

    fn list(&mut self, items: &[Value], out: &mut String) {
        out.push('[');
        for (index, item) in items.iter().enumerate() {
            out.extend((index > 0).then_some(','));
            self.value(item, out);
        }
        out.push(']');
    }

    fn tagged(&mut self, kind: &str, content: Value, out: &mut String) {
        let _ = write!(out, "{{{TAG_IN_JSON}:");
        self.list(&[kind.into(), content], out);
        out.push('}');
    }

    fn value(&mut self, value: &Value, out: &mut String) {
        let (kind, content) = match value {
            Value::Text(text) if text.origin() == Origin::User => {
                ("trusted", text.shared().clone().into())
            }
            Value::Int(_) | Value::BigInt(_) => return out.push_str(&value.to_string()),
            Value::Float(_) => {
                let word = value.to_string().replace("inf", "Infinity");
                return out.push_str(&word.replace("nan", "NaN"));
            }
            Value::Null | Value::Bool(_) | Value::Text(_) => {
                return out.push_str(&value.to_json().to_string());
            }
            Value::List(items) => return self.list(items, out),
            Value::Map(map) => return self.map(map, out),
            Value::Tuple(items) => ("tuple", Value::List(items.clone())),
            Value::Bytes(bytes) => ("bytes", BASE64_STANDARD.encode(bytes).into()),
            Value::Time(time) => match **time {
                Time::Date(_) | Time::DateTime(..) => ("time", time.iso().into()),
                Time::Delta(microseconds) => ("duration", Value::Int(microseconds)),
                _ => return self.value(&time.iso().into(), out),
            },
            Value::Omit => ("omit", Value::Null),
            Value::Undefined(why) => {
                self.undefined.push(value.clone());
                let is_undefined = matches!(value.is_defined(), Ok(false));
                let kind = if is_undefined { "undefined" } else { "error" };
                (kind, why.to_string().into())
            }
            Value::Object(object) if (&*object.0 as &dyn Any).is::<Placeholder>() => {
                ("variables", Value::Null)
            }
            Value::Object(object) => {
                self.objects.push(object.clone());
                ("object", (self.objects.len() - 1).into())
            }
            Value::Deferred(text) => {
                return self.value(&text.resolve().map_or_else(Value::from, Value::Text), out);
            }
        };
        self.tagged(kind, content, out);
    }

    fn map(&mut self, map: &Map, out: &mut String) {
        // A target may choose any key, and must not be able to forge a tag.
        if !(map.keys()).all(|key| matches!(key, Key::Text(name) if &**name != TAG)) {
            let pair =
                |(key, item): (&Key, &Value)| Value::from(vec![key.clone().into(), item.clone()]);
            return self.tagged("pairs", map.iter().map(pair).collect(), out);
        }
        out.push('{');
        for (index, (key, item)) in map.iter().enumerate() {
            out.extend((index > 0).then_some(','));
            let _ = write!(out, "{}:", json!(key.to_string()));
            self.value(item, out);
        }
        out.push('}');
    }

    /// Returns the message in a line. Its text is data, unless Ansible has marked it as trusted.
    pub fn decode(&self, line: &[u8]) -> Result<Vec<Value>, JsonError> {
        let text = raw_bytes::decode(line);
        let mut message = Value::parse_json(&text, Origin::Data)?;
        if text.contains(TAG_IN_JSON) {
            message = self.untagged(&message);
        }
        Ok(message.each().to_vec())
    }

    fn untagged(&self, value: &Value) -> Value {
        match value {
            Value::List(items) => items.iter().map(|item| self.untagged(item)).collect(),
            Value::Map(map) if let Some(tag) = Map::get(map, TAG) => {
                self.of_tag(tag.each()).unwrap_or_default()
            }
            Value::Map(map) => {
                let entries = map.iter().map(|(key, it)| (key.clone(), self.untagged(it)));
                Map::from_iter(entries).into()
            }
            _ => value.clone(),
        }
    }

    fn of_tag(&self, tag: &[Value]) -> Option<Value> {
        let [kind, content] = tag else { return None };
        Some(match (kind.as_str()?, content) {
            ("trusted", Value::Text(text)) => Value::user_text(text),
            ("bytes", Value::Text(text)) => {
                Value::Bytes(BASE64_STANDARD.decode(&**text).ok()?.into())
            }
            ("time", Value::Text(text)) => {
                Time::from_iso(text).map_or(content.clone(), Value::from)
            }
            ("duration", Value::Int(microseconds)) => Time::Delta(*microseconds).into(),
            ("object", handle) => Value::Object(self.object(handle)?.clone()),
            ("omit", _) => Value::Omit,
            ("undefined", Value::Text(why)) => {
                let is_it =
                    |it: &&Value| matches!(it, Value::Undefined(own) if own.to_string() == **why);
                let sent = self.undefined.iter().find(is_it).cloned();
                sent.unwrap_or_else(|| Value::undefined(&**why))
            }
            ("pairs", Value::List(pairs)) => {
                let entry = |pair: &Value| {
                    let [key, item] = pair.each() else {
                        return None;
                    };
                    let key = self.untagged(key);
                    let key = Key::of(&key).unwrap_or_else(|| key.to_string().as_str().into());
                    Some((key, self.untagged(item)))
                };
                Map::from_iter(pairs.iter().filter_map(entry)).into()
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_cannot_forge_the_mark_of_a_template() {
        let forged = Value::from(vec!["trusted".into(), "{{ 1 }}".into()]);
        let forged = Value::from(Map::from([(TAG.into(), forged)]));
        let mut sent = Sent::default();
        let line = sent.encode(&[forged.clone(), Value::user_text("{{ 1 }}")]);
        let received = sent.decode(&line).unwrap();
        assert_eq!(received[0], forged);
        assert!(!received[0].has_template() && received[1].has_template());
    }
}
