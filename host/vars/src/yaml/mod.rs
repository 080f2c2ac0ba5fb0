//! YAML 1.1 and JSON, read and written as Ansible does.

mod compose;
mod dump;
mod json;
mod scalar;
mod span;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

pub use dump::{DumpOptions, dump, dump_with_aliases};
pub(crate) use scalar::timestamp;
pub(crate) use span::Source;
pub use span::{Span, SyntaxError};

use crate::{Key, Map, Origin, Value, raw_bytes};

const MAX_DEPTH: usize = 128;

/// A value and where it was written. Cloning one copies no text, list or map.
#[derive(Debug, Clone)]
pub struct Node {
    /// Where the value starts.
    pub place: Span,
    /// The value.
    pub kind: Kind,
}

/// What a [`Node`] holds.
#[derive(Debug, Clone)]
pub enum Kind {
    /// A value without parts.
    Scalar(Value),
    /// A list.
    List(Arc<[Node]>),
    /// A mapping's keys and values. Merges are applied, and the keys are distinct scalars.
    Map(Arc<[(Node, Node)]>),
}

impl Node {
    /// Returns the value without its spans.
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

    /// Returns an entry of a map.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let mut entries = self.as_map()?.iter();
        entries.find_map(|(name, item)| (name.as_str() == Some(key)).then_some(item))
    }

    /// Returns the value of a scalar.
    pub fn as_scalar(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Scalar(value) => Some(value),
            _ => None,
        }
    }

    /// Returns the characters of a text.
    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    /// Returns a scalar as a mapping's key.
    pub fn as_key(&self) -> Option<Key> {
        Key::of(self.as_scalar()?)
    }

    /// Returns the items of a list.
    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    /// Returns the entries of a mapping.
    pub fn as_map(&self) -> Option<&[(Node, Node)]> {
        match &self.kind {
            Kind::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// Returns whether the value is null.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar(Value::Null))
    }
}

/// Returns every document in a text. `!vault` needs passwords, and so a [`Loader`](crate::Loader).
pub fn parse(text: &str, origin: Origin) -> Result<Vec<Value>, SyntaxError> {
    // The text may be a secret, so an error does not quote it.
    let source = Source::hidden(Path::new("<text>"));
    let read = read(text, &source, origin, None)?;
    Ok(read.documents.iter().map(Node::to_value).collect())
}

/// Makes the value of an inline vault from its text and place.
pub(crate) type Seal<'a> = &'a dyn Fn(&str, Origin, &Span) -> Value;

/// Returns a scalar's characters. Only the user's own YAML has a `seal`, and that is UTF-8, while
/// what a filter reads may hold other bytes.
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
