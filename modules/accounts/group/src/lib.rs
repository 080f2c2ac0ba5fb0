use presence::State;
use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, bail, system, task};

/// Add, change or remove a group, with the shadow tools.
#[derive(wexec_sdk::Args)]
#[args(required_if(name = "non_unique", equals = true, needs = ["gid"]))]
struct Args {
    /// The group's name.
    name: String,
    /// Whether the group must exist.
    #[arg(default = "present")]
    state: State,
    /// Its id.
    gid: Option<u32>,
    /// Allow an id that another group has.
    non_unique: bool,
    /// Give a new group an id from the system's range.
    system: bool,
    /// The lowest id to choose for a new group.
    gid_min: Option<u32>,
    /// The highest id to choose for a new group.
    gid_max: Option<u32>,
    /// Remove the group even if it is a user's primary group.
    force: bool,
    /// Must be false: libuser's tools are not supported.
    local: bool,
}

#[wexec_sdk::module(
    run = ["groupadd", "groupmod", "groupdel"],
    example = "- group:\n    name: app\n    system: true"
)]
fn group(args: Args) -> Result<Outcome> {
    if args.local {
        bail!("`local: true` is not supported; leave it out to use groupadd");
    }
    let mut current = system::group_by_name(&args.name)?.map(|group| group.id);
    let change = args.change(current);
    let changed = change.is_some();
    if let Some(mut command) = change
        && !task::check_mode()
    {
        command.args(["--", &args.name]).run()?;
        current = system::group_by_name(&args.name)?.map(|group| group.id);
    }

    let state = match args.state {
        State::Absent => "absent",
        State::Present => "present",
    };
    let outcome = Outcome::new(changed)
        .with("name", args.name)
        .with("state", state);
    Ok(match current {
        Some(gid) => outcome.with("gid", gid).with("system", args.system),
        None => outcome,
    })
}

impl Args {
    /// The command that is due, without the group's name.
    fn change(&self, current: Option<u32>) -> Option<Command> {
        if self.state == State::Absent {
            let mut command = Command::new("groupdel");
            command.args(self.force.then_some("-f"));
            return current.map(|_| command);
        }
        let mut command = match current {
            Some(id) if self.gid.is_none_or(|wanted| wanted == id) => return None,
            Some(_) => Command::new("groupmod"),
            None => self.add(),
        };
        if let Some(gid) = self.gid {
            command.args(["-g", &gid.to_string()]);
            command.args(self.non_unique.then_some("-o"));
        }
        Some(command)
    }

    fn add(&self) -> Command {
        let mut command = Command::new("groupadd");
        command.args(self.system.then_some("-r"));
        for (key, limit) in [("GID_MIN", self.gid_min), ("GID_MAX", self.gid_max)] {
            command.args(limit.map(|limit| format!("-K{key}={limit}")));
        }
        command
    }
}
