//! From a file's old bytes to its new ones. Other lines stay byte for byte.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::Finder;
use python_regex::LinePattern;
use wexec_sdk::Result;

use crate::Args;
use crate::text::{self, Line, lines, usual_ending, without_ending};

pub struct Edit<'a> {
    line: &'a str,
    sought: Option<Matcher<'a>>,
    place: Place<'a>,
    backrefs: bool,
    first_match: bool,
}

pub struct Change {
    pub content: Vec<u8>,
    pub message: String,
    pub removed: usize,
}

/// Where a missing line goes.
enum Place<'a> {
    Start,
    End,
    Before(Matcher<'a>),
    After(Matcher<'a>),
}

enum Matcher<'a> {
    Text(Box<Finder<'a>>),
    /// Only a pattern that mentions a carriage return is shown the one of a CRLF ending.
    Pattern {
        pattern: Box<LinePattern>,
        sees_return: bool,
    },
}

impl<'a> Edit<'a> {
    pub fn new(args: &'a Args) -> Result<Edit<'a>> {
        let sought = match (&args.regexp, &args.search_string) {
            (Some(pattern), _) => Some(Matcher::pattern(pattern)?),
            (_, text) => text
                .as_ref()
                .map(|text| Matcher::Text(Finder::new(text).into())),
        };
        let given = |text: &'a Option<String>| text.as_deref().filter(|text| !text.is_empty());
        let place = match (given(&args.insertbefore), given(&args.insertafter)) {
            (Some("BOF"), _) | (_, Some("BOF")) => Place::Start,
            (Some(pattern), _) => Place::Before(Matcher::pattern(pattern)?),
            (None, None | Some("EOF")) => Place::End,
            (None, Some(pattern)) => Place::After(Matcher::pattern(pattern)?),
        };
        Ok(Edit {
            line: args.line.as_deref().unwrap_or_default(),
            sought,
            place,
            backrefs: args.backrefs,
            first_match: args.firstmatch,
        })
    }

    /// `None` if the line is there already.
    pub fn keep(&self, old: &[u8]) -> Result<Option<Change>> {
        let matched = match &self.sought {
            Some(matcher) => self.find(matcher, old)?,
            None => None,
        };
        let mut new = Cow::from(self.line.as_bytes());
        if self.backrefs {
            let (Some(line), Some(matcher)) = (matched, &self.sought) else {
                return Ok(None);
            };
            new = matcher.expand(line, self.line)?.map_or(new, Cow::from);
        }
        let Some(line) = matched.or_else(|| lines(old).filter(|line| self.is_same(*line)).last())
        else {
            let at = self.position(old)?;
            return Ok(Some(splice(
                old,
                at..at,
                &ended(&new, usual_ending(old)),
                "line added",
            )));
        };
        let new = ended(&new, line.ending().unwrap_or(usual_ending(old)));
        Ok((new != line.bytes).then(|| splice(old, line.start..line.end(), &new, "line replaced")))
    }

    /// `None` if no line matches.
    pub fn remove(&self, old: &[u8]) -> Result<Option<Change>> {
        let (mut content, mut copied, mut removed) = (Vec::new(), 0, 0);
        for line in lines(old) {
            if self
                .sought
                .as_ref()
                .map_or_else(|| Ok(self.is_same(line)), |matcher| matcher.matches(line))?
            {
                content.reserve_exact(old.len() - copied);
                content.extend_from_slice(&old[copied..line.start]);
                (copied, removed) = (line.end(), removed + 1);
            }
        }
        Ok((removed > 0).then(|| {
            content.extend_from_slice(&old[copied..]);
            let message = format!("{removed} line(s) removed");
            Change {
                content,
                message,
                removed,
            }
        }))
    }

    fn is_same(&self, line: Line) -> bool {
        without_ending(line.bytes) == without_ending(self.line.as_bytes())
    }

    fn find<'t>(&self, matcher: &Matcher, text: &'t [u8]) -> Result<Option<Line<'t>>> {
        let mut found = None;
        for line in lines(text) {
            if matcher.matches(line)? {
                found = Some(line);
                if self.first_match {
                    break;
                }
            }
        }
        Ok(found)
    }

    fn position(&self, text: &[u8]) -> Result<usize> {
        let found = match &self.place {
            Place::Start => Some(text::start(text)),
            Place::End => None,
            Place::Before(matcher) => self.find(matcher, text)?.map(|line| line.start),
            Place::After(matcher) => self.find(matcher, text)?.map(Line::end),
        };
        Ok(found.unwrap_or(text.len()))
    }
}

impl Matcher<'_> {
    fn pattern(text: &str) -> Result<Self> {
        Ok(Matcher::Pattern {
            pattern: LinePattern::new(text)?.into(),
            sees_return: ["\r", r"\r", r"\x0d", r"\x0D", r"\015"]
                .iter()
                .any(|spelling| text.contains(spelling)),
        })
    }

    fn view<'t>(&self, line: Line<'t>) -> Cow<'t, [u8]> {
        match self {
            Matcher::Pattern {
                sees_return: false, ..
            } => line.as_unix(),
            _ => line.bytes.into(),
        }
    }

    fn matches(&self, line: Line) -> Result<bool> {
        Ok(match self {
            Matcher::Text(finder) => finder.find(line.bytes).is_some(),
            Matcher::Pattern { pattern, .. } => pattern.is_match(&self.view(line))?,
        })
    }

    fn expand(&self, line: Line, template: &str) -> Result<Option<Vec<u8>>> {
        Ok(match self {
            Matcher::Text(_) => None,
            Matcher::Pattern { pattern, .. } => pattern.expand(&self.view(line), template)?,
        })
    }
}

fn ended(line: &[u8], ending: &[u8]) -> Vec<u8> {
    match line {
        [.., b'\r', b'\n'] => line.to_vec(),
        [.., b'\r'] => [line, b"\n"].concat(),
        [content @ .., b'\n'] | content => [content, ending].concat(),
    }
}

fn splice(old: &[u8], range: Range<usize>, line: &[u8], message: &str) -> Change {
    let before = &old[..range.start];
    let lacks_ending = before.len() > text::start(old) && !before.ends_with(b"\n");
    let ending = if lacks_ending { usual_ending(old) } else { b"" };
    Change {
        content: [before, ending, line, &old[range.end..]].concat(),
        message: message.to_owned(),
        removed: 0,
    }
}
