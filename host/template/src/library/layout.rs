//! Filters that lay a text out in lines.

use super::given::*;
use super::{Args, Context, Filter, Result, patterns};
use crate::ops;
use wexec_vars::Value;

pub const FILTERS: &[Filter] = &[
    Filter::pure("indent", indent),
    Filter::pure("truncate", truncate),
    Filter::pure("wordwrap", wordwrap),
    Filter::pure("comment", comment),
];

fn indent(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width {
        Some(Value::Text(margin)) => margin.to_string(),
        width => " ".repeat(width.size_or(4)?),
    };
    let (text, first, blank) = (
        string(&text)?.to_string() + "\n",
        first.flag(false)?,
        blank.flag(false)?,
    );
    let lines = wexec_manifest::splitlines(&text, false)
        .enumerate()
        .map(|(index, line)| {
            let is_indented = if index == 0 {
                first
            } else {
                blank || !line.is_empty()
            };
            Ok([if is_indented { &margin } else { "" }, line].concat())
        });
    joined(lines, "\n").map(Value::from)
}

/// Returns where the text's first `count` characters end.
fn after(text: &str, count: usize) -> usize {
    text.char_indices()
        .nth(count)
        .map_or(text.len(), |(at, _)| at)
}

fn truncate(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [length, kill_words, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let (text, length, end) = (&**string(&text)?, length.size_or(255)?, end.text_or("...")?);
    let room = (length.checked_sub(end.chars().count()))
        .ok_or_else(|| failure("the length is less than that of the end"))?;
    if text.chars().count() <= length + leeway.size_or(5)? {
        return Ok(text.into());
    }
    let kept = &text[..after(text, room)];
    Ok(match kept.rsplit_once(' ') {
        Some((words, _)) if !kill_words.flag(false)? => [words, &end].concat().into(),
        _ => [kept, &end].concat().into(),
    })
}

/// Splits a line into runs of spaces, and words or their hyphenated parts.
fn chunks(line: &str, at_hyphens: bool) -> Result<Vec<&str>> {
    let (mut chunks, mut start) = (Vec::new(), 0);
    let hyphen = patterns::compiled(
        r"\A(?:.*(?:[^\W\d]{2}|[^\W\d]-[^\W\d])-\n[^\W\d]-?[^\W\d]|.*[\w!\x22'&.,?]\n--+\w|.*[\w!\x22'&.,?]--+\n\w)",
        false,
        false,
    )?;
    let is_space = |c: char| c.is_ascii_whitespace();
    for (at, _) in line.char_indices().skip(1) {
        let (before, rest) = line.split_at(at);
        let is_break = before.ends_with(is_space) != rest.starts_with(is_space)
            || at_hyphens && (before.ends_with('-') || rest.starts_with('-')) && {
                let around = [
                    &before[before.floor_char_boundary(at.saturating_sub(16))..],
                    "\n",
                    &rest[..after(rest, 16)],
                ]
                .concat();
                hyphen.search(&around).map_err(failure)?.is_some()
            };
        if is_break {
            chunks.push(&line[std::mem::replace(&mut start, at)..at]);
        }
    }
    chunks.push(&line[start..]);
    Ok(chunks)
}

fn wordwrap(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [width, breaks_long, newline, at_hyphens] = args.bind([
        "width",
        "break_long_words",
        "wrapstring",
        "break_on_hyphens",
    ])?;
    let (width, breaks_long, at_hyphens) = (
        width.size_or(79)?,
        breaks_long.flag(true)?,
        at_hyphens.flag(true)?,
    );
    if width == 0 {
        return fail("the width must be at least 1");
    }
    let is_blank = |chunk: &mut &str| chunk.trim_start().is_empty();
    let mut lines = Vec::new();
    for paragraph in wexec_manifest::splitlines(string(&text)?, false) {
        let (mut pending, first) = (chunks(paragraph, at_hyphens)?, lines.len());
        pending.reverse();
        while !pending.is_empty() {
            pending.pop_if(|chunk| lines.len() > first && is_blank(chunk));
            let (mut line, mut room) = (Vec::new(), width);
            while let Some(chunk) = pending.pop_if(|chunk| after(chunk, room) == chunk.len()) {
                room -= chunk.chars().count();
                line.push(chunk);
            }
            if let Some(long) = pending.pop_if(|chunk| {
                after(chunk, width) < chunk.len() && (breaks_long || line.is_empty())
            }) {
                let fitting = if breaks_long {
                    &long[..after(long, room)]
                } else {
                    long
                };
                let hyphen = fitting.rfind('-').filter(|at| {
                    breaks_long && at_hyphens && fitting[..*at].contains(|c| c != '-')
                });
                let (start, rest) = long.split_at(hyphen.map_or(fitting.len(), |at| at + 1));
                line.push(start);
                if !rest.is_empty() {
                    pending.push(rest);
                }
            }
            line.pop_if(is_blank);
            if !line.is_empty() {
                lines.push(line.concat());
            }
        }
        lines.resize(lines.len().max(first + 1), String::new());
    }
    joined(lines.into_iter().map(Ok), &newline.text_or("\n")?).map(Value::from)
}

fn comment(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [
        style,
        decoration,
        beginning,
        end,
        prefix,
        prefix_count,
        postfix,
        postfix_count,
        newline,
    ] = args.bind([
        "style",
        "decoration",
        "beginning",
        "end",
        "prefix",
        "prefix_count",
        "postfix",
        "postfix_count",
        "newline",
    ])?;
    let (open, mark, close) = match &*style.text_or("plain")? {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => return fail("the style must be plain, erlang, c, cblock or xml"),
    };
    let (mark, newline) = (decoration.text_or(mark)?, newline.text_or("\n")?);
    let (prefix, postfix) = (
        prefix.text_or(mark.trim_end())?,
        postfix.text_or(mark.trim_end())?,
    );
    let (open, close) = (beginning.text_or(open)?, end.text_or(close)?);
    let prefix_count = if prefix.is_empty() {
        0
    } else {
        prefix_count.size_or(1)?
    };
    let postfix_count = postfix_count.size_or(1)?;
    ops::bounded(prefix_count + postfix_count, ops::MAX_ITEMS)?;
    let text = string(&text)?;
    let mut body = text.split(&newline).peekable();
    let body = std::iter::from_fn(|| match body.next()? {
        "" if body.peek().is_some() => Some(mark.trim_end().to_owned()),
        line => Some([&mark, line].concat()),
    });
    let lines = (!open.is_empty())
        .then_some(open)
        .into_iter()
        .chain(std::iter::repeat_n(
            if prefix == newline {
                String::new()
            } else {
                prefix
            },
            prefix_count,
        ))
        .chain(body)
        .chain(std::iter::repeat_n(postfix, postfix_count))
        .chain((!close.is_empty()).then_some(close));
    joined(lines.map(Ok), &newline).map(Value::from)
}
