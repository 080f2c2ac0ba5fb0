//! Taking values from YAML, with errors that say where.

use serde_json::Value as Json;
use wexec_manifest::nearest;
use wexec_vars::Value;
use wexec_vars::yaml::{Kind, Node, SyntaxError};

use crate::{Error, Result};

pub fn refuse(node: &Node, problem: impl Into<String>) -> Error {
    let (place, problem) = (node.place.clone(), problem.into());
    Error::CasesFile(SyntaxError { place, problem }.into())
}

/// A mapping whose keys are all known.
pub struct Fields<'a>(&'a Node);

impl<'a> Fields<'a> {
    pub fn of(node: &'a Node, what: &str, known: &[&str]) -> Result<Self> {
        let all = known.join(", ");
        let not_a_mapping = || refuse(node, format!("{what} must be a mapping; it takes {all}"));
        for (key, _) in node.as_map().ok_or_else(not_a_mapping)? {
            let name = key.to_value().to_string();
            if !known.contains(&&*name) {
                let advice = match nearest(&name, known.iter().copied()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("it takes {all}"),
                };
                return Err(refuse(key, format!("{what} has no key `{name}`; {advice}")));
            }
        }
        Ok(Fields(node))
    }

    pub fn get<T>(&self, key: &str, read: impl FnOnce(&Node) -> Result<T>) -> Result<Option<T>> {
        self.0.get(key).map(read).transpose()
    }

    pub fn or_default<T: Default>(
        &self,
        key: &str,
        read: impl FnOnce(&Node) -> Result<T>,
    ) -> Result<T> {
        Ok(self.get(key, read)?.unwrap_or_default())
    }

    pub fn required<T>(&self, key: &str, read: impl FnOnce(&Node) -> Result<T>) -> Result<T> {
        (self.get(key, read)?).ok_or_else(|| refuse(self.0, format!("this needs a `{key}`")))
    }

    /// Refuses the others if `key` is there.
    pub fn excludes(&self, key: &str, others: &[&str]) -> Result<()> {
        let clash = others.iter().find(|other| self.0.get(other).is_some());
        match self.0.get(key).zip(clash) {
            Some((node, other)) => Err(refuse(
                node,
                format!("this `{key}` cannot go with `{other}`"),
            )),
            None => Ok(()),
        }
    }
}

pub fn text(node: &Node) -> Result<String> {
    let text = node.as_str().map(str::to_owned);
    text.ok_or_else(|| refuse(node, "this must be text; put it in quotes"))
}

pub fn boolean(node: &Node) -> Result<bool> {
    match node.as_scalar() {
        Some(Value::Bool(boolean)) => Ok(*boolean),
        _ => Err(refuse(node, "this must be true or false")),
    }
}

pub fn number(node: &Node, min: i64, max: i64) -> Result<i64> {
    match node.as_scalar() {
        Some(&Value::Int(number)) if (min.into()..=max.into()).contains(&number) => {
            Ok(number as i64)
        }
        _ => Err(refuse(
            node,
            format!("this must be a number from {min} to {max}"),
        )),
    }
}

pub fn list<T>(node: &Node, read: impl FnMut(&Node) -> Result<T>) -> Result<Vec<T>> {
    let items = (node.as_list()).ok_or_else(|| refuse(node, "this must be a list"))?;
    items.iter().map(read).collect()
}

pub fn pairs(node: &Node) -> Result<&[(Node, Node)]> {
    node.as_map()
        .ok_or_else(|| refuse(node, "this must be a mapping"))
}

pub fn texts(node: &Node) -> Result<Vec<(String, String)>> {
    let pair = |(name, value): &(Node, Node)| Ok((text(name)?, text(value)?));
    pairs(node)?.iter().map(pair).collect()
}

pub fn object(node: &Node) -> Result<wexec_manifest::Map> {
    let pair = |(key, value): &(Node, Node)| Ok((key.to_value().to_string(), json(value)?));
    pairs(node)?.iter().map(pair).collect()
}

pub fn json(node: &Node) -> Result<Json> {
    match &node.kind {
        Kind::Scalar(Value::Deferred(_)) => Err(refuse(
            node,
            "a case cannot open a vault; write a made-up value",
        )),
        Kind::Scalar(value) => Ok(value.to_json()),
        Kind::List(_) => list(node, json).map(Json::Array),
        Kind::Map(_) => object(node).map(Json::Object),
    }
}
