mod document;
mod edit;

use std::path::PathBuf;

use file_attributes::FileArgs;
use presence::State;
use text_file::{Target, require_one_line};
use wexec_sdk::{Outcome, Result, bail};

/// Keep an option or a section in an INI file, or remove it.
#[derive(wexec_sdk::Args)]
#[args(exclusive = ["value", "values"])]
struct Args {
    /// The file.
    #[arg(alias = "dest")]
    path: PathBuf,
    /// The section. Without it, the lines before the first section.
    section: Option<String>,
    /// Of several sections with that name, take the first that has these options.
    section_has_values: Vec<Condition>,
    /// The option. Without it, the task is about the whole section.
    option: Option<String>,
    /// The option's value.
    value: Option<String>,
    /// Several values, each on a line of its own.
    values: Vec<String>,
    /// Whether it must be there.
    #[arg(default = "present")]
    state: State,
    /// Replace or remove the option's other values too.
    #[arg(default = true)]
    exclusive: bool,
    /// Write `a=b` rather than `a = b`.
    no_extra_spaces: bool,
    /// Leave a line that differs only in the spaces around `=`.
    ignore_spaces: bool,
    /// Allow an option that has no `=` and no value.
    allow_no_value: bool,
    /// Treat a line where the option is commented out as the option's.
    #[arg(default = true)]
    modify_inactive_option: bool,
    /// Create a missing file, and its folders.
    #[arg(default = true)]
    create: bool,
    /// Write through a link at `path`, rather than replace it.
    follow: bool,
    /// Keep the old content beside the file.
    backup: bool,
    #[arg(flatten)]
    file: FileArgs,
}

#[derive(wexec_sdk::Args)]
#[args(exclusive = ["value", "values"])]
struct Condition {
    /// The option that the section must have.
    option: String,
    /// The value that it must have.
    value: Option<String>,
    /// Values of which it must have one.
    values: Vec<String>,
}

#[wexec_sdk::module(
    write = ["{path}"],
    example = "- ini_file:\n    path: /etc/app.ini\n    section: server\n    option: port\n    value: '80'"
)]
fn ini_file(mut args: Args) -> Result<Outcome> {
    args.values.extend(args.value.take());
    for condition in &mut args.section_has_values {
        condition.values.extend(condition.value.take());
    }
    args.section.take_if(|name| name.is_empty());
    args.option.take_if(|name| name.is_empty());
    require_one_line("section", args.section.as_deref().unwrap_or_default())?;
    require_one_line("option", args.option.as_deref().unwrap_or_default())?;
    for value in &mut args.values {
        value.truncate(value.trim_end_matches(['\r', '\n']).len());
        // An indented line continues a value. Any other would be read as a new option or section.
        if value
            .lines()
            .skip(1)
            .any(|line| !line.starts_with([' ', '\t']))
        {
            bail!("a value's further lines must be indented, or they would be other options");
        }
    }
    if args.state == State::Present
        && args.option.is_some()
        && args.values.is_empty()
        && !args.allow_no_value
    {
        bail!("state=present needs `value` or `values`, or allow_no_value=true");
    }

    let target = Target {
        path: &args.path,
        create: args.create,
        follow: args.follow,
        backup: args.backup,
        file: &args.file,
    };
    let edited = target.edit(|old| Ok(edit::apply(&args, old.unwrap_or_default())))?;
    let message = if edited.message.is_empty() {
        "OK"
    } else {
        &edited.message
    };
    let outcome = edited
        .outcome()
        .msg(message)
        .with("path", file_attributes::text(&args.path));
    Ok(outcome.with_all(file_attributes::describe(&args.path, true)))
}
