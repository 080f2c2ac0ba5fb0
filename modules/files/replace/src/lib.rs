mod encoding;

use std::ops::Range;
use std::path::PathBuf;

use python_regex::TextPattern;
use text_file::{Change, EditArgs};
use wexec_sdk::{Outcome, Result, bail};

use encoding::Encoding;

/// Replace every match of a pattern in a text file.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The file. A link is followed.
    #[arg(alias = ["dest", "destfile", "name"])]
    path: PathBuf,
    /// A Python regular expression, in which `^` and `$` match at each line.
    regexp: String,
    /// What each match becomes, with `\1` and `\g<name>` for its groups.
    #[arg(default = "")]
    replace: String,
    /// Change only what follows the first match of this expression, in which `.` matches newlines.
    #[arg(default = "")]
    after: String,
    /// Change only what precedes the last match of this expression; with `after`, the next match.
    #[arg(default = "")]
    before: String,
    /// The file's encoding: `utf-8` or `latin-1`. Bytes that do not fit it are kept.
    #[arg(default = "utf-8")]
    encoding: String,
    #[arg(flatten)]
    writing: EditArgs,
}

#[wexec_sdk::module(
    write = ["{path}"],
    example = "- replace:\n    path: /etc/hosts\n    regexp: '\\bold(\\.example\\.test)'\n    replace: 'new\\1'"
)]
fn replace(args: Args) -> Result<Outcome> {
    let encoding = Encoding::named(&args.encoding)?;
    let pattern = TextPattern::for_files(&args.regexp, true)?;
    let bounds = match (&*args.after, &*args.before) {
        ("", "") => None,
        ("", before) => Some(format!("(?P<subsection>.*){before}")),
        (after, "") => Some(after.to_owned()),
        (after, before) => Some(format!("{after}(?P<subsection>.*?){before}")),
    };
    let mut has_section = true;
    let edited = args.writing.target(&args.path, false).edit(|old| {
        let old = old.unwrap_or_default();
        let (mark, old) = old.split_at(text_file::start(old));
        let text = encoding.decode(old);
        let section = bounds
            .as_ref()
            .map_or(Ok(Some(0..text.len())), |bounds| section(&text, bounds))?;
        has_section = section.is_some();
        let Some(section) = section else {
            let bounds = bounds.as_deref().unwrap_or_default();
            bail!("Pattern for before/after params did not match the given file: {bounds}");
        };
        let (mut content, mut copied, mut count) = (mark.to_vec(), 0, 0);
        for found in pattern.find_all(&text[section.clone()]) {
            let found = found?;
            encoding.encode(
                &text[copied..section.start + found.range().start],
                &mut content,
            )?;
            encoding.encode(&pattern.expand(&found, &args.replace)?, &mut content)?;
            (copied, count) = (section.start + found.range().end, count + 1);
        }
        if count == 0 {
            return Ok(None);
        }
        encoding.encode(&text[copied..], &mut content)?;
        Ok(Some(Change {
            content,
            message: format!("{count} replacements made"),
        }))
    });
    let outcome = match edited {
        // As in Ansible, the mode and owner then stay too.
        Err(why) if !has_section => Outcome::unchanged().msg(why.to_string()),
        other => other?.outcome(),
    };
    Ok(outcome.with("rc", 0))
}

/// The group `subsection` of the first match, or without that group all after the match.
fn section(text: &str, bounds: &str) -> Result<Option<Range<usize>>> {
    let pattern = TextPattern::for_files(&format!("(?s){bounds}"), false)?;
    let Some(found) = pattern.search(text)? else {
        return Ok(None);
    };
    let Some(index) = pattern.index_of("subsection") else {
        return Ok(Some(found.range().end..text.len()));
    };
    Ok(found.group(index).map(|group| {
        let start = group.as_ptr().addr() - text.as_ptr().addr();
        start..start + group.len()
    }))
}
