mod account;
mod args;
mod home;
mod shadow;
mod ssh_key;

use wexec_sdk::process::Command;
use wexec_sdk::system::{self, User};
use wexec_sdk::{Error, Outcome, Result, bail, raw_bytes, task};

use args::{Args, State};

// A home folder can be anywhere, and only the account says where.
#[wexec_sdk::module(
    write = ["*"],
    link = ["*"],
    run = ["useradd", "usermod", "userdel", "chpasswd -e", "chage", "ssh-keygen"],
    example = "- user:\n    name: app\n    groups: [adm]\n    append: true\n    shell: /bin/bash"
)]
fn user(args: Args) -> Result<Outcome> {
    if args.local {
        bail!("`local: true` is not supported; leave it out to use useradd");
    }
    let current = system::user_by_name(&args.name)?;
    if args
        .ssh_key_passphrase
        .as_ref()
        .is_some_and(|it| !it.is_empty())
    {
        bail!("only an empty `ssh_key_passphrase` is supported; copy a protected key instead");
    }
    let outcome = match args.state {
        State::Absent => remove(&args, current.is_some())?.with("state", "absent"),
        State::Present => keep(&args, current)?.with("state", "present"),
    };
    Ok(outcome.with("name", args.name))
}

fn remove(args: &Args, exists: bool) -> Result<Outcome> {
    if !exists {
        return Ok(Outcome::unchanged());
    }
    let mut command = Command::new("userdel");
    command.args(args.force.then_some("-f"));
    command.args(args.remove.then_some("-r"));
    change(command.args(["--", &args.name]))?;
    Ok(Outcome::new(true)
        .with("force", args.force)
        .with("remove", args.remove))
}

fn keep(args: &Args, current: Option<User>) -> Result<Outcome> {
    shadow::check_password(args)?;
    if args.append && args.groups.is_none() {
        task::warn("`append` does nothing without `groups`");
    }
    let is_new = current.is_none();
    let mut changed = match &current {
        Some(user) => account::modify(args, user)?,
        None if task::check_mode() => return Ok(Outcome::new(true)),
        None => account::add(args)?,
    };
    let user = match current {
        Some(user) if !changed => user,
        _ => system::user_by_name(&args.name)?
            .ok_or_else(|| Error::new(format!("the user {} cannot be found", args.name)))?,
    };
    changed |= shadow::update(args, is_new)?;
    changed |= args.create_home && home::create(args, &user)?;
    let key = args.generate_ssh_key.then(|| ssh_key::keep(args, &user));
    let (key_changed, key_report) = key.transpose()?.unwrap_or_default();

    let mut outcome = Outcome::new(changed || key_changed)
        .with_all(key_report)
        .with("uid", user.id)
        .with("group", user.group)
        .with("comment", user.comment)
        .with("home", raw_bytes::decode_path(&user.home))
        .with("shell", raw_bytes::decode_path(&user.shell));
    if let Some(groups) = &args.groups {
        outcome = outcome.with("groups", groups.join(","));
    }
    if args.password.is_some() {
        outcome = outcome.with("password", "NOT_LOGGING_PASSWORD");
    }
    Ok(if is_new {
        outcome
            .with("system", args.system)
            .with("create_home", args.create_home)
    } else {
        outcome
            .with("append", args.append)
            .with("move_home", args.move_home)
    })
}

/// Runs a command, except in check mode. Either way that counts as a change.
fn change(command: &Command) -> Result<bool> {
    if !task::check_mode() {
        command.run()?;
    }
    Ok(true)
}
