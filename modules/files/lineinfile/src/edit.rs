//! From a file's old bytes to its new ones. Other lines stay byte for byte.

use std::borrow::Cow;

use python_regex::LinePattern;
use text_file::{Change, Line, line_at, lines_with, splice, without_ending};
use wexec_sdk::Result;

use crate::Args;

pub struct Edit<'a> {
    line: &'a str,
    sought: Option<Matcher<'a>>,
    place: Place<'a>,
    backrefs: bool,
    first_match: bool,
}

/// The place for a line that is missing.
enum Place<'a> {
    Start,
    End,
    Before(Matcher<'a>),
    After(Matcher<'a>),
}

enum Matcher<'a> {
    Text(&'a [u8]),
    Pattern(Box<LinePattern>),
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

    /// Returns the change that puts the line in, or `None` if it is there already.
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
        let present = match matched {
            Some(line) => Some(line),
            None => self.same_line(old)?,
        };
        let (range, message) = match present {
            Some(line) if *line.bytes == *new => return Ok(None),
            Some(line) => (line.start..line.end(), "line replaced"),
            None => {
                let at = self.position(old)?;
                let follows = at < old.len() && self.is_same(line_at(old, at));
                if follows && matches!(self.place, Place::After(_)) {
                    return Ok(None);
                }
                (at..at, "line added")
            }
        };
        Ok(Some(Change {
            content: splice(old, range, &new),
            message: message.to_owned(),
        }))
    }

    /// Returns the change that removes the matching lines, if there are any, and their number.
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

    /// The last line that equals the wanted one. `firstmatch` ends the search at the first anchor.
    fn same_line<'t>(&self, text: &'t [u8]) -> Result<Option<Line<'t>>> {
        let mut end = text.len();
        if let Place::Before(anchor) | Place::After(anchor) = &self.place
            && self.first_match
        {
            for line in lines_with(text, anchor.required_text()) {
                if !self.is_same(line) && anchor.matches(line)? {
                    end = line.start;
                    break;
                }
            }
        }
        let lines = lines_with(&text[..end], self.content());
        Ok(lines.filter(|line| self.is_same(*line)).last())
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
        Ok(Matcher::Pattern(LinePattern::new(text)?.into()))
    }

    fn required_text(&self) -> &[u8] {
        match self {
            Matcher::Text(text) => text,
            Matcher::Pattern(pattern) => pattern.required_text(),
        }
    }

    fn matches(&self, line: Line) -> Result<bool> {
        Ok(match self {
            Matcher::Text(text) => memchr::memmem::find(line.bytes, text).is_some(),
            Matcher::Pattern(pattern) => pattern.is_match(line.bytes)?,
        })
    }

    fn expand(&self, line: Line, template: &str) -> Result<Option<Vec<u8>>> {
        Ok(match self {
            Matcher::Text(_) => None,
            Matcher::Pattern(pattern) => pattern.expand(line.bytes, template)?,
        })
    }
}
