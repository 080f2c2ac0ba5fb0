//! From a file's old bytes to its new ones. Other lines stay byte for byte.

use std::borrow::Cow;

use python_regex::LinePattern;
use text_file::{Change, Line, lines_with, splice, without_ending};
use wexec_sdk::Result;

use crate::Args;

pub struct Edit<'a> {
    line: &'a str,
    sought: Option<Matcher<'a>>,
    place: Place<'a>,
    backrefs: bool,
    first_match: bool,
}

/// Where a missing line goes.
enum Place<'a> {
    Start,
    End,
    Before(Matcher<'a>),
    After(Matcher<'a>),
}

enum Matcher<'a> {
    Text(&'a [u8]),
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
            (_, text) => text.as_ref().map(|text| Matcher::Text(text.as_bytes())),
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
        if !new.ends_with(b"\n") {
            new.to_mut().push(b'\n');
        }
        let same = || {
            lines_with(old, self.content())
                .filter(|line| self.is_same(*line))
                .last()
        };
        let (range, message) = match matched.or_else(same) {
            Some(line) if *line.bytes == *new => return Ok(None),
            Some(line) => (line.start..line.end(), "line replaced"),
            None => {
                let at = self.position(old)?;
                (at..at, "line added")
            }
        };
        Ok(Some(Change {
            content: splice(old, range, &new),
            message: message.to_owned(),
        }))
    }

    /// `None` if no line matches. Also says how many do.
    pub fn remove(&self, old: &[u8]) -> Result<(Option<Change>, usize)> {
        let (mut content, mut copied, mut removed) = (Vec::new(), 0, 0);
        let sought = self.sought.as_ref();
        for line in lines_with(old, sought.map_or(self.content(), Matcher::required_text)) {
            if sought.map_or_else(|| Ok(self.is_same(line)), |matcher| matcher.matches(line))? {
                content.reserve_exact(old.len() - copied);
                content.extend_from_slice(&old[copied..line.start]);
                (copied, removed) = (line.end(), removed + 1);
            }
        }
        let change = (removed > 0).then(|| {
            content.extend_from_slice(&old[copied..]);
            Change {
                content,
                message: format!("{removed} line(s) removed"),
            }
        });
        Ok((change, removed))
    }

    fn content(&self) -> &[u8] {
        without_ending(self.line.as_bytes())
    }

    fn is_same(&self, line: Line) -> bool {
        line.content() == self.content()
    }

    fn find<'t>(&self, matcher: &Matcher, text: &'t [u8]) -> Result<Option<Line<'t>>> {
        let mut found = None;
        for line in lines_with(text, matcher.required_text()) {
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
            Place::Start => Some(text_file::start(text)),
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

    fn required_text(&self) -> &[u8] {
        match self {
            Matcher::Text(text) => text,
            Matcher::Pattern { pattern, .. } => pattern.required_text(),
        }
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
            Matcher::Text(text) => memchr::memmem::find(line.bytes, text).is_some(),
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
