//! Values to and from JSON.

use serde_json::{Number, Value as Json};
use wexec_manifest::raw_bytes;

use crate::value::{MAX_DEPTH, MAX_DIGITS};
use crate::{Map, Origin, Text, Value};

/// The only key of an object in a module's result that holds, as text, a number that JSON libraries
/// cannot keep.
const NUMBER_MARK: &str = "__wexec_number";

/// Why a text is not JSON, and where. It quotes none of the text.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{problem} at line {line} column {column}")]
pub struct JsonError {
    problem: Problem,
    /// The line, counting from 1.
    pub line: usize,
    /// The column, counting from 1.
    pub column: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Problem {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("expected `,` or `{0}`")]
    Unclosed(char),
    #[error("more text follows the value")]
    MoreText,
    #[error("a number has more than {MAX_DIGITS} digits")]
    TooManyDigits,
    #[error("values are nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

impl Value {
    /// Converts JSON, and gives every text in it this origin.
    pub fn from_json(json: &Json, origin: Origin) -> Self {
        let convert = |json| Self::from_json(json, origin);
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => (number.as_i128().map(Self::Int))
                .or(number.as_f64().map(Self::Float))
                .unwrap_or_default(),
            Json::String(chars) => Self::Text(Text::new(chars, origin)),
            Json::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
            Json::Object(map) => Self::from_marked_number(json).unwrap_or_else(|| {
                let entry = |(key, item): (&String, _)| (key.as_str().into(), convert(item));
                map.iter().map(entry).collect::<Map>().into()
            }),
        }
    }

    /// Reads JSON as Python does: whole numbers keep every digit, and `NaN` and `Infinity` are
    /// numbers.
    pub fn parse_json(text: &str, origin: Origin) -> Result<Self, JsonError> {
        let mut reader = Reader { rest: text, origin };
        let read = reader.value(0).and_then(|value| match reader.peek() {
            None => Ok(value),
            Some(_) => Err(Problem::MoreText),
        });
        read.map_err(|problem| {
            let before = &text[..text.len() - reader.rest.len()];
            let (line, last) = before.split('\n').enumerate().last().unwrap_or_default();
            JsonError {
                problem,
                line: line + 1,
                column: last.chars().count() + 1,
            }
        })
    }

    /// Converts to JSON. A number that JSON cannot hold becomes its text, and so do bytes and
    /// dates.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Int(int) => {
                Number::from_i128(*int).map_or_else(|| int.to_string().into(), Json::Number)
            }
            Self::Float(float) => {
                Number::from_f64(*float).map_or_else(|| self.to_string().into(), Json::Number)
            }
            Self::Text(text) => Json::from(&**text),
            Self::Bytes(bytes) => raw_bytes::decode(bytes).into(),
            Self::Time(time) => time.iso().into(),
            Self::List(items) | Self::Tuple(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(_) | Self::Object(_) => (self.as_map().unwrap_or_default().iter())
                .map(|(key, item)| (key.to_string(), item.to_json()))
                .collect(),
            Self::Deferred(text) => text.unresolved(),
            Self::BigInt(_) | Self::Omit | Self::Undefined(_) => self.to_string().into(),
        }
    }

    /// Works as [`Value::to_json`], but so that [`Value::from_json`] gives back every number.
    pub fn to_exact_json(&self) -> Json {
        match self {
            Self::List(items) => items.iter().map(Self::to_exact_json).collect(),
            Self::Map(map) => (map.iter())
                .map(|(key, item)| (key.to_string(), item.to_exact_json()))
                .collect(),
            _ if self.is_number_beyond_json() => {
                let word = self.to_string().replace("inf", "Infinity");
                serde_json::json!({NUMBER_MARK: word.replace("nan", "NaN")})
            }
            _ => self.to_json(),
        }
    }

    /// Returns the number that an object stands for, if JSON libraries cannot keep that as it is.
    pub fn from_marked_number(json: &Json) -> Option<Self> {
        let only = json.as_object().filter(|map| map.len() == 1)?.iter().next();
        let (_, text) = only.filter(|(key, _)| *key == NUMBER_MARK)?;
        number(text.as_str()?).ok()
    }

    /// Returns whether this is a number that [`Value::to_json`] makes text of.
    pub fn is_number_beyond_json(&self) -> bool {
        match self {
            Self::Int(int) => Number::from_i128(*int).is_none(),
            Self::Float(float) => !float.is_finite(),
            other => matches!(other, Self::BigInt(_)),
        }
    }
}

fn number(word: &str) -> Result<Value, Problem> {
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let is_whole = unsigned.bytes().all(|byte| byte.is_ascii_digit());
    let is_valid = matches!(word, "NaN" | "Infinity" | "-Infinity")
        || unsigned.starts_with(|c: char| c.is_ascii_digit())
            && serde_json::from_str::<&serde_json::value::RawValue>(word).is_ok();
    if !is_valid {
        Err(Problem::Expected("a value"))
    } else if is_whole {
        Value::from_digits(word, 10).ok_or(Problem::TooManyDigits)
    } else {
        (word.parse().map(Value::Float)).map_err(|_| Problem::Expected("a number"))
    }
}

/// A reader of JSON that keeps all of Python's numbers, which serde_json's values cannot hold.
struct Reader<'a> {
    rest: &'a str,
    origin: Origin,
}

impl Reader<'_> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.chars().next()
    }

    fn eat(&mut self, mark: char) -> bool {
        let is_next = self.peek() == Some(mark);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn value(&mut self, depth: usize) -> Result<Value, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        if self.eat('[') {
            let items: Vec<_> = self.until(']', |reader| reader.value(depth + 1))?;
            return Ok(items.into());
        }
        if self.eat('{') {
            let map: Map = self.until('}', |reader| {
                let key = reader.text()?.as_str().into();
                if !reader.eat(':') {
                    return Err(Problem::Expected("`:`"));
                }
                Ok((key, reader.value(depth + 1)?))
            })?;
            return Ok(map.into());
        }
        if self.peek() == Some('"') {
            return Ok(Value::Text(Text::new(&self.text()?, self.origin)));
        }
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.');
        let after = self.rest.trim_start_matches(is_in_word);
        let value = match &self.rest[..self.rest.len() - after.len()] {
            "null" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            word => number(word)?,
        };
        self.rest = after;
        Ok(value)
    }

    fn until<T, All: Default + Extend<T>>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<All, Problem> {
        let (mut all, mut is_first) = (All::default(), true);
        while !self.eat(close) {
            if !std::mem::take(&mut is_first) && !self.eat(',') {
                return Err(Problem::Unclosed(close));
            }
            all.extend([item(self)?]);
        }
        Ok(all)
    }

    fn text(&mut self) -> Result<String, Problem> {
        self.peek();
        let mut texts = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let text = texts.next().and_then(Result::ok);
        let text = text.ok_or(Problem::Expected("a valid text in double quotes"))?;
        self.rest = &self.rest[texts.byte_offset()..];
        Ok(text)
    }
}
