//! From the parser's events to nodes: tags, aliases, merges and the limits.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use libyaml_safer::{Event, EventData, Mark, ScalarStyle};
use yaml_input::{LAST_BREAK, Parser};

use super::{Kind, MAX_DEPTH, Node, Read, Seal, Source, Span, SyntaxError, characters, scalar};
use crate::{Key, Origin, Text, Value};

/// Aliases may repeat this many values, and `REPEATS_PER_VALUE` more for each that is written out.
const FREE_REPEATS: usize = 1_000_000;
const REPEATS_PER_VALUE: usize = 100;
/// A long text counts as one value for every so many bytes.
const BYTES_PER_VALUE: usize = 64;

const CORE_TAGS: &str = "tag:yaml.org,2002:";
const QUOTE_TEMPLATES: &str = "put quotes around a value that starts with {{";

type Result<T> = std::result::Result<T, SyntaxError>;

pub(super) fn read(
    text: &str,
    source: &Arc<Source>,
    origin: Origin,
    seal: Option<Seal>,
) -> Result<Read> {
    if let Some((at, why)) = yaml_input::forbidden_character(text) {
        return Err(source.place_after(&text[..at]).error(why));
    }
    if let Some(spaced) = yaml_input::with_spaced_commas(text) {
        compose(&spaced, source, origin, seal)?;
    }
    compose(text, source, origin, seal)
}

fn compose(text: &str, source: &Arc<Source>, origin: Origin, seal: Option<Seal>) -> Result<Read> {
    let mut composer = Composer {
        parser: yaml_input::parser(text),
        text,
        source,
        seal,
        anchors: HashMap::new(),
        written: 0,
        repeated: 0,
        deepest: 0,
        read: Read::default(),
    };
    loop {
        match composer.next()?.data {
            EventData::StreamEnd => return Ok(composer.read),
            EventData::DocumentStart { .. } => {
                composer.anchors.clear();
                let event = composer.next()?;
                let node = composer.node(event, origin, 0)?;
                composer.read.documents.push(node);
            }
            _ => {}
        }
    }
}

struct Anchored {
    node: Node,
    size: usize,
    height: usize,
}

struct Composer<'a> {
    parser: Parser<'a>,
    text: &'a str,
    source: &'a Arc<Source>,
    seal: Option<Seal<'a>>,
    anchors: HashMap<String, Anchored>,
    written: usize,
    repeated: usize,
    /// The greatest depth reached within the node being read.
    deepest: usize,
    read: Read,
}

impl Composer<'_> {
    fn place(&self, mark: Mark) -> Span {
        (self.source).place(mark.line as usize + 1, mark.column as usize + 1)
    }

    fn next(&mut self) -> Result<Event> {
        self.parser.parse().map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &libyaml_safer::Error) -> SyntaxError {
        let mut place = self.place(error.problem_mark().unwrap_or_default());
        let mut problem = error.problem().to_owned();
        if let Some((context, mark)) = error.context().zip(error.context_mark()) {
            problem += &format!(" {context} from line {}", mark.line + 1);
            if place.line() > self.text.lines().count() {
                place = self.place(mark);
            }
        }
        let line = self.text.lines().nth(place.line() - 1).unwrap_or_default();
        let found = line.chars().nth(place.column() - 1);
        let advice = if found == Some('\t') {
            "indent with spaces, not tabs"
        } else if line.contains(": {{") || line.contains("- {{") {
            QUOTE_TEMPLATES
        } else if found == Some(':') {
            "check the indentation, and put quotes around a value that holds \": \""
        } else {
            "check the indentation, quotes and brackets"
        };
        place.error(format!("{problem}; {advice}"))
    }

    fn reach(&mut self, depth: usize, place: &Span) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(place.error(format!(
                "values are nested more than {MAX_DEPTH} deep; flatten them"
            )));
        }
        Ok(())
    }

    fn node(&mut self, event: Event, origin: Origin, depth: usize) -> Result<Node> {
        let place = self.place(event.start_mark);
        let (anchor, tag) = match &event.data {
            EventData::Alias { anchor } => return self.alias(anchor, &place, origin, depth),
            EventData::Scalar { anchor, tag, .. }
            | EventData::SequenceStart { anchor, tag, .. }
            | EventData::MappingStart { anchor, tag, .. } => (anchor, tag.as_deref()),
            _ => return Err(place.error("a value is missing here")),
        };
        let origin = match tag {
            Some("!unsafe") => Origin::Data,
            _ => origin,
        };
        let size_before = self.written + self.repeated;
        let deepest_before = std::mem::take(&mut self.deepest);
        self.reach(depth, &place)?;
        self.written += 1;
        let is_untyped = matches!(tag, None | Some("!" | "!unsafe"));
        let core = tag.and_then(|tag| tag.strip_prefix(CORE_TAGS));
        let kind = match (&event.data, core) {
            (EventData::Scalar { value, style, .. }, _) => {
                let value = match self.text.get(event.end_mark.index as usize..) {
                    None => value.strip_suffix(LAST_BREAK).unwrap_or(value),
                    Some(_) if yaml_input::is_tag_before_comma(&event, self.text) => {
                        return Err(unknown_tag(&place));
                    }
                    Some(_) => value,
                };
                self.written += value.len() / BYTES_PER_VALUE;
                let tag = tag.or((*style == ScalarStyle::Plain).then_some("!"));
                Kind::Scalar(self.scalar(value, tag, origin, &place)?)
            }
            (EventData::SequenceStart { .. }, _) if is_untyped || core == Some("seq") => {
                Kind::List(self.items(origin, depth + 1)?)
            }
            (EventData::MappingStart { .. }, _) if is_untyped || core == Some("map") => {
                Kind::Map(self.entries(origin, depth + 1)?)
            }
            (EventData::SequenceStart { .. }, Some("omap" | "pairs")) => {
                let items = self.items(origin, depth + 1)?;
                Kind::List(items.iter().map(as_pair).collect::<Result<_>>()?)
            }
            (EventData::MappingStart { .. }, Some("set")) => {
                let entries = self.entries(origin, depth + 1)?;
                Kind::List(entries.iter().map(|(key, _)| key.clone()).collect())
            }
            _ => return Err(unknown_tag(&place)),
        };
        let node = Node { place, kind };
        if let Some(name) = anchor {
            let anchored = Anchored {
                node: node.clone(),
                size: self.written + self.repeated - size_before,
                height: self.deepest - depth,
            };
            self.anchors.insert(name.clone(), anchored);
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn alias(&mut self, name: &str, place: &Span, origin: Origin, depth: usize) -> Result<Node> {
        let Some(Anchored { node, size, height }) = self.anchors.get(name) else {
            return Err(place.error(
                "this alias names no anchor that ends before it; \
                 put quotes around text that starts with *",
            ));
        };
        let (node, height) = (node.clone(), *height);
        self.repeated += size;
        if self.repeated > FREE_REPEATS + REPEATS_PER_VALUE * self.written {
            return Err(place.error(format!(
                "aliases repeat more than {FREE_REPEATS} values; use variables instead"
            )));
        }
        self.reach(depth + height, place)?;
        Ok(match origin {
            Origin::User => node,
            Origin::Data => as_data(&node),
        })
    }

    /// Returns a scalar's value. The tag `!` asks for the type that the text looks like.
    fn scalar(&self, text: &str, tag: Option<&str>, origin: Origin, at: &Span) -> Result<Value> {
        let as_text =
            |text| Value::Text(Text::new(&characters(text, self.seal), origin).written_at(at));
        let Some(tag) = tag else {
            return Ok(as_text(text));
        };
        let core = match tag {
            "!" | "!unsafe" => {
                let typed = scalar::typed(text).or_else(|| Some(scalar::timestamp(text)?.into()));
                return Ok(typed.unwrap_or_else(|| as_text(text)));
            }
            "!vault" | "!vault-encrypted" => {
                let seal = (self.seal).ok_or_else(|| at.error("!vault is read only in files"))?;
                return Ok(seal(text, origin, at));
            }
            _ => tag.strip_prefix(CORE_TAGS).ok_or_else(|| unknown_tag(at))?,
        };
        let value = match (core, scalar::typed(&text.to_lowercase())) {
            ("str" | "python/unicode", _) => Some(as_text(text)),
            ("timestamp", _) => scalar::timestamp(text).map(Value::from),
            ("null", _) => Some(Value::Null),
            ("bool", value @ Some(Value::Bool(_)))
            | ("int", value @ Some(Value::Int(_) | Value::BigInt(_)))
            | ("float", value @ Some(Value::Float(_))) => value,
            ("float", _) => text.parse().ok().map(Value::Float),
            ("bool" | "int", _) => None,
            ("binary", _) => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
                bytes.ok().map(|bytes| Value::Bytes(bytes.into()))
            }
            _ => return Err(unknown_tag(at)),
        };
        value.ok_or_else(|| at.error(format!("this is no {core}; correct it or remove the tag")))
    }

    fn items(&mut self, origin: Origin, depth: usize) -> Result<Arc<[Node]>> {
        let mut items = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event.data, EventData::SequenceEnd) {
                return Ok(items.into());
            }
            items.push(self.node(event, origin, depth)?);
        }
    }

    fn entries(&mut self, origin: Origin, depth: usize) -> Result<Arc<[(Node, Node)]>> {
        let (mut merged, mut own) = (Entries::new(), Entries::new());
        loop {
            let event = self.next()?;
            let is_merge = match &event.data {
                EventData::MappingEnd => break,
                EventData::Scalar { value, style, .. } => {
                    value == "<<" && *style == ScalarStyle::Plain
                }
                _ => false,
            };
            let key = self.node(event, origin, depth)?;
            let event = self.next()?;
            let item = self.node(event, origin, depth)?;
            if is_merge {
                merge(&mut merged, &item)?;
                continue;
            }
            let place = key.place.clone();
            let name = (key.as_key()).ok_or_else(|| {
                place.error(format!(
                    "a key must be a word or a number; {QUOTE_TEMPLATES}"
                ))
            })?;
            if let Some((earlier, _)) = own.insert(name.clone(), (key, item)) {
                self.read.warnings.push(format!(
                    "{place}: the key '{name}' is also on line {}; the last value is used",
                    earlier.place.line()
                ));
            }
        }
        if merged.is_empty() {
            return Ok(own.into_values().collect());
        }
        merged.extend(own);
        Ok(merged.into_values().collect())
    }
}

type Entries = IndexMap<Key, (Node, Node)>;

/// Adds the entries that `<<` names. Of a list of mappings, the first wins.
fn merge(merged: &mut Entries, from: &Node) -> Result<()> {
    let maps = from.as_list().unwrap_or(std::slice::from_ref(from));
    for map in maps.iter().rev() {
        let problem = "<< takes a mapping or a list of mappings";
        let entries = map.as_map().ok_or_else(|| map.place.error(problem))?;
        merged
            .extend((entries.iter()).filter_map(|entry| Some((entry.0.as_key()?, entry.clone()))));
    }
    Ok(())
}

/// Converts an item of `!!omap` or `!!pairs` to a tuple.
fn as_pair(item: &Node) -> Result<Node> {
    let Some([(key, value)]) = item.as_map() else {
        return Err(item.place.error("each item here must have one key"));
    };
    Ok(Node {
        place: item.place.clone(),
        kind: Kind::Scalar(Value::tuple([key.to_value(), value.to_value()])),
    })
}

/// Returns a copy without templates, since `!unsafe` also covers what an alias brings in.
fn as_data(node: &Node) -> Node {
    let kind = match &node.kind {
        Kind::Scalar(Value::Text(text)) => Kind::Scalar(text.shared().clone().into()),
        Kind::Scalar(pair @ Value::Tuple(_)) => {
            Kind::Scalar(Value::from_json(&pair.to_json(), Origin::Data))
        }
        Kind::Scalar(other) => Kind::Scalar(other.clone()),
        Kind::List(items) => Kind::List(items.iter().map(as_data).collect()),
        Kind::Map(entries) => {
            let entry = |(key, item): &(Node, Node)| (as_data(key), as_data(item));
            Kind::Map(entries.iter().map(entry).collect())
        }
    };
    let place = node.place.clone();
    Node { place, kind }
}

fn unknown_tag(place: &Span) -> SyntaxError {
    place.error("this tag is not supported here; put quotes around text that starts with !")
}
