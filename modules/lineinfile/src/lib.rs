mod edit;
mod text;

use std::path::PathBuf;

use file_attributes::FileArgs;
use wexec_sdk::files::{self, Replace};
use wexec_sdk::{Error, Outcome, Result, Validate, bail};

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
    /// Keep the old content beside the file.
    backup: bool,
    /// A command that must accept the new file, with `%s` for its path.
    #[arg(rename = "validate")]
    _validate: Option<Validate>,
    #[arg(flatten)]
    file: FileArgs,
}

#[derive(wexec_sdk::Args, PartialEq)]
enum State {
    Absent,
    Present,
}

#[wexec_sdk::module(
    write = ["{path}"],
    example = "- lineinfile:\n    path: /etc/app.conf\n    regexp: ^port=\n    line: port=80"
)]
fn lineinfile(args: Args) -> Result<Outcome> {
    let path = &args.path;
    let is_present = args.state == State::Present;
    let failure = |problem: String, rc: u32| Err(Error::new(problem).with("rc", rc));
    let current = files::stat(path)?;
    match current {
        Some(found) if found.is_dir() => {
            return failure(format!("Path {} is a directory !", path.display()), 256);
        }
        None if !is_present => return Ok(Outcome::unchanged().msg("file not present")),
        None if !args.create => {
            return failure(
                format!("Destination {} does not exist !", path.display()),
                257,
            );
        }
        _ => {}
    }

    let edit = Edit::new(&args)?;
    let wanted = args.file.resolve()?;
    let replace = Replace::new(path)
        .attributes(wanted.for_file(path, true)?)
        .in_place_fallback(args.file.unsafe_writes);
    let (mut message, mut removed) = (String::new(), 0);
    let replaced = replace
        .parents(args.create)
        .backup(args.backup)
        .edit(|old| {
            if old.is_none() && is_present && !args.create {
                bail!("{} was removed meanwhile", path.display());
            }
            let old = old.unwrap_or_default();
            let change = if is_present {
                edit.keep(old)?
            } else {
                edit.remove(old)?
            };
            (message, removed) = change
                .as_ref()
                .map(|change| (change.message.clone(), change.removed))
                .unwrap_or_default();
            Ok(change.map(|change| change.content))
        })?;
    let attributes_changed = match current {
        Some(found) if message.is_empty() => wanted.apply(path, true, &found)?,
        Some(_) => wanted.finish(path, true)? || replaced.attributes_changed,
        None if wexec_sdk::task::check_mode() => false,
        None => wanted.finish(path, true)? || (replaced.changed() && !wanted.is_empty()),
    };

    if attributes_changed {
        message += if message.is_empty() { "" } else { " and " };
        message += "ownership, perms or SE linux context changed";
    }
    let mut outcome = Outcome::new(replaced.changed() || attributes_changed)
        .msg(message)
        .with(
            "backup",
            file_attributes::text(&replaced.backup.unwrap_or_default()),
        );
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
