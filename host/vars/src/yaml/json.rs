//! JSON, which YAML 1.1 would misread: `1e3` is a number, and `\ud83d\ude00` a character.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::from_str;
use serde_json::value::RawValue;

use super::{Kind, MAX_DEPTH, Node, Seal, Source, Span, characters, scalar};
use crate::{Origin, Text, Value};

/// Reads a JSON object or array, or returns `None` for any other text. A key has the span of its
/// value.
pub(super) fn read(
    text: &str,
    source: &Arc<Source>,
    origin: Origin,
    seal: Option<Seal>,
) -> Option<Node> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let root = from_str(text).ok()?;
    let line_starts = text.split('\n').map(|line| line.as_ptr().addr()).collect();
    let reader = Reader {
        source,
        origin,
        seal,
        line_starts,
    };
    reader.node(root, 0)
}

/// A reader that takes a level at a time, which gives spans, and numbers with all their digits.
struct Reader<'a> {
    source: &'a Arc<Source>,
    origin: Origin,
    seal: Option<Seal<'a>>,
    /// The address of each line within the text.
    line_starts: Vec<usize>,
}

impl Reader<'_> {
    fn node(&self, raw: &RawValue, depth: usize) -> Option<Node> {
        let (json, at) = (raw.get(), raw.get().as_ptr().addr());
        let line = self.line_starts.partition_point(|start| *start <= at);
        let place = self.source.place(line, at - self.line_starts[line - 1] + 1);
        let kind = match json.as_bytes() {
            _ if depth > MAX_DEPTH => return None,
            [b'[', ..] => {
                let items = from_str::<Vec<&RawValue>>(json).ok()?.into_iter();
                Kind::List(
                    items
                        .map(|item| self.node(item, depth + 1))
                        .collect::<Option<_>>()?,
                )
            }
            [b'{', ..] => self.object(&from_str(json).ok()?, &place, depth)?,
            [b'"', ..] => self.text(&from_str::<String>(json).ok()?, &place),
            [b't' | b'f' | b'n', ..] => Kind::Scalar(scalar::typed(json)?),
            _ if json.contains(['.', 'e', 'E']) => Kind::Scalar(Value::Float(json.parse().ok()?)),
            _ => Value::from_digits(json, 10).map_or_else(|| self.text(json, &place), Kind::Scalar),
        };
        Some(Node { place, kind })
    }

    fn text(&self, text: &str, at: &Span) -> Kind {
        let text = Text::new(&characters(text, self.seal), self.origin);
        Kind::Scalar(Value::Text(text.written_at(at)))
    }

    fn object(&self, map: &IndexMap<String, &RawValue>, at: &Span, depth: usize) -> Option<Kind> {
        // These keys are JSON's spellings of `!vault` and `!unsafe`.
        if let (Some(seal), 1) = (self.seal, map.len()) {
            let marked = |key: &str| from_str::<String>(map.get(key)?.get()).ok();
            if let Some(sealed) = marked("__ansible_vault") {
                return Some(Kind::Scalar(seal(&sealed, self.origin, at)));
            } else if let Some(text) = marked("__ansible_unsafe") {
                return Some(Kind::Scalar(Value::decoded(text.as_bytes())));
            }
        }
        let entry = |(key, item): (&String, &&RawValue)| {
            let item = self.node(item, depth + 1)?;
            let (place, kind) = (item.place.clone(), self.text(key, &item.place));
            Some((Node { place, kind }, item))
        };
        map.iter().map(entry).collect::<Option<_>>().map(Kind::Map)
    }
}
