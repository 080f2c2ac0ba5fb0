use std::ops::Range;
use std::path::PathBuf;

use presence::State;
use python_regex::LinePattern;
use text_file::{Change, EditArgs, Line, line_at, lines, lines_with, splice};
use wexec_sdk::{Outcome, Result, bail, files};

/// Keep a block of lines between two marker lines in a text file.
#[derive(wexec_sdk::Args)]
#[args(exclusive = ["insertbefore", "insertafter"])]
struct Args {
    /// The file. A link is followed.
    #[arg(alias = ["dest", "destfile", "name"])]
    path: PathBuf,
    /// Whether the block must be there.
    #[arg(default = "present")]
    state: State,
    /// The lines between the markers. Without any, the block is removed.
    #[arg(alias = "content", default = "")]
    block: String,
    /// The marker line, with `{mark}` for `marker_begin` or `marker_end`.
    #[arg(default = "# {mark} ANSIBLE MANAGED BLOCK")]
    marker: String,
    /// What `{mark}` is in the first marker.
    #[arg(default = "BEGIN")]
    marker_begin: String,
    /// What `{mark}` is in the last marker.
    #[arg(default = "END")]
    marker_end: String,
    /// Add a missing block after the last line that matches, or with `(?m)` after the first match in the whole file. The default is `EOF`, the end.
    insertafter: Option<String>,
    /// As `insertafter`, but before the match. `BOF` is the start.
    insertbefore: Option<String>,
    /// Keep a blank line before the block, unless it starts the file.
    prepend_newline: bool,
    /// Keep a blank line after the block, unless it ends the file.
    append_newline: bool,
    /// Create a missing file, and its folders.
    create: bool,
    #[arg(flatten)]
    writing: EditArgs,
}

#[wexec_sdk::module(
    write = ["{path}"],
    example = "- blockinfile:\n    path: /etc/hosts\n    block: |\n      192.0.2.1 db1\n      192.0.2.2 db2"
)]
fn blockinfile(args: Args) -> Result<Outcome> {
    if args.state == State::Absent && args.create && !files::exists(&args.path)? {
        return Ok(Outcome::unchanged().msg(format!("File {} not present", args.path.display())));
    }
    let block = Block::new(&args)?;
    let target = args.writing.target(&args.path, args.create);
    let edited = target.edit(|old| {
        let message = match old {
            None => "File created",
            Some(_) if block.body.is_empty() => "Block removed",
            Some(_) => "Block inserted",
        };
        Ok(Some(Change {
            content: block.put_in(old.unwrap_or_default())?,
            message: message.to_owned(),
        }))
    })?;
    Ok(edited.outcome())
}

struct Block<'a> {
    args: &'a Args,
    begin: String,
    end: String,
    body: &'a str,
}

impl Block<'_> {
    fn new(args: &Args) -> Result<Block<'_>> {
        let marker = |mark: &str| {
            let line = args.marker.replace("{mark}", mark);
            line.trim_end_matches(['\r', '\n']).to_owned()
        };
        let (begin, end) = (marker(&args.marker_begin), marker(&args.marker_end));
        let body = if args.state == State::Present {
            &args.block[..]
        } else {
            ""
        };
        for marker in [&begin, &end] {
            text_file::require_one_line("marker", marker)?;
            if !args.marker.is_empty() && body.lines().any(|line| line == marker) {
                bail!(
                    "the marker `{marker}` is a line of the block, so the block could not be found again; choose another `marker`"
                );
            }
        }
        Ok(Block {
            args,
            begin,
            end,
            body,
        })
    }

    fn put_in(&self, old: &[u8]) -> Result<Vec<u8>> {
        let found = self.find(old);
        let ending = found.and_then(|(first, _)| first.ending()).unwrap_or(b"\n");
        let Range { start, end } = match found {
            Some((first, last)) => first.start..last.end(),
            None => self.position(old).map(|at| at..at)?,
        };
        if self.body.is_empty() {
            return Ok([&old[..start], &old[end..]].concat());
        }
        let has_text = |offset| !line_at(old, offset).content().is_empty();
        let mut new = Vec::new();
        if self.args.prepend_newline && start > text_file::start(old) && has_text(start - 1) {
            new.extend(ending);
        }
        new.extend([self.begin.as_bytes(), ending].concat());
        for line in self.body.split_inclusive('\n') {
            new.extend(line.strip_suffix('\n').unwrap_or(line).as_bytes());
            new.extend(if line.ends_with("\r\n") {
                b"\n"
            } else {
                ending
            });
        }
        new.extend([self.end.as_bytes(), ending].concat());
        if self.args.append_newline && end < old.len() && has_text(end) {
            new.extend(ending);
        }
        Ok(splice(old, start..end, &new))
    }

    /// The last pair of markers. One without a partner claims none of the user's lines.
    fn find<'t>(&self, text: &'t [u8]) -> Option<(Line<'t>, Line<'t>)> {
        // As in Ansible, an empty marker is the last blank line, so the block is added each time.
        if self.args.marker.is_empty() {
            return lines(text)
                .filter(|line| line.content().is_empty())
                .last()
                .map(|line| (line, line));
        }
        let (mut open, mut pair) = (None, None);
        for line in lines(text) {
            match open {
                Some(first) if line.content() == self.end.as_bytes() => {
                    (open, pair) = (None, Some((first, line)));
                }
                _ if line.content() == self.begin.as_bytes() => open = Some(line),
                _ => {}
            }
        }
        pair
    }

    fn position(&self, text: &[u8]) -> Result<usize> {
        let (source, is_after) = match (
            self.args.insertafter.as_deref(),
            self.args.insertbefore.as_deref(),
        ) {
            (_, Some("BOF")) => return Ok(text_file::start(text)),
            (_, Some(source)) => (source, false),
            (None | Some("EOF"), None) => return Ok(text.len()),
            (Some(source), None) => (source, true),
        };
        let pattern = LinePattern::new(source)?;
        let mut anchor = None;
        if is_multiline(source) {
            let offset = |found: Range<usize>| if is_after { found.end } else { found.start };
            anchor = pattern
                .find(text)?
                .map(|found| line_at(text, offset(found)));
        } else {
            for line in lines_with(text, pattern.required_text()) {
                if pattern.is_match(line.bytes)? {
                    anchor = Some(line);
                }
            }
        }
        Ok(anchor.map_or(
            text.len(),
            |line| if is_after { line.end() } else { line.start },
        ))
    }
}

fn is_multiline(pattern: &str) -> bool {
    let flags = pattern
        .strip_prefix("(?")
        .and_then(|rest| rest.split_once(')'));
    flags.is_some_and(|(flags, _)| flags.contains('m') && flags.chars().all(char::is_alphabetic))
}
