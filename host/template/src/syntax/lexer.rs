//! Cutting a template into tokens, and applying whitespace control to the text between tags.

use std::cmp::Reverse;

use super::file_syntax::FileSyntax;
use super::limits::{MAX_BRACKETS, too_deep};
use super::{Parsed, literals, mistake};

/// The operators and punctuation. Longer ones come first, so that `**` is not read as two `*`.
const SYMBOLS: [&str; 26] = [
    "**", "//", "==", "!=", "<=", ">=", "(", ")", "[", "]", "{", "}", ".", ",", "|", ":", "=", "~",
    "+", "-", "*", "/", "%", "<", ">", ";",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Text outside tags.
    Text,
    /// `{{`
    OutputStart,
    /// `}}`
    OutputEnd,
    /// `{%`, or the prefix of a line statement.
    StatementStart,
    /// `%}`, or the end of a line statement.
    StatementEnd,
    /// A name or a keyword. Jinja reserves no words.
    Name,
    Integer,
    Float,
    /// A string with its quotes, and its escapes as written.
    Quoted,
    Symbol,
    /// The last token of every template.
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: usize,
}

impl Token<'_> {
    /// Returns whether this is the given keyword or symbol.
    pub fn is(&self, word: &str) -> bool {
        matches!(self.kind, Kind::Name | Kind::Symbol) && self.text == word
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Output,
    Statement,
    Comment,
    LineStatement,
    LineComment,
    /// A whole condition, which has no delimiters.
    Bare,
}

struct Lexer<'a> {
    source: &'a str,
    syntax: &'a FileSyntax,
    /// The offset of what is still to be read.
    at: usize,
    line: usize,
    tokens: Vec<Token<'a>>,
}

/// Returns the tokens of `source`, whose lines end in `\n`. Their brackets are balanced.
pub fn tokenize<'a>(
    source: &'a str,
    line: usize,
    syntax: &'a FileSyntax,
    is_expression: bool,
) -> Parsed<Vec<Token<'a>>> {
    let mut lexer = Lexer {
        source,
        syntax,
        at: 0,
        line,
        tokens: Vec::new(),
    };
    if is_expression {
        lexer.inside(Tag::Bare)?;
    } else {
        lexer.template()?;
    }
    lexer.push(Kind::End, 0);
    Ok(lexer.tokens)
}

/// Returns whether Python takes the character for whitespace, as it does a no-break space.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

fn skip_spaces(text: &str) -> &str {
    text.trim_start_matches(is_space)
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    /// Moves on to `rest`, which is an end of the source.
    fn skip_to(&mut self, rest: &str) {
        let end = self.source.len() - rest.len();
        let skipped = self.source[self.at..end].bytes();
        self.line += skipped.filter(|byte| *byte == b'\n').count();
        self.at = end;
    }

    fn push(&mut self, kind: Kind, length: usize) {
        let ((text, rest), line) = (self.rest().split_at(length), self.line);
        if kind != Kind::Text || length > 0 {
            self.tokens.push(Token { kind, text, line });
        }
        self.skip_to(rest);
    }

    fn starts_line(&self, at: usize) -> bool {
        at == 0 || self.source.as_bytes()[at - 1] == b'\n'
    }

    fn template(&mut self) -> Parsed<()> {
        let syntax = self.syntax;
        let [block, variable, comment] =
            [&syntax.block, &syntax.variable, &syntax.comment].map(|it| &it[0]);
        if block == variable || block == comment || variable == comment {
            return mistake(
                self.line,
                "blocks, variables and comments need different start strings",
            );
        }
        let mut openers = vec![
            (variable.as_str(), Tag::Output),
            (&*syntax.line_statement, Tag::LineStatement),
            (&*syntax.line_comment, Tag::LineComment),
            (comment, Tag::Comment),
            (block, Tag::Statement),
        ];
        openers.retain(|(opener, _)| !opener.is_empty());
        openers.sort_by_key(|(opener, _)| Reverse(opener.len()));
        while let Some((tag, start, inside)) = self.next_tag(&openers) {
            let inside = self.text_before(tag, start, inside);
            self.tag(tag, inside)?;
        }
        self.push(Kind::Text, self.rest().len());
        Ok(())
    }

    /// Returns the next tag, where it starts, and the source after its opener.
    fn next_tag(&self, openers: &[(&str, Tag)]) -> Option<(Tag, usize, &'a str)> {
        let bytes = self.source.as_bytes();
        for at in self.at..bytes.len() {
            for (opener, tag) in openers {
                if bytes[at] == opener.as_bytes()[0]
                    && bytes[at..].starts_with(opener.as_bytes())
                    && let Some(start) = self.start_of(*tag, at)
                {
                    return Some((*tag, start, &self.source[at + opener.len()..]));
                }
            }
        }
        None
    }

    /// Returns where a tag starts whose opener is at `at`. A line's tag takes in its indentation.
    fn start_of(&self, tag: Tag, at: usize) -> Option<usize> {
        let text = &self.source[self.at..at];
        match tag {
            Tag::LineStatement => {
                let start = self.at + text.trim_end_matches([' ', '\t', '\x0b']).len();
                self.starts_line(start).then_some(start)
            }
            Tag::LineComment => {
                let start = self.at + text.trim_end_matches(|c| is_space(c) && c != '\n').len();
                let follows_space = self.source[..start].ends_with(is_space);
                (self.starts_line(start) || !follows_space).then_some(start)
            }
            _ => Some(at),
        }
    }

    /// Reads the text up to a tag at `start`. Returns `inside` without the tag's `-` or `+`.
    fn text_before(&mut self, tag: Tag, start: usize, inside: &'a str) -> &'a str {
        let mut text = &self.source[self.at..start];
        if inside.starts_with('-') {
            text = text.trim_end_matches(is_space);
        } else if self.syntax.lstrip_blocks && tag != Tag::Output && !inside.starts_with('+') {
            let unindented = text.trim_end_matches(|c| is_space(c) && c != '\n');
            if self.starts_line(self.at + unindented.len()) {
                text = unindented;
            }
        }
        self.push(Kind::Text, text.len());
        self.skip_to(&self.source[start..]);
        inside.strip_prefix(['-', '+']).unwrap_or(inside)
    }

    fn tag(&mut self, tag: Tag, inside: &'a str) -> Parsed<()> {
        let opener_length = self.rest().len() - inside.len();
        match tag {
            Tag::Comment => return self.comment(inside),
            Tag::LineComment => {
                self.skip_to(&inside[inside.find('\n').unwrap_or(inside.len())..]);
                return Ok(());
            }
            Tag::Statement if let Some(text) = self.after_raw(inside) => return self.raw(text),
            Tag::Output => self.push(Kind::OutputStart, opener_length),
            _ => self.push(Kind::StatementStart, opener_length),
        }
        self.inside(tag)
    }

    /// Returns the source after `text`'s closing delimiter, if it starts with the one of `tag`.
    fn after_closer(&self, tag: Tag, text: &'a str) -> Option<&'a str> {
        let [_, closer] = match tag {
            Tag::Output => &self.syntax.variable,
            Tag::Statement => &self.syntax.block,
            Tag::Comment => &self.syntax.comment,
            Tag::LineStatement | Tag::LineComment | Tag::Bare => {
                let next = skip_spaces(text);
                let newline = text[..text.len() - next.len()].rfind('\n');
                return match newline {
                    _ if next.is_empty() => Some(next),
                    Some(at) if tag != Tag::Bare => Some(&text[at + 1..]),
                    _ => None,
                };
            }
        };
        let after = |sign: &str| text.strip_prefix(sign)?.strip_prefix(closer.as_str());
        if let Some(rest) = after("-") {
            Some(skip_spaces(rest))
        } else if tag == Tag::Output {
            after("")
        } else if self.syntax.trim_blocks {
            after("+").or_else(|| after("").map(|rest| rest.strip_prefix('\n').unwrap_or(rest)))
        } else {
            after("+").or_else(|| after(""))
        }
    }

    fn comment(&mut self, inside: &'a str) -> Parsed<()> {
        let mut ends = inside.char_indices().map(|(at, _)| &inside[at..]);
        match ends.find_map(|end| self.after_closer(Tag::Comment, end)) {
            Some(rest) => self.skip_to(rest),
            // Jinja overlooks an opener that is the last thing in the template.
            None if inside.is_empty() => self.skip_to(inside),
            None => return self.unclosed("comment", &self.syntax.comment[1]),
        }
        Ok(())
    }

    /// Returns the source after the tag, if it is `raw`. That one never swallows a newline.
    fn after_raw(&self, inside: &'a str) -> Option<&'a str> {
        let closer = self.syntax.block[1].as_str();
        let end = skip_spaces(skip_spaces(inside).strip_prefix("raw")?);
        match end.strip_prefix('-').and_then(|it| it.strip_prefix(closer)) {
            Some(rest) => Some(skip_spaces(rest)),
            None => end.strip_prefix(closer),
        }
    }

    fn raw(&mut self, text: &'a str) -> Parsed<()> {
        let opener = self.syntax.block[0].as_str();
        let end = text.char_indices().find_map(|(at, _)| {
            let inside = text[at..].strip_prefix(opener)?;
            let word = skip_spaces(inside.strip_prefix(['-', '+']).unwrap_or(inside));
            let closer = skip_spaces(word.strip_prefix("endraw")?);
            Some((at, inside, self.after_closer(Tag::Statement, closer)?))
        });
        if end.is_none() && !text.is_empty() {
            return self.unclosed("`raw`", "endraw");
        }
        self.skip_to(text);
        if let Some((length, inside, rest)) = end {
            self.text_before(Tag::Statement, self.at + length, inside);
            self.skip_to(rest);
        }
        Ok(())
    }

    fn unclosed(&self, what: &str, closer: &str) -> Parsed<()> {
        mistake(self.line, format!("this {what} has no `{closer}`"))
    }

    /// Reads the tokens within a tag, and its end. A tag cannot end within brackets.
    fn inside(&mut self, tag: Tag) -> Parsed<()> {
        let (first_line, mut closers) = (self.line, Vec::<(usize, &str)>::new());
        loop {
            let rest = self.rest();
            if closers.is_empty()
                && let Some(after) = self.after_closer(tag, rest)
            {
                match tag {
                    Tag::Bare => {}
                    Tag::Output => self.push(Kind::OutputEnd, rest.len() - after.len()),
                    _ => self.push(Kind::StatementEnd, rest.len() - after.len()),
                }
                return Ok(());
            }
            if rest.starts_with(is_space) {
                self.skip_to(skip_spaces(rest));
                continue;
            }
            if rest.is_empty() {
                let (line, closer) = closers.pop().unwrap_or(match tag {
                    Tag::Output => (first_line, &self.syntax.variable[1]),
                    _ => (first_line, &self.syntax.block[1]),
                });
                return mistake(
                    line,
                    format!("unexpected end of input, expected `{closer}`"),
                );
            }
            let (kind, length) = self.word(rest)?;
            match &rest[..length] {
                "(" => closers.push((self.line, ")")),
                "[" => closers.push((self.line, "]")),
                "{" => closers.push((self.line, "}")),
                found @ (")" | "]" | "}") => match closers.pop() {
                    Some((_, closer)) if closer == found => {}
                    Some((_, closer)) => {
                        let problem = format!("unexpected `{found}`, expected `{closer}`");
                        return mistake(self.line, problem);
                    }
                    None => return mistake(self.line, format!("unexpected `{found}`")),
                },
                _ => {}
            }
            if closers.len() > MAX_BRACKETS {
                return too_deep(self.line);
            }
            self.push(kind, length);
        }
    }

    /// Returns the kind and the length of the token that `rest` starts with.
    fn word(&self, rest: &str) -> Parsed<(Kind, usize)> {
        if rest.starts_with(|c: char| c.is_ascii_digit()) {
            // `pairs.0.1` has two indexes, and no float.
            let is_index = self.source[..self.at].ends_with('.');
            return match literals::float_length(rest) {
                Some(length) if !is_index => Ok((Kind::Float, length)),
                _ => literals::integer_length(rest, self.line).map(|it| (Kind::Integer, it)),
            };
        }
        if rest.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) {
            let after = rest.trim_start_matches(unicode_ident::is_xid_continue);
            return Ok((Kind::Name, rest.len() - after.len()));
        }
        if rest.starts_with(['\'', '"']) {
            return match literals::quoted_length(rest) {
                Some(length) => Ok((Kind::Quoted, length)),
                None => mistake(self.line, "a string has no closing quote"),
            };
        }
        match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => Ok((Kind::Symbol, symbol.len())),
            None => mistake(self.line, "unexpected character"),
        }
    }
}
