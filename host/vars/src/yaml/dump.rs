//! Writing YAML, with the emitter that Ansible uses.

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};

use super::scalar;
use crate::{Key, Value};

/// The arguments of PyYAML's `dump`. The defaults are those of `to_yaml`.
#[derive(Debug, Clone, Copy)]
pub struct DumpOptions {
    pub indent: usize,
    pub width: usize,
    /// `None` puts in brackets the collections that hold only scalars.
    pub flow_style: Option<bool>,
    pub sort_keys: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    /// `default_style`: one of `"`, `'`, `|` and `>`.
    pub scalar_style: Option<char>,
    pub allow_unicode: bool,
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
            allow_unicode: true,
        }
    }
}

/// A value that occurs twice is written twice, and an inline vault stays encrypted.
pub fn dump(value: &Value, options: DumpOptions) -> String {
    let mut bytes = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output(&mut bytes);
    emitter.set_indent(options.indent.try_into().unwrap_or(0));
    emitter.set_width(options.width.try_into().unwrap_or(-1));
    emitter.set_unicode(options.allow_unicode);
    let mut writer = Writer { emitter, options };
    writer.emit(Event::stream_start(Encoding::Utf8));
    writer.emit(Event::document_start(None, &[], !options.explicit_start));
    writer.value(value);
    writer.emit(Event::document_end(!options.explicit_end));
    writer.emit(Event::stream_end());
    drop(writer);
    String::from_utf8_lossy(&bytes).into()
}

struct Writer<'a> {
    emitter: Emitter<'a>,
    options: DumpOptions,
}

impl Writer<'_> {
    fn emit(&mut self, event: Event) {
        (self.emitter.emit(event)).expect("the events are in order, and go to memory");
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.scalar("null", "null"),
            Value::Bool(switch) => self.scalar("bool", &switch.to_string()),
            Value::Int(int) => self.scalar("int", &int.to_string()),
            Value::Float(_) => self.scalar("float", &float(&value.to_string())),
            Value::Text(text) if text.is_date() && scalar::is_timestamp(text) => {
                self.scalar("timestamp", &scalar::python_timestamp(text))
            }
            Value::Text(text) => self.scalar("str", text),
            Value::Omit | Value::Undefined(_) => self.scalar("str", &value.to_string()),
            Value::Deferred(text) => {
                let sealed = text.unresolved();
                let text = sealed["__ansible_vault"].as_str().unwrap_or_default();
                let style = ScalarStyle::Literal;
                self.emit(Event::scalar(
                    None,
                    Some("!vault"),
                    text,
                    false,
                    false,
                    style,
                ));
            }
            Value::List(items) => {
                let style = match self.is_flow(items.iter()) {
                    true => SequenceStyle::Flow,
                    false => SequenceStyle::Block,
                };
                self.emit(Event::sequence_start(None, None, true, style));
                items.iter().for_each(|item| self.value(item));
                self.emit(Event::sequence_end());
            }
            Value::Map(_) | Value::Object(_) => self.map(&value.as_map().unwrap_or_default()),
        }
    }

    fn map(&mut self, map: &crate::Map) {
        let style = match self.is_flow(map.values()) {
            true => MappingStyle::Flow,
            false => MappingStyle::Block,
        };
        let mut entries: Vec<_> = map.iter().collect();
        // Python cannot order text among numbers, and then leaves the keys as they are.
        let is_text = |key: &Key| matches!(key, Key::Text(_));
        if self.options.sort_keys && (map.keys().all(is_text) || !map.keys().any(is_text)) {
            entries.sort_by_key(|&(key, _)| match key {
                Key::Text(name) => (0, &**name),
                Key::Int(int) => (*int, ""),
                Key::Bool(switch) => (i128::from(*switch), ""),
            });
        }
        self.emit(Event::mapping_start(None, None, true, style));
        for (key, item) in entries {
            self.value(&key.clone().into());
            self.value(item);
        }
        self.emit(Event::mapping_end());
    }

    fn is_flow<'v>(&self, mut items: impl Iterator<Item = &'v Value>) -> bool {
        use Value::{Deferred, List, Map, Object};
        self.options.flow_style.unwrap_or_else(|| {
            let is_nested =
                |item: &Value| matches!(item, List(_) | Map(_) | Object(_) | Deferred(_));
            self.options.scalar_style.is_none() && !items.any(is_nested)
        })
    }

    fn scalar(&mut self, kind: &str, text: &str) {
        let style = match self.options.scalar_style {
            Some('"') => ScalarStyle::DoubleQuoted,
            Some('\'') => ScalarStyle::SingleQuoted,
            Some('|') => ScalarStyle::Literal,
            Some('>') => ScalarStyle::Folded,
            _ => ScalarStyle::Plain,
        };
        let is_text = kind == "str";
        let plain = !(is_text && scalar::needs_quotes(text));
        self.emit(Event::scalar(None, None, text, plain, is_text, style));
    }
}

/// YAML's spelling of Python's.
fn float(python: &str) -> String {
    match python {
        "inf" | "nan" => format!(".{python}"),
        "-inf" => "-.inf".into(),
        _ if python.contains('.') => python.into(),
        _ => python.replace('e', ".0e"),
    }
}
