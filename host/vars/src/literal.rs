//! Typing the values of an INI inventory, which are Python literals or else text.

use crate::escapes::{self, Octal};
use crate::{Key, Map, Value};

/// The deepest nesting of brackets. Anything deeper is text.
const MAX_DEPTH: usize = 100;

/// Types a value of an INI file: `1`, `True`, `'a b'` and `[1, 2]` are literals, while `true`,
/// `0644` and `a b` stay text.
pub fn ini_value(text: &str) -> Value {
    let mut reader = Reader { rest: text };
    match reader.sequence(0) {
        Some(value) if reader.at_end() => value,
        _ => Value::user_text(text),
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn at_end(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.is_empty() || self.rest.starts_with('#')
    }

    fn at_close(&mut self) -> bool {
        self.at_end() || self.rest.starts_with([')', ']', '}'])
    }

    fn eat(&mut self, mark: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(mark);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Reads one value, or a tuple without its brackets.
    fn sequence(&mut self, depth: usize) -> Option<Value> {
        let first = self.value(depth)?;
        if self.eat(',') {
            self.items(vec![first], depth)
        } else {
            Some(first)
        }
    }

    /// Adds values up to a closing bracket.
    fn items(&mut self, mut items: Vec<Value>, depth: usize) -> Option<Value> {
        while !self.at_close() {
            items.push(self.value(depth)?);
            if !self.eat(',') {
                break;
            }
        }
        Some(items.into())
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        let (value, close) = if self.eat('[') {
            (self.items(Vec::new(), depth + 1)?, ']')
        } else if self.eat('{') {
            (self.dict_or_set(depth + 1)?, '}')
        } else if !self.eat('(') {
            return self.scalar();
        } else if self.at_close() {
            (Vec::new().into(), ')')
        } else {
            (self.sequence(depth + 1)?, ')')
        };
        self.eat(close).then_some(value)
    }

    fn dict_or_set(&mut self, depth: usize) -> Option<Value> {
        let mut map = Map::new();
        let mut is_set = None;
        while !self.at_close() {
            // Only scalars are keys, which also keeps `{{ 1 }}` a template.
            let scalar = self.scalar()?;
            let key = Key::of(&scalar)?;
            let alone = !self.eat(':');
            if *is_set.get_or_insert(alone) != alone {
                return None;
            }
            let value = if alone { scalar } else { self.value(depth)? };
            map.insert(key, value);
            if !self.eat(',') {
                break;
            }
        }
        Some(match is_set {
            Some(true) => map.into_values().collect::<Vec<_>>().into(),
            _ => map.into(),
        })
    }

    fn scalar(&mut self) -> Option<Value> {
        if let Some(mut text) = self.string() {
            while let Some(more) = self.string() {
                text += &more;
            }
            return Some(Value::user_text(&text));
        }
        let end = self.rest.find([' ', '\t', ',', ':', ')', ']', '}', '#']);
        match self.take(end.unwrap_or(self.rest.len())) {
            "None" => Some(Value::Null),
            "True" => Some(Value::Bool(true)),
            "False" => Some(Value::Bool(false)),
            word => number(word),
        }
    }

    /// Reads a string, or leaves the reader where it was.
    fn string(&mut self) -> Option<String> {
        self.rest = self.rest.trim_start();
        let raw = self.rest.starts_with(['r', 'R']);
        let unprefixed = self.rest.strip_prefix(['r', 'R', 'b', 'B', 'u', 'U']);
        let (quote, body) = ["'''", "\"\"\"", "'", "\""].into_iter().find_map(|quote| {
            Some((quote, unprefixed.unwrap_or(self.rest).strip_prefix(quote)?))
        })?;
        let mut escaped = false;
        let (end, _) = body.char_indices().find(|&(at, c)| {
            let closes = !escaped && body[at..].starts_with(quote);
            escaped = !escaped && c == '\\';
            closes
        })?;
        self.rest = &body[end + quote.len()..];
        Some(if raw {
            body[..end].to_owned()
        } else {
            escapes::decode(&body[..end], Octal::Decode)
        })
    }
}

fn number(word: &str) -> Option<Value> {
    let sign = if word.starts_with('-') { -1 } else { 1 };
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word).to_lowercase();
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let radix = match unsigned.get(..2) {
        Some("0x") => 16,
        Some("0o") => 8,
        Some("0b") => 2,
        _ => 10,
    };
    let is_digit = |c: char| c.is_digit(radix);
    let spaced = if radix == 10 {
        &unsigned[..]
    } else {
        &unsigned[2..]
    };
    let between_digits =
        |(at, _)| spaced[..at].ends_with(is_digit) && spaced[at + 1..].starts_with(is_digit);
    if !spaced.match_indices('_').all(between_digits) {
        return None;
    }
    let digits = spaced.replace('_', "");
    if digits.chars().all(is_digit) {
        let minus = if sign < 0 { "-" } else { "" };
        let int = Value::from_digits(&format!("{minus}{digits}"), radix)?;
        let leading_zero = radix == 10 && int != Value::Int(0) && digits.starts_with('0');
        (!leading_zero).then_some(int)
    } else if radix == 10 {
        Some(Value::Float(digits.parse::<f64>().ok()? * f64::from(sign)))
    } else {
        None
    }
}
