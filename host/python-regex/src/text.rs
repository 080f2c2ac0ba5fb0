//! Patterns for whole texts, in Unicode.

use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::{Captures, Regex, RegexBuilder, RegexInput, RuntimeError};

use crate::{Error, ErrorKind, syntax, template};

/// The steps back that a search may take, and how many more for each byte of its text. That is
/// far more than ordinary searches take, and stops one that grows exponentially.
const MAX_STEPS: usize = 100_000_000;
const MAX_STEPS_PER_BYTE: usize = 1000;
/// The limit is fixed when a pattern is compiled, so a search that needs more compiles it again.
const FIRST_STEPS: usize = 1_000_000;
/// How many characters [`in_runs`] takes at a time.
const RUN_LENGTH: usize = 300;

/// A pattern to search Unicode text with.
pub struct TextPattern {
    source: String,
    first_steps: usize,
    regex: Regex,
    /// The other variants that have been needed, by [`Variant::index`].
    variants: [OnceLock<Option<Regex>>; 4],
}

/// A way to compile a pattern.
#[derive(Clone, Copy, Default)]
struct Variant {
    /// Matching `$` before a final newline takes a look-ahead, so only such a text pays for it.
    has_final_newline: bool,
    is_not_empty: bool,
    /// Whether [`in_runs`] rewrites it. Only a search that overflows needs that, so it is not kept.
    is_in_runs: bool,
}

impl Variant {
    fn index(self) -> usize {
        usize::from(self.has_final_newline) * 2 + usize::from(self.is_not_empty)
    }

    fn compile(self, source: &str, max_steps: usize) -> Result<Regex, String> {
        let dollar = if self.has_final_newline {
            r"(?=$|\n\z)"
        } else {
            "$"
        };
        let mut translated = syntax::translate(source, dollar, false)?;
        if self.is_in_runs {
            translated = in_runs(&translated);
        }
        RegexBuilder::new(&translated)
            .backtrack_limit(max_steps)
            .find_not_empty(self.is_not_empty)
            .build()
            .map_err(|why| why.to_string())
    }
}

/// Spells `.*` as `(?:.{300})*.{0,299}`, and likewise any greedy repeat of a class of characters.
///
/// Both try the same lengths in the same order. But fancy-regex notes a way back at each turn, and
/// has room for only a million of them.
fn in_runs(translated: &str) -> String {
    let (mut out, mut rest) = (String::new(), translated);
    // The translation has left these marks, and `]`, only where they have their special meaning.
    while let Some(start) = rest.find(['.', '[', '\\']) {
        out += &rest[..start];
        rest = &rest[start..];
        let length = match rest.as_bytes() {
            [b'[', ..] => rest.find(']').map_or(rest.len(), |end| end + 1),
            [b'\\', class, ..] if b"dDsSwW".contains(class) => 2,
            _ => 1,
        };
        let (class, after) = rest.split_at(length);
        rest = after;
        if let Some(after) = after.strip_prefix(['*', '+'])
            && !after.starts_with(['?', '+'])
        {
            let least = usize::from(rest.starts_with('+'));
            let most = least + RUN_LENGTH - 1;
            out += &format!("(?:{class}{{{RUN_LENGTH}}})*{class}{{{least},{most}}}");
            rest = after;
        } else {
            out += class;
        }
    }
    out + rest
}

/// One match of a [`TextPattern`], with its groups.
pub struct Match<'a>(Captures<'a, str>);

impl<'a> Match<'a> {
    /// Returns where the whole match is.
    pub fn range(&self) -> Range<usize> {
        self.0.get(0).map_or(0..0, |all| all.range())
    }

    /// Returns the text of a group, unless it took no part in the match.
    pub fn group(&self, index: usize) -> Option<&'a str> {
        self.0.get(index).map(|group| group.as_str())
    }
}

impl TextPattern {
    /// Compiles a pattern, with Python's flags `IGNORECASE` and `MULTILINE`.
    pub fn new(text: &str, ignore_case: bool, multiline: bool) -> Result<TextPattern, Error> {
        TextPattern::build(text, ignore_case, multiline, FIRST_STEPS)
    }

    /// Compiles a pattern with no limit on steps, for a module, whose call has limits of its own.
    pub fn for_files(text: &str, multiline: bool) -> Result<TextPattern, Error> {
        TextPattern::build(text, false, multiline, usize::MAX)
    }

    fn build(
        text: &str,
        ignore_case: bool,
        multiline: bool,
        first_steps: usize,
    ) -> Result<TextPattern, Error> {
        let flags = [(ignore_case, "(?i)"), (multiline, "(?m)"), (true, text)];
        let source: String = flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, flag)| *flag)
            .collect();
        let invalid = |why| Error::new(ErrorKind::Pattern, text, why);
        Ok(TextPattern {
            first_steps,
            regex: (Variant::default().compile(&source, first_steps)).map_err(invalid)?,
            source,
            variants: Default::default(),
        })
    }

    /// Returns how many groups there are, besides the whole match.
    pub fn groups(&self) -> usize {
        self.regex.captures_len() - 1
    }

    /// Returns the index of a group, given its name or number.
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

    /// Returns the first match.
    pub fn search<'a>(&self, text: &'a str) -> Result<Option<Match<'a>>, Error> {
        self.find_all(text).next().transpose()
    }

    /// Returns every match. As in Python, an empty match may follow right after another match, and
    /// a longer match may start where an empty one was.
    pub fn find_all<'a>(&self, text: &'a str) -> impl Iterator<Item = Result<Match<'a>, Error>> {
        let has_final_newline =
            text.ends_with('\n') && self.source.contains('$') && !self.source.contains("(?m)");
        let search = move |start: usize, is_not_empty: bool| {
            let input = RegexInput::new(text).from_pos(start).anchored(is_not_empty);
            self.find(
                Variant {
                    has_final_newline,
                    is_not_empty,
                    is_in_runs: false,
                },
                input,
            )
        };
        let mut last = Some(None);
        std::iter::from_fn(move || {
            let found = match last.take()? {
                None => search(0, false),
                Some(Range { start, end }) if start < end => search(end, false),
                Some(Range { end, .. }) => match search(end, true) {
                    Ok(None) => search(end + text[end..].chars().next()?.len_utf8(), false),
                    longer => longer,
                },
            };
            if let Ok(Some(found)) = &found {
                last = Some(Some(found.range()));
            }
            found.transpose()
        })
    }

    fn find<'a>(
        &self,
        variant: Variant,
        input: RegexInput<'a, str>,
    ) -> Result<Option<Match<'a>>, Error> {
        let regex = match variant.index() {
            0 => Some(&self.regex),
            index => (self.variants[index])
                .get_or_init(|| variant.compile(&self.source, self.first_steps).ok())
                .as_ref(),
        };
        // A pattern that matches only nothing has no variant that is not empty.
        let Some(regex) = regex.or((!variant.is_not_empty).then_some(&self.regex)) else {
            return Ok(None);
        };
        let failed = |why: String| Error::new(ErrorKind::GaveUp, &self.source, why);
        let again = |is_in_runs| {
            let more = MAX_STEPS_PER_BYTE.saturating_mul(input.haystack().len());
            let steps = MAX_STEPS.saturating_add(more).max(self.first_steps);
            let variant = Variant {
                is_in_runs,
                ..variant
            };
            let regex = variant.compile(&self.source, steps).map_err(failed)?;
            Ok::<_, Error>(regex.captures_input(input.clone()))
        };
        let mut found = regex.captures_input(input.clone());
        if let Err(fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded)) = found {
            found = again(false)?;
        }
        if let Err(fancy_regex::Error::RuntimeError(RuntimeError::StackOverflow)) = found {
            found = again(true)?;
        }
        Ok(found.map_err(|why| failed(why.to_string()))?.map(Match))
    }

    /// Returns `template` with `\1` and `\g<name>` filled in.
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
            .map_err(|why| Error::new(ErrorKind::Replacement, template, why))
    }
}
