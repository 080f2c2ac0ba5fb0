//! YAML 1.1 and JSON, read and written as Ansible does.

mod compose;
mod dump;
mod json;
mod place;
mod scalar;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

pub use dump::{DumpOptions, dump, dump_with_aliases};
pub(crate) use place::Source;
pub use place::{Place, Place as Span, SyntaxError};
pub(crate) use scalar::timestamp;

use crate::{Key, Map, Origin, Value, raw_bytes};

const MAX_DEPTH: usize = 128;

/// A value and where it was written. Cloning one copies no text, list or map.
#[derive(Debug, Clone)]
pub struct Node {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    Scalar(Value),
    List(Arc<[Node]>),
    /// Merges are applied. The keys are distinct scalars.
    Map(Arc<[(Node, Node)]>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::List(items) => items.iter().map(Self::to_value).collect(),
            Kind::Map(entries) => (entries.iter())
                .filter_map(|(key, item)| Some((key.as_key()?, item.to_value())))
                .collect::<Map>()
                .into(),
        }
    }

    /// An entry of a map.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let mut entries = self.as_map()?.iter();
        entries.find_map(|(name, item)| (name.as_str() == Some(key)).then_some(item))
    }

    pub fn as_scalar(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn as_key(&self) -> Option<Key> {
        Key::of(self.as_scalar()?)
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&[(Node, Node)]> {
        match &self.kind {
            Kind::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar(Value::Null))
    }
}

/// Every document in a text. `!vault` needs passwords, and so a [`Loader`](crate::Loader).
pub fn parse(text: &str, origin: Origin) -> Result<Vec<Value>, SyntaxError> {
    // The text may be a secret, so an error does not quote it.
    let source = Source::hidden(Path::new("<text>"));
    let read = read(text, &source, origin, None)?;
    Ok(read.documents.iter().map(Node::to_value).collect())
}

/// Makes the value of an inline vault from its text and place.
pub(crate) type Seal<'a> = &'a dyn Fn(&str, Origin, &Place) -> Value;

/// Only the user's own YAML has a `seal`, and that is UTF-8. What a filter reads may hold other bytes.
fn characters<'a>(scalar: &'a str, seal: Option<Seal>) -> Cow<'a, str> {
    seal.map_or(scalar.into(), |_| raw_bytes::literal(scalar))
}

#[derive(Default)]
pub(crate) struct Read {
    pub documents: Vec<Node>,
    pub warnings: Vec<String>,
}

pub(crate) fn read(
    text: &str,
    source: &Arc<Source>,
    origin: Origin,
    seal: Option<Seal>,
) -> Result<Read, SyntaxError> {
    let text = crate::loader::without_bom(text);
    match json::read(text, source, origin, seal) {
        Some(node) => Ok(Read {
            documents: vec![node],
            warnings: Vec::new(),
        }),
        None => compose::read(text, source, origin, seal),
    }
}
