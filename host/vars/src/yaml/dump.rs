//! Writing YAML, with the emitter that Ansible uses.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};

use super::scalar;
use crate::{Key, Time, Value};

/// libyaml escapes a character beyond U+FFFF, and our emitter does not. It escapes these two
/// instead, which take as many bytes and as many columns.
const STAND_IN: &str = "\u{fffe}\x01";
const ESCAPED_STAND_IN: &str = r"\uFFFE\x01";

/// The arguments of PyYAML's `dump`. The defaults are those of `to_yaml`.
#[derive(Debug, Clone, Copy)]
pub struct DumpOptions {
    /// The spaces for each level.
    pub indent: usize,
    /// The column after which lines are folded.
    pub width: usize,
    /// Whether collections are in brackets. With `None`, those that hold only scalars are.
    pub flow_style: Option<bool>,
    /// Whether keys are sorted.
    pub sort_keys: bool,
    /// Whether the document starts with `---`.
    pub explicit_start: bool,
    /// Whether the document ends with `...`.
    pub explicit_end: bool,
    /// PyYAML's `default_style`, which is one of `"`, `'`, `|` and `>`.
    pub scalar_style: Option<char>,
    /// Whether characters outside ASCII are written without escapes.
    pub allow_unicode: bool,
    /// Whether text of several lines is written as a block with `|`, where that can hold it.
    pub prefers_literal: bool,
}

impl Default for DumpOptions {
    fn default() -> Self {
        Self {
            indent: 2,
            width: 80,
            flow_style: None,
            sort_keys: true,
            explicit_start: false,
            explicit_end: false,
            scalar_style: None,
            prefers_literal: false,
            allow_unicode: true,
        }
    }
}

/// Writes YAML. A value that occurs twice is written twice, and an inline vault stays encrypted.
pub fn dump(value: &Value, options: DumpOptions) -> String {
    dump_with_aliases(value, options, &HashSet::new())
}

/// Writes YAML, where a container whose address is in `shared` is written once and then as an
/// alias.
pub fn dump_with_aliases(value: &Value, options: DumpOptions, shared: &HashSet<usize>) -> String {
    let mut anchors = HashMap::new();
    if !shared.is_empty() {
        name_anchors(value, options, shared, &mut HashSet::new(), &mut anchors);
    }
    let (text, replaced) = write(value, options, &anchors, Some(Vec::new()));
    let Some(replaced) = replaced.filter(|replaced| !replaced.is_empty()) else {
        return text;
    };
    if text.matches(ESCAPED_STAND_IN).count() != replaced.len() {
        return write(value, options, &anchors, None).0;
    }
    let escapes = replaced.iter().map(|c| format!("\\U{:08X}", u32::from(*c)));
    let pieces = text
        .split(ESCAPED_STAND_IN)
        .zip(escapes.chain([String::new()]));
    pieces
        .map(|(piece, escape)| piece.to_owned() + &escape)
        .collect()
}

/// Numbers the anchors in the order of their first aliases.
fn name_anchors(
    value: &Value,
    options: DumpOptions,
    shared: &HashSet<usize>,
    seen: &mut HashSet<usize>,
    anchors: &mut HashMap<usize, String>,
) {
    if let Some(address) = value.address().filter(|address| shared.contains(address))
        && !seen.insert(address)
    {
        let name = format!("id{:03}", anchors.len() + 1);
        anchors.entry(address).or_insert(name);
        return;
    }
    let parts = match value {
        Value::Map(map) => Vec::from_iter(ordered(map, options).into_iter().map(|entry| entry.1)),
        other => Vec::from_iter(other.as_list().unwrap_or_default()),
    };
    for part in parts {
        name_anchors(part, options, shared, seen, anchors);
    }
}

fn ordered(map: &crate::Map, options: DumpOptions) -> Vec<(&Key, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    let order = |a: &Key, b: &Key| a.order(b);
    // Python cannot order text among numbers, and then leaves the keys as they are.
    let is_like_first = |key| order(entries[0].0, key).is_some();
    if options.sort_keys && map.keys().all(is_like_first) {
        entries.sort_by(|a, b| order(a.0, b.0).unwrap_or(std::cmp::Ordering::Equal));
    }
    entries
}

fn write(
    value: &Value,
    options: DumpOptions,
    anchors: &HashMap<usize, String>,
    replaced: Option<Vec<char>>,
) -> (String, Option<Vec<char>>) {
    let mut bytes = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output(&mut bytes);
    emitter.set_indent(options.indent.try_into().unwrap_or(0));
    emitter.set_width(options.width.try_into().unwrap_or(-1));
    emitter.set_unicode(options.allow_unicode);
    let mut writer = Writer {
        emitter,
        options,
        anchors,
        written: HashSet::new(),
        replaced,
    };
    writer.emit(Event::stream_start(Encoding::Utf8));
    writer.emit(Event::document_start(None, &[], !options.explicit_start));
    writer.value(value);
    writer.emit(Event::document_end(!options.explicit_end));
    writer.emit(Event::stream_end());
    let replaced = writer.replaced.take();
    drop(writer);
    (String::from_utf8_lossy(&bytes).into(), replaced)
}

struct Writer<'a> {
    emitter: Emitter<'a>,
    options: DumpOptions,
    anchors: &'a HashMap<usize, String>,
    written: HashSet<&'a str>,
    /// The characters that a stand-in was written for. `None` if none may be.
    replaced: Option<Vec<char>>,
}

impl Writer<'_> {
    fn emit(&mut self, event: Event) {
        (self.emitter.emit(event)).expect("the events are in order, and go to memory");
    }

    fn value(&mut self, value: &Value) {
        let anchors = self.anchors;
        let anchor = value
            .address()
            .and_then(|address| Some(&**anchors.get(&address)?));
        if let Some(anchor) = anchor.filter(|anchor| !self.written.insert(anchor)) {
            return self.emit(Event::alias(anchor));
        }
        match value {
            Value::Null => self.scalar("null", "null"),
            Value::Bool(flag) => self.scalar("bool", &flag.to_string()),
            Value::Int(_) | Value::BigInt(_) => self.scalar("int", &value.to_string()),
            Value::Float(_) => self.scalar("float", &float(&value.to_string())),
            Value::Time(time) if matches!(**time, Time::Date(_) | Time::DateTime(..)) => {
                self.scalar("timestamp", &time.to_string())
            }
            Value::Bytes(bytes) => {
                let line = |bytes| BASE64_STANDARD.encode(bytes) + "\n";
                self.tagged(
                    "tag:yaml.org,2002:binary",
                    &String::from_iter(bytes.chunks(57).map(line)),
                );
            }
            Value::Text(text) => self.scalar("str", text),
            Value::Time(_) | Value::Omit | Value::Undefined(_) => {
                self.scalar("str", &value.to_string())
            }
            Value::Deferred(text) => {
                let sealed = text.unresolved();
                self.tagged(
                    "!vault",
                    sealed["__ansible_vault"].as_str().unwrap_or_default(),
                );
            }
            Value::List(items) | Value::Tuple(items) => {
                let style = if self.is_flow(items.iter()) {
                    SequenceStyle::Flow
                } else {
                    SequenceStyle::Block
                };
                self.emit(Event::sequence_start(anchor, None, true, style));
                items.iter().for_each(|item| self.value(item));
                self.emit(Event::sequence_end());
            }
            Value::Map(_) | Value::Object(_) => {
                self.map(&value.as_map().unwrap_or_default(), anchor)
            }
        }
    }

    fn tagged(&mut self, tag: &str, text: &str) {
        let style = ScalarStyle::Literal;
        self.emit(Event::scalar(None, Some(tag), text, false, false, style));
    }

    fn map(&mut self, map: &crate::Map, anchor: Option<&str>) {
        let style = if self.is_flow(map.values()) {
            MappingStyle::Flow
        } else {
            MappingStyle::Block
        };
        self.emit(Event::mapping_start(anchor, None, true, style));
        for (key, item) in ordered(map, self.options) {
            self.value(&key.clone().into());
            self.value(item);
        }
        self.emit(Event::mapping_end());
    }

    fn is_flow<'v>(&self, mut items: impl Iterator<Item = &'v Value>) -> bool {
        use Value::{Bytes, Deferred, List, Map, Object, Tuple};
        self.options.flow_style.unwrap_or_else(|| {
            let is_nested = |item: &Value| {
                matches!(
                    item,
                    List(_) | Tuple(_) | Map(_) | Object(_) | Deferred(_) | Bytes(_)
                )
            };
            self.options.scalar_style.is_none() && !items.any(is_nested)
        })
    }

    fn scalar(&mut self, kind: &str, text: &str) {
        let style = match self.options.scalar_style {
            Some('"') => ScalarStyle::DoubleQuoted,
            Some('\'') => ScalarStyle::SingleQuoted,
            Some('|') => ScalarStyle::Literal,
            Some('>') => ScalarStyle::Folded,
            _ if self.options.prefers_literal && text.contains('\n') => ScalarStyle::Literal,
            _ => ScalarStyle::Plain,
        };
        let is_text = kind == "str";
        let plain = !(is_text && scalar::needs_quotes(text));
        let mut written = String::with_capacity(text.len());
        for c in text.chars() {
            match &mut self.replaced {
                Some(replaced) if c > '\u{ffff}' => {
                    replaced.push(c);
                    written += STAND_IN;
                }
                _ => written.push(c),
            }
        }
        self.emit(Event::scalar(None, None, &written, plain, is_text, style));
    }
}

/// Returns YAML's spelling of a float that Python has spelled.
fn float(python: &str) -> String {
    match python {
        "inf" | "nan" => format!(".{python}"),
        "-inf" => "-.inf".into(),
        _ if python.contains('.') => python.into(),
        _ => python.replace('e', ".0e"),
    }
}
