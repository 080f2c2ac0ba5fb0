mod edit;

use std::path::PathBuf;

use presence::State;
use text_file::EditArgs;
use wexec_sdk::{Outcome, Result, files};

use edit::Edit;

/// Keep one line in a text file, or remove lines from it.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["insertbefore", "insertafter"],
    exclusive = ["regexp", "search_string"],
    exclusive = ["backrefs", "search_string"],
    required_if(name = "backrefs", equals = true, needs = ["regexp"]),
    required_if(name = "state", equals = "present", needs = ["line"]),
    one_of = ["line", "regexp", "search_string"]
)]
struct Args {
    /// The file. A link is followed.
    #[arg(alias = ["dest", "destfile", "name"])]
    path: PathBuf,
    /// Whether the line must be there.
    #[arg(default = "present")]
    state: State,
    /// The line, without its ending.
    #[arg(alias = "value")]
    line: Option<String>,
    /// A Python regular expression. The last line that matches is replaced; or all are removed.
    #[arg(alias = "regex")]
    regexp: Option<String>,
    /// As `regexp`, but plain text.
    search_string: Option<String>,
    /// Fill in `\1` and `\g<name>` in `line` from `regexp`, and add nothing if no line matches.
    backrefs: bool,
    /// Add a missing line after the last match of this expression. The default is `EOF`, the end.
    insertafter: Option<String>,
    /// Add a missing line before the last match of this expression. `BOF` is the start.
    insertbefore: Option<String>,
    /// Use the first match rather than the last.
    firstmatch: bool,
    /// Create a missing file, and its folders.
    create: bool,
    #[arg(flatten)]
    writing: EditArgs,
}

#[wexec_sdk::module(
    write = ["{path}"],
    example = "- lineinfile:\n    path: /etc/app.conf\n    regexp: ^port=\n    line: port=80"
)]
fn lineinfile(args: Args) -> Result<Outcome> {
    let path = &args.path;
    let is_present = args.state == State::Present;
    if !is_present && !files::exists(path)? {
        return Ok(Outcome::unchanged().msg("file not present"));
    }
    let edit = Edit::new(&args)?;
    let mut removed = 0;
    let edited = args.writing.target(path, args.create).edit(|old| {
        let old = old.unwrap_or_default();
        if is_present {
            return edit.keep(old);
        }
        let change;
        (change, removed) = edit.remove(old)?;
        Ok(change)
    })?;
    let backup = file_attributes::text(&edited.backup.clone().unwrap_or_default());
    let mut outcome = edited.outcome().with("backup", backup);
    if !is_present {
        outcome = outcome.with("found", removed);
    }
    if args
        .regexp
        .or(args.search_string)
        .is_some_and(|sought| sought.is_empty())
    {
        outcome = outcome.warn("an empty `regexp` or `search_string` matches every line; if that is meant, give regexp=^");
    }
    Ok(outcome)
}
