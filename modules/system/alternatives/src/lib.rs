mod database;

use std::path::PathBuf;

use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, bail, files, task};

use database::{Choice, Group};

const PROGRAM: &str = "update-alternatives";
const DEFAULT_PRIORITY: i32 = 50;

/// Install, select or remove one of the programs that a generic name can stand for.
#[derive(wexec_sdk::Args)]
#[args(refused(family = "give the alternative's `path`"))]
struct Args {
    /// The generic name, such as `editor`.
    name: String,
    /// The real program.
    path: PathBuf,
    /// The link that users run. A name that is new needs it.
    link: Option<PathBuf>,
    /// The highest is chosen in automatic mode. A new alternative gets 50.
    priority: Option<i32>,
    /// `present` installs it, `selected` also chooses it, and `auto` lets priority choose.
    #[arg(default = "selected")]
    state: State,
    /// Further links that follow this one.
    #[arg(alias = "slaves")]
    subcommands: Option<Vec<Subcommand>>,
}

#[derive(wexec_sdk::Args, PartialEq)]
struct Subcommand {
    /// Its generic name.
    name: String,
    /// Its link.
    link: PathBuf,
    /// Its real file.
    path: PathBuf,
}

#[derive(wexec_sdk::Args, PartialEq)]
enum State {
    Absent,
    Auto,
    Present,
    Selected,
}

#[wexec_sdk::module(
    read = ["{path}", "/etc/alternatives", "/var/lib/dpkg/alternatives", "/var/lib/alternatives"],
    run = ["update-alternatives"],
    example = "- alternatives:\n    name: editor\n    path: /usr/bin/vim.basic"
)]
fn alternatives(args: Args) -> Result<Outcome> {
    let (name, path) = (args.name.as_str(), &args.path);
    if name.is_empty() || name.starts_with(['-', '.']) || name.contains('/') {
        bail!("{name:?} is not the name of an alternative");
    }
    let group = database::read(name)?;
    let choice = group.choices.iter().find(|choice| choice.path == *path);
    let command = |action: &str| Command::new(PROGRAM).args([action, name]).clone();

    let mut due = Vec::new();
    if args.state != State::Absent && !choice.is_some_and(|choice| args.is_met_by(choice)) {
        due.push(args.install(&group, choice)?);
    }
    let selected = files::read_link(format!("/etc/alternatives/{name}")).ok();
    // In automatic mode, a new priority may move the link.
    let may_move = !due.is_empty() && !group.is_manual;
    match args.state {
        State::Absent if choice.is_some() => due.push(command("--remove").arg(path).clone()),
        State::Auto if group.is_manual => due.push(command("--auto")),
        State::Selected if may_move || selected.as_ref() != Some(path) => {
            due.push(command("--set").arg(path).clone());
        }
        _ => {}
    }
    if !task::check_mode() {
        due.iter().try_for_each(|command| command.run().map(drop))?;
    }
    Ok(Outcome::new(!due.is_empty()))
}

impl Args {
    fn is_met_by(&self, choice: &Choice) -> bool {
        let has_all = |wanted: &Vec<Subcommand>| {
            wanted.len() == choice.subcommands.len()
                && wanted.iter().all(|one| choice.subcommands.contains(one))
        };
        self.priority.is_none_or(|wanted| wanted == choice.priority)
            && self.subcommands.as_ref().is_none_or(has_all)
    }

    /// Returns the command that installs the alternative. What the task does not mention stays as
    /// it is.
    fn install(&self, group: &Group, choice: Option<&Choice>) -> Result<Command> {
        if !files::exists(&self.path)? {
            bail!("Specified path {} does not exist", self.path.display());
        }
        let Some(link) = self.link.as_ref().or(group.link.as_ref()) else {
            bail!("the alternative {} is new, so it needs `link`", self.name);
        };
        let priority = self.priority.or(choice.map(|choice| choice.priority));
        let mut command = Command::new(PROGRAM);
        command
            .arg("--install")
            .arg(link)
            .arg(&self.name)
            .arg(&self.path);
        command.arg(priority.unwrap_or(DEFAULT_PRIORITY).to_string());
        let current = choice.map(|choice| &choice.subcommands);
        for one in self.subcommands.as_ref().or(current).into_iter().flatten() {
            command
                .arg("--slave")
                .arg(&one.link)
                .arg(&one.name)
                .arg(&one.path);
        }
        Ok(command)
    }
}
