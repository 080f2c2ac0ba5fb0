//! Values to and from JSON.

use serde_json::{Number, Value as Json};

use crate::{Map, Origin, Text, Value};

impl Value {
    /// Every text in the value gets the given origin.
    pub fn from_json(json: &Json, origin: Origin) -> Self {
        let convert = |json| Self::from_json(json, origin);
        match json {
            Json::Null => Self::Null,
            Json::Bool(switch) => Self::Bool(*switch),
            Json::Number(number) => (number.as_i128().map(Self::Int))
                .or(number.as_f64().map(Self::Float))
                .unwrap_or_default(),
            Json::String(chars) => Self::Text(Text::new(chars, origin)),
            Json::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
            Json::Object(map) => (map.iter())
                .map(|(key, item)| (key.as_str().into(), convert(item)))
                .collect::<Map>()
                .into(),
        }
    }

    /// A number that JSON cannot hold becomes its text.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(switch) => Json::Bool(*switch),
            Self::Int(int) => {
                Number::from_i128(*int).map_or_else(|| int.to_string().into(), Json::Number)
            }
            Self::Float(float) => {
                Number::from_f64(*float).map_or_else(|| self.to_string().into(), Json::Number)
            }
            Self::Text(text) => Json::from(&**text),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(_) | Self::Object(_) => (self.as_map().unwrap_or_default().iter())
                .map(|(key, item)| (key.to_string(), item.to_json()))
                .collect(),
            Self::Deferred(text) => text.unresolved(),
            Self::Omit | Self::Undefined(_) => self.to_string().into(),
        }
    }
}
