//! JSON, which YAML 1.1 would misread: `1e3` is a number, and `\ud83d\ude00` a character.

use serde_json::Value as Json;

use super::{Kind, Node, Place, Seal};
use crate::{Origin, Value};

/// `None` unless the text is a JSON object or array. Every node gets the same place.
pub(super) fn read(text: &str, place: &Place, origin: Origin, seal: Option<Seal>) -> Option<Node> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    Some(node(&serde_json::from_str(text).ok()?, place, origin, seal))
}

fn node(json: &Json, place: &Place, origin: Origin, seal: Option<Seal>) -> Node {
    let child = |json: &Json| node(json, place, origin, seal);
    let kind = match (seal.and_then(|seal| marked(json, place, seal)), json) {
        (Some(value), _) => Kind::Scalar(value),
        (_, Json::Array(items)) => Kind::List(items.iter().map(child).collect()),
        (_, Json::Object(map)) => {
            let entry = |(key, item): (&String, _)| (child(&key.as_str().into()), child(item));
            Kind::Map(map.iter().map(entry).collect())
        }
        _ => Kind::Scalar(Value::from_json(json, origin)),
    };
    let place = place.clone();
    Node { place, kind }
}

/// JSON's spellings of `!vault` and `!unsafe`.
fn marked(json: &Json, place: &Place, seal: Seal) -> Option<Value> {
    let map = json.as_object().filter(|map| map.len() == 1)?;
    let (key, text) = map.iter().next()?;
    match key.as_str() {
        "__ansible_vault" => Some(seal(text.as_str()?, Origin::User, place)),
        "__ansible_unsafe" => Some(text.as_str()?.into()),
        _ => None,
    }
}
