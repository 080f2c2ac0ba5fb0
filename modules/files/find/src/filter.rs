//! Whether one entry meets the conditions.

use std::io::{BufRead, BufReader};
use std::path::Path;

use file_attributes::parse_mode;
use python_regex::TextPattern;
use wexec_sdk::files::{Metadata, Reader, Time};
use wexec_sdk::{Error, Result, task};
use wildcard::Wildcard;

use crate::{Args, FileType, Stamp};

type Units = [(&'static str, i64); 5];
const SECONDS: Units = [
    ("s", 1),
    ("m", 60),
    ("h", 3600),
    ("d", 86_400),
    ("w", 604_800),
];
const BYTES: Units = [
    ("b", 1),
    ("k", 1 << 10),
    ("m", 1 << 20),
    ("g", 1 << 30),
    ("t", 1 << 40),
];

pub struct Filter<'a> {
    args: &'a Args,
    patterns: Vec<NamePattern>,
    excludes: Vec<NamePattern>,
    contains: Option<TextPattern>,
    age: Option<i64>,
    size: Option<i64>,
    mode: Option<u32>,
    now: f64,
}

enum NamePattern {
    Shell(Wildcard),
    Regex(Box<TextPattern>),
}

impl Filter<'_> {
    pub fn new(args: &Args) -> Result<Filter<'_>> {
        let name = |text: &String| -> Result<_> {
            Ok(if args.use_regex {
                NamePattern::Regex(from_start(text)?.into())
            } else {
                NamePattern::Shell(Wildcard::new(text))
            })
        };
        let content = |text: &str| {
            if !args.read_whole_file {
                return from_start(text);
            }
            Ok(TextPattern::for_files(text, false)?)
        };
        let mode = args.mode.as_ref().map(parse_mode).transpose()?;
        Ok(Filter {
            args,
            patterns: args.patterns.iter().map(name).collect::<Result<_>>()?,
            excludes: args.excludes.iter().map(name).collect::<Result<_>>()?,
            contains: args.contains.as_deref().map(content).transpose()?,
            age: amount("age", args.age.as_deref(), SECONDS)?,
            size: amount("size", args.size.as_deref(), BYTES)?,
            mode: mode.map(|mode| mode.apply(0, false, 0)),
            now: Time::now().as_secs_f64(),
        })
    }

    pub fn accepts(&self, path: &Path, found: &Metadata) -> Result<bool> {
        let args = self.args;
        let name = wexec_sdk::raw_bytes::decode_path(path.file_name().unwrap_or_default());
        let is_kind = match args.file_type {
            FileType::Any => true,
            FileType::Directory => found.is_dir(),
            FileType::File => found.is_file(),
            FileType::Link => found.is_symlink(),
        };
        let stamp = match args.age_stamp {
            Stamp::Atime => found.accessed,
            Stamp::Ctime => found.changed,
            Stamp::Mtime => found.modified,
        };
        let has_mode = |mode| {
            if args.exact_mode {
                found.mode == mode
            } else {
                found.mode & mode != 0
            }
        };
        let is_candidate = is_kind
            && (args.hidden || !name.starts_with('.'))
            && is_within(self.age, self.now - stamp.as_secs_f64())
            && (!found.is_file() || is_within(self.size, found.size as f64))
            && self.mode.is_none_or(has_mode)
            && (self.patterns.is_empty() || any_matches(&self.patterns, &name)?)
            && !any_matches(&self.excludes, &name)?;
        match &self.contains {
            Some(pattern) if is_candidate && args.file_type == FileType::File => {
                self.holds(path, pattern)
            }
            _ => Ok(is_candidate),
        }
    }

    fn holds(&self, path: &Path, pattern: &TextPattern) -> Result<bool> {
        let mut lines = match Reader::open(path) {
            Ok(file) => BufReader::with_capacity(1 << 16, file),
            Err(error) => {
                task::warn(error.to_string());
                return Ok(false);
            }
        };
        let (mut bytes, mut whole) = (Vec::new(), String::new());
        while lines.read_until(b'\n', &mut bytes)? > 0 {
            // As in Python, CRLF and a lone CR end a line too.
            let mut text = String::from_utf8_lossy(&bytes);
            if text.contains('\r') {
                text = text.replace("\r\n", "\n").replace('\r', "\n").into();
            }
            if self.args.read_whole_file {
                whole += &text;
            } else {
                for line in text.split_inclusive('\n') {
                    if pattern.search(line)?.is_some() {
                        return Ok(true);
                    }
                }
            }
            bytes.clear();
        }
        Ok(self.args.read_whole_file && pattern.search(&whole)?.is_some())
    }
}

fn from_start(text: &str) -> Result<TextPattern> {
    Ok(TextPattern::for_files(&format!(r"\A(?:{text})"), false)?)
}

fn any_matches(patterns: &[NamePattern], name: &str) -> Result<bool> {
    patterns.iter().try_fold(false, |any, pattern| {
        Ok(any
            || match pattern {
                NamePattern::Shell(pattern) => pattern.matches(name),
                NamePattern::Regex(pattern) => pattern.search(name)?.is_some(),
            })
    })
}

/// A bound is the least value or, if it is negative, the most.
fn is_within(bound: Option<i64>, value: f64) -> bool {
    bound.is_none_or(|bound| match bound {
        0.. => value >= bound as f64,
        _ => value <= -(bound as f64),
    })
}

fn amount(name: &str, given: Option<&str>, units: Units) -> Result<Option<i64>> {
    let parse = |given: &str| {
        let text = given.to_ascii_lowercase();
        let with_unit = units
            .iter()
            .find_map(|(unit, factor)| Some((text.strip_suffix(unit)?, *factor)));
        let (number, factor) = with_unit.unwrap_or((&text, 1));
        let value = number
            .parse::<i64>()
            .map(|number| number.saturating_mul(factor));
        value.map_err(|_| {
            let units = units.map(|(unit, _)| unit).join(", ");
            Error::new(format!(
                "`{name}` must be a whole number, perhaps with one of {units}; not {given:?}"
            ))
        })
    };
    given.map(parse).transpose()
}
