//! Patterns for whole texts, in Unicode.

use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::{Captures, Regex, RegexBuilder};

use crate::{Error, syntax, template};

const MOST_BACKTRACKS: usize = 1_000_000;

pub struct TextPattern {
    most_backtracks: usize,
    source: String,
    regex: Regex,
    /// Matching `$` before a final newline takes backtracking, so only such a text pays for it.
    for_final_newline: OnceLock<Option<Regex>>,
}

pub struct Match<'a>(Captures<'a, str>);

impl<'a> Match<'a> {
    pub fn range(&self) -> Range<usize> {
        self.0.get(0).map_or(0..0, |all| all.range())
    }

    pub fn group(&self, index: usize) -> Option<&'a str> {
        self.0.get(index).map(|group| group.as_str())
    }
}

fn compile(source: &str, dollar: &str, most_backtracks: usize) -> Result<Regex, String> {
    RegexBuilder::new(&syntax::translate(source, dollar, false)?)
        .backtrack_limit(most_backtracks)
        .build()
        .map_err(|why| why.to_string())
}

impl TextPattern {
    pub fn new(text: &str, ignore_case: bool, multiline: bool) -> Result<TextPattern, Error> {
        TextPattern::build(text, ignore_case, multiline, MOST_BACKTRACKS)
    }

    /// For a module: a search backtracks at each byte of a file, and the call's limits bound it.
    pub fn for_files(text: &str, multiline: bool) -> Result<TextPattern, Error> {
        TextPattern::build(text, false, multiline, usize::MAX)
    }

    fn build(
        text: &str,
        ignore_case: bool,
        multiline: bool,
        most_backtracks: usize,
    ) -> Result<TextPattern, Error> {
        let flags = [(ignore_case, "(?i)"), (multiline, "(?m)"), (true, text)];
        let source: String = flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, flag)| *flag)
            .collect();
        let invalid = |why| {
            Error(format!(
                "the regular expression `{text}` is not valid: {why}"
            ))
        };
        Ok(TextPattern {
            most_backtracks,
            regex: compile(&source, "$", most_backtracks).map_err(invalid)?,
            source,
            for_final_newline: OnceLock::new(),
        })
    }

    /// How many groups there are, besides the whole match.
    pub fn groups(&self) -> usize {
        self.regex.captures_len() - 1
    }

    /// The index of a group, given its name or number.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        let named = || {
            self.regex
                .capture_names()
                .position(|known| known == Some(name))
        };
        name.parse()
            .ok()
            .or_else(named)
            .filter(|index| *index <= self.groups())
    }

    pub fn search<'a>(&self, text: &'a str) -> Result<Option<Match<'a>>, Error> {
        self.find_all(text).next().transpose()
    }

    /// As in Python, an empty match may follow right after another match.
    pub fn find_all<'a>(&self, text: &'a str) -> impl Iterator<Item = Result<Match<'a>, Error>> {
        let special = text.ends_with('\n').then(|| {
            self.for_final_newline.get_or_init(|| {
                let differs = self.source.contains('$') && !self.source.contains("(?m)");
                differs
                    .then(|| compile(&self.source, r"(?:$|(?=\n\z))", self.most_backtracks).ok())?
            })
        });
        let regex = special.and_then(Option::as_ref).unwrap_or(&self.regex);
        let mut next = Some(0);
        std::iter::from_fn(move || match regex.captures_from_pos(text, next.take()?) {
            Err(why) => Some(Err(Error(format!(
                "searching for `{}` failed: {why}",
                self.source
            )))),
            Ok(found) => {
                let found = Match(found?);
                let range = found.range();
                next = match range.is_empty() {
                    true => text[range.end..]
                        .chars()
                        .next()
                        .map(|c| range.end + c.len_utf8()),
                    false => Some(range.end),
                };
                Some(Ok(found))
            }
        })
    }

    /// `template` with `\1` and `\g<name>` filled in.
    pub fn expand(&self, found: &Match, template: &str) -> Result<String, Error> {
        let group = |name: &str| {
            Some(
                found
                    .group(self.index_of(name)?)
                    .unwrap_or_default()
                    .as_bytes(),
            )
        };
        (template::expand(template, group))
            .and_then(|bytes| String::from_utf8(bytes).map_err(|why| why.to_string()))
            .map_err(|why| Error(format!("the replacement `{template}` is not valid: {why}")))
    }
}
