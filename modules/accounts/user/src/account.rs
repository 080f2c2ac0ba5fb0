//! What /etc/passwd and /etc/group say of an account.

use std::collections::BTreeSet;
use std::path::Path;

use wexec_sdk::files::{self, Attributes};
use wexec_sdk::process::Command;
use wexec_sdk::system::{self, Group, User};
use wexec_sdk::{Error, Result};

use crate::{Args, change};

pub fn add(args: &Args) -> Result<bool> {
    let mut command = Command::new("useradd");
    command.args(differing_fields(args, None)?);
    // useradd fails rather than use a group that has the user's name.
    if args.group.is_none() && system::group_by_name(&args.name)?.is_some() {
        command.arg("-N");
    }
    let groups = wanted_groups(args)?.unwrap_or_default();
    if !groups.is_empty() {
        command.args(["-G", &join(groups.iter().map(|group| &group.name))]);
    }
    if let Some(seuser) = &args.seuser {
        command.args(["-Z", seuser]);
    }
    command.args(args.system.then_some("-r"));
    for (key, limit) in [("UID_MIN", args.uid_min), ("UID_MAX", args.uid_max)] {
        command.args(limit.map(|limit| format!("-K{key}={limit}")));
    }
    command.arg(if args.create_home { "-m" } else { "-M" });
    if args.create_home {
        if let Some(skeleton) = &args.skeleton {
            command.arg("-k").arg(skeleton);
        }
        command.args(args.umask.as_ref().map(|mask| format!("-KUMASK={mask}")));
        // Older versions of useradd make no parents.
        let home = args.home.as_deref().filter(|home| home.is_absolute());
        if let Some(parent) = home.and_then(Path::parent) {
            files::create_dir_all(parent, &Attributes::default())?;
        }
    }
    change(command.args(["--", &args.name]))
}

pub fn modify(args: &Args, user: &User) -> Result<bool> {
    let mut options = differing_fields(args, Some(user))?;
    if let Some(wanted) = wanted_groups(args)? {
        let names: BTreeSet<_> = wanted.iter().map(|group| &group.name).collect();
        let missing = wanted
            .iter()
            .any(|group| !group.members.contains(&user.name));
        let has_others = || Ok::<_, Error>(local_groups(user)?.iter().any(|g| !names.contains(g)));
        if missing || (!args.append && has_others()?) {
            options.extend(args.append.then(|| "-a".to_owned()));
            options.extend(["-G".to_owned(), join(names)]);
        }
    }
    if options.is_empty() {
        return Ok(false);
    }
    change(
        Command::new("usermod")
            .args(options)
            .args(["--", &user.name]),
    )
}

/// The options, which useradd and usermod share, for the fields that are not as wanted.
fn differing_fields(args: &Args, user: Option<&User>) -> Result<Vec<String>> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let gid = args.group.as_deref().map(find_group).transpose()?;
    let mut options = Vec::new();
    let mut set = |option: &str, wanted: Option<String>, current: fn(&User) -> String, extra| {
        if let Some(wanted) = wanted.filter(|wanted| user.map(current).as_ref() != Some(wanted)) {
            options.extend([option.to_owned(), wanted]);
            options.extend(Option::map(extra, str::to_owned));
        }
    };
    let uid = args.uid.map(|id| id.to_string());
    set(
        "-u",
        uid,
        |u| u.id.to_string(),
        args.non_unique.then_some("-o"),
    );
    let gid = gid.map(|group| group.id.to_string());
    set("-g", gid, |u| u.group.to_string(), None);
    set("-c", args.comment.clone(), |u| u.comment.clone(), None);
    let shell = args.shell.as_deref().map(text);
    set("-s", shell, |u| u.shell.display().to_string(), None);
    let home = args.home.as_ref();
    let home = home.filter(|home| user.is_none_or(|user| user.home != **home));
    let moves = (args.move_home && user.is_some()).then_some("-m");
    set(
        "-d",
        home.map(|home| text(home)),
        |u| u.home.display().to_string(),
        moves,
    );
    Ok(options)
}

fn wanted_groups(args: &Args) -> Result<Option<Vec<Group>>> {
    let find_all = |groups: &Vec<String>| {
        let names = groups.iter().flat_map(|item| item.split(','));
        let names = names.map(str::trim).filter(|name| !name.is_empty());
        names.map(find_group).collect()
    };
    args.groups.as_ref().map(find_all).transpose()
}

fn find_group(name: &str) -> Result<Group> {
    let by_id = name.parse().ok().map(system::group_by_id).transpose()?;
    match by_id.flatten() {
        Some(group) => Ok(group),
        None => system::group_by_name(name)?
            .ok_or_else(|| Error::new(format!("Group {name} does not exist"))),
    }
}

/// The groups that usermod could take the user out of.
fn local_groups(user: &User) -> Result<Vec<String>> {
    let content = files::read("/etc/group")?;
    let name_if_member = |line: &str| {
        let mut fields = line.split(':');
        let (name, members) = (fields.next()?, fields.nth(2)?);
        let is_member = members.split(',').any(|member| member == user.name);
        is_member.then(|| name.to_owned())
    };
    let text = String::from_utf8_lossy(&content);
    Ok(text.lines().filter_map(name_if_member).collect())
}

fn join<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    names.join(",")
}
