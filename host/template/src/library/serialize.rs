//! To and from JSON and YAML.

use std::fmt::Write;

use super::given::*;
use super::{Args, Context, Filter, Result, markup, sequences};
use crate::eval::expression::key_of;
use crate::ops;
use wexec_vars::yaml::{self, DumpOptions};
use wexec_vars::{Origin, Value, raw_bytes};

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("to_json", |_, value, args| to_json(&value, args, None)),
    Filter::pure("to_nice_json", |_, value, args| to_json(&value, args, Some(4))),
    Filter::pure("tojson", |_, value, mut args| {
        args.named.push(("sort_keys".into(), true.into()));
        let json = to_json(&value, args, None)?.to_string();
        let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", c as u32));
        Ok(markup::safe("<>&'".chars().fold(json, escape).into()))
    }),
    Filter::pure("from_json", |_, text, args| {
        let json = match &text {
            Value::Bytes(_) => ops::decoded(&text)?,
            other => string(other)?.to_string(),
        };
        bare(
            args,
            Value::parse_json(&json, Origin::Data).map_err(failure)?,
        )
    }),
    Filter::pure("to_yaml", |cx, value, args| to_yaml(cx, &value, args, DumpOptions::default())),
    Filter::pure("to_nice_yaml", |cx, value, args| {
        to_yaml(
            cx,
            &value,
            args,
            DumpOptions {
                indent: 4,
                flow_style: Some(false),
                ..Default::default()
            },
        )
    }),
    Filter::pure("from_yaml", |_, text, args| {
        match text.as_str().map(documents).transpose()? {
            None => bare(args, text),
            Some(all) if all.len() > 1 => fail("the text has several documents; use from_yaml_all"),
            Some(mut all) => bare(args, all.pop().unwrap_or_default()),
        }
    }),
    Filter::pure("from_yaml_all", |_, text, args| match text {
        Value::Text(text) => bare(args, documents(&text)?),
        Value::Null => bare(args, Vec::new()),
        other => bare(args, other),
    }),
    // Ansible's containers hide their kind from Python's `pprint`, which so leaves them on one line.
    Filter::pure("pprint", |_, value, args| bare(args, ops::resolved(&value)?.repr())),
];

fn documents(text: &str) -> Result<Vec<Value>> {
    yaml::parse(text, Origin::Data).map_err(failure)
}

fn to_yaml(cx: &Context, value: &Value, args: Args, defaults: DumpOptions) -> Result<Value> {
    let [
        indent,
        width,
        flow_style,
        style,
        sort_keys,
        start,
        end,
        unicode,
    ] = args.bind([
        "indent",
        "width",
        "default_flow_style",
        "default_style",
        "sort_keys",
        "explicit_start",
        "explicit_end",
        "allow_unicode",
    ])?;
    let options = DumpOptions {
        prefers_literal: false,
        indent: indent.size_or(defaults.indent)?,
        width: match width.given().as_ref().map(real).transpose()? {
            Some(width) => (if width < 0.0 { i32::MAX } else { width as i32 }) as usize,
            None => defaults.width,
        },
        flow_style: match flow_style {
            None => defaults.flow_style,
            given => given.given().as_ref().map(ops::truthy).transpose()?,
        },
        scalar_style: style.text_or("")?.chars().next(),
        sort_keys: sort_keys.flag(true)?,
        explicit_start: start.flag(false)?,
        explicit_end: end.flag(false)?,
        allow_unicode: unicode.flag(true)?,
    };
    let value = ops::resolved(value)?;
    if value.any_part(&|part| part.as_str().is_some_and(raw_bytes::are_in)) {
        return fail("a text has bytes that are not UTF-8; use `b64encode`");
    }
    Ok(yaml::dump_with_aliases(&value, options, &cx.shared_containers()).into())
}

/// Python's `json.dumps`, whose spacing, escapes and floats are its own.
struct Json {
    out: String,
    indent: Option<String>,
    separators: [String; 2],
    sort_keys: bool,
    ensure_ascii: bool,
}

/// Returns what the filter `to_json` gives, with its defaults.
pub fn python_json(value: &Value) -> Result<Value> {
    to_json(value, Args::default(), None)
}

fn to_json(value: &Value, args: Args, nice_indent: Option<i128>) -> Result<Value> {
    let [indent, sort_keys, ensure_ascii, separators, vault_to_text] = args.bind([
        "indent",
        "sort_keys",
        "ensure_ascii",
        "separators",
        "vault_to_text",
    ])?;
    if !vault_to_text.flag(true)? {
        return unsupported("vault_to_text=false is not supported");
    }
    let indent = match indent.or(nice_indent.map(Value::Int)).given() {
        None => None,
        Some(Value::Text(text)) => Some(text.to_string()),
        width => Some(" ".repeat(width.size_or(0)?)),
    };
    let separators = match separators
        .given()
        .as_ref()
        .map(ops::iterate)
        .transpose()?
        .as_ref()
        .map(|both| &both[..])
    {
        Some([item, key]) => [ops::text(item)?, ops::text(key)?],
        Some(_) => return fail("separators must be a pair"),
        None if indent.is_some() || nice_indent.is_some() => [",", ": "].map(String::from),
        None => [", ", ": "].map(String::from),
    };
    let (sort_keys, ensure_ascii) = (
        sort_keys.flag(nice_indent.is_some())?,
        ensure_ascii.flag(true)?,
    );
    let mut json = Json {
        out: String::new(),
        indent,
        separators,
        sort_keys,
        ensure_ascii,
    };
    json.value(&ops::resolved(value)?, 0)?;
    Ok(json.out.into())
}

fn by_key(entries: &[Value]) -> Result<Vec<Value>> {
    let sorted = sequences::sorted(entries, false, |entry| Ok(list(entry)?[0].clone()))?;
    Ok(sorted.into_iter().map(|(_, entry)| entry).collect())
}

impl Json {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::Text(text) => self.text(text),
            Value::Time(time) => self.text(&time.iso()),
            Value::List(items) | Value::Tuple(items) => {
                self.each(['[', ']'], items, depth, Self::value)?
            }
            Value::Map(_) => {
                let entries = entries(value)?;
                let entries = if self.sort_keys {
                    by_key(&entries)?
                } else {
                    entries
                };
                self.each(['{', '}'], &entries, depth, Self::entry)?;
            }
            Value::Float(float) if !float.is_finite() => {
                self.out += &float.to_string().replace("inf", "Infinity");
            }
            Value::Null => self.out += "null",
            Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => {
                self.out += &value.to_string().to_lowercase()
            }
            other => return mistyped("data", other),
        }
        fits(1, self.out.len())
    }

    fn entry(&mut self, entry: &Value, depth: usize) -> Result<()> {
        let entry = list(entry)?;
        self.text(&key_of(entry[0].clone())?.to_string());
        self.out += &self.separators[1];
        self.value(&entry[1], depth)
    }

    fn each(
        &mut self,
        [open, close]: [char; 2],
        items: &[Value],
        depth: usize,
        write: fn(&mut Self, &Value, usize) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        for (index, item) in items.iter().enumerate() {
            self.out += if index > 0 { &self.separators[0] } else { "" };
            self.new_line(depth + 1)?;
            write(self, item, depth + 1)?;
        }
        if !items.is_empty() {
            self.new_line(depth)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        if let Some(indent) = &self.indent {
            fits(depth, indent.len())?;
            self.out.push('\n');
            self.out += &indent.repeat(depth);
        }
        Ok(())
    }

    fn text(&mut self, text: &str) {
        for c in serde_json::Value::from(text).to_string().chars() {
            if c < '\x7f' || !self.ensure_ascii {
                self.out.push(c);
                continue;
            }
            if let Some(byte) = raw_bytes::byte_of(c) {
                let _ = write!(self.out, "\\udc{byte:02x}");
                continue;
            }
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(self.out, "\\u{unit:04x}");
            }
        }
    }
}
