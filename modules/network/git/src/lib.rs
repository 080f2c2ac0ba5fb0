mod archive;
mod args;
mod checkout;
mod git_dir;
mod program;
mod signature;
mod target;

use std::path::Path;

use wexec_sdk::{Outcome, Result, Value, bail, files, task};

use archive::Archive;
use args::Args;
use checkout::Checkout;
use program::Git;
use target::{Kind, Target};

#[wexec_sdk::module(
    write = ["{dest}", "{archive}", "{separate_git_dir}"],
    run = ["git", "{executable}", "sh -c"],
    probe = [
        "git config --get", "git ls-remote", "git rev-parse", "git status", "git submodule status",
        "git symbolic-ref --quiet", "{executable} config --get", "{executable} ls-remote",
        "{executable} rev-parse", "{executable} status", "{executable} submodule status",
        "{executable} symbolic-ref --quiet", "git archive", "{executable} archive",
        "git config --get-regexp", "{executable} config --get-regexp"
    ],
    env = ["GIT_SSH", "GIT_SSH_COMMAND"],
    set_env = ["GIT_CEILING_DIRECTORIES", "GIT_OPTIONAL_LOCKS", "GIT_SSH_COMMAND", "GIT_TERMINAL_PROMPT", "LC_ALL"],
    example = "- git:\n    repo: https://git.example.com/app.git\n    dest: /srv/app\n    version: v1.2"
)]
fn git(mut args: Args) -> Result<Outcome> {
    args.refspec.take_if(|refspec| refspec.is_empty());
    for (name, value) in [
        ("repo", &args.repo),
        ("version", &args.version),
        ("remote", &args.remote),
    ] {
        if value.is_empty() || value.starts_with('-') {
            bail!("`{name}` cannot be empty or start with a dash");
        }
    }
    if !args.verify_commit && !args.gpg_allowlist.is_empty() {
        task::warn("no signature is checked: `gpg_allowlist` needs verify_commit=true");
    }
    (args.separate_git_dir).take_if(|folder| folder.as_os_str().is_empty());
    if args.bare && args.separate_git_dir.is_some() {
        bail!("a bare repository cannot have a `separate_git_dir`");
    }
    let archive = Archive::wanted(&args)?;
    // git disregards `depth` for a plain path.
    let is_path = args.repo.starts_with('/');
    let url = [if is_path { "file://" } else { "" }, &args.repo].concat();
    let mut git = Git::new(&args)?;
    let marker = if args.bare { "config" } else { ".git" };
    match args.dest.as_deref() {
        Some(dest) if files::exists(dest.join(marker))? => {
            git.folder = Some(dest.to_owned());
            update(&args, &git, &url, dest, archive.as_ref())
        }
        None if args.clone => bail!("`dest` is needed, unless clone=false"),
        dest => {
            let target = Target::find(&git, &url, &args.remote, &args.version)?;
            let after = match dest {
                Some(dest) if args.clone && !task::check_mode() => {
                    let after = create(&args, &mut git, &target, &url, dest)?;
                    archive.map(|archive| archive.pack(&git)).transpose()?;
                    after
                }
                _ => Some(target.id),
            };
            Ok(Outcome::new(true)
                .with("before", Value::Null)
                .with("after", after))
        }
    }
}

/// Returns the commit that the new checkout is at.
fn create(
    args: &Args,
    git: &mut Git,
    target: &Target,
    url: &str,
    dest: &Path,
) -> Result<Option<String>> {
    if target.kind == Kind::Commit && args.depth.is_some() && args.refspec.is_none() {
        task::warn("all history is fetched: with a commit as `version`, `depth` needs `refspec`");
    }
    let was_there = files::exists(dest)?;
    Checkout {
        args,
        git,
        target,
        url,
        dest,
    }
    .create()?;
    git.folder = Some(dest.to_owned());
    let checkout = Checkout {
        args,
        git,
        target,
        url,
        dest,
    };
    if (target.kind == Kind::Commit || args.refspec.is_some() || args.verify_commit)
        && let Err(error) = checkout.advance()
    {
        // A later run would take it for a finished checkout. git clones only into an empty folder.
        for entry in files::read_dir(dest)? {
            files::remove_all(dest.join(entry.name))?;
        }
        if !was_there {
            files::remove(dest)?;
        }
        if let Some(folder) = &args.separate_git_dir {
            files::remove_all(folder)?;
        }
        return Err(error);
    }
    checkout.update_submodules()?;
    git.commit("HEAD")
}

fn update(
    args: &Args,
    git: &Git,
    url: &str,
    dest: &Path,
    archive: Option<&Archive>,
) -> Result<Outcome> {
    let pack = || archive.map_or(Ok(false), |archive| archive.pack(git));
    let before = git.commit("HEAD")?;
    let wanted = args.separate_git_dir.as_deref();
    let left = wanted.map(|it| git_dir::relocate(git, it)).transpose()?;
    let report = |changed| {
        let outcome = match left.clone().flatten().zip(wanted) {
            None => Outcome::new(changed),
            Some((left, wanted)) => (Outcome::new(true).with("git_dir_before", left))
                .with("git_dir_now", wanted.to_string_lossy()),
        };
        outcome.with("before", before.clone())
    };
    if !args.update {
        return Ok(report(pack()?).with("after", before.clone()));
    }
    let is_modified = !args.bare && is_modified(args, git)?;
    if is_modified && !args.force {
        return Err(report(false).fail(format!(
            "Local modifications exist in the destination: {}; commit them, or discard them with force=true",
            dest.display()
        )));
    }

    let head = git.find(&["symbolic-ref", "--quiet", "HEAD"])?;
    let branch = head
        .as_deref()
        .and_then(|head| head.strip_prefix("refs/heads/"));
    let followed = if args.version == "HEAD" { branch } else { None };
    let mut target = Target::find(git, url, &args.remote, followed.unwrap_or(&args.version))?;
    if followed.is_some() && target.kind != Kind::Branch {
        target = Target::find(git, url, &args.remote, "HEAD")?;
    }
    let remote = args.remote_name();
    let old_url = git.find(&["config", "--get", &format!("remote.{remote}.url")])?;
    let is_moved = old_url
        .as_deref()
        .is_none_or(|old| plain(old) != plain(url));
    let is_there = before.as_deref().is_some_and(|id| match target.kind {
        Kind::Commit => target::is_commit_id(&target.id) && id.starts_with(&target.id),
        _ => id == target.id,
    });
    let is_attached = branch == (target.kind == Kind::Branch).then_some(&*target.name);
    let checkout = Checkout {
        args,
        git,
        target: &target,
        url,
        dest,
    };

    let after = if !task::check_mode() {
        if is_moved {
            let verb = if old_url.is_some() { "set-url" } else { "add" };
            git.change(&["remote", verb, "--", remote, url])?;
        }
        let must_fetch = args.bare || args.refspec.is_some() || args.verify_commit;
        if !is_there || !is_attached || is_modified || must_fetch {
            checkout.advance()?;
            git.commit("HEAD")?
        } else {
            before.clone()
        }
    } else if is_there {
        before.clone()
    } else {
        Some(target.id.clone())
    };
    let submodules_changed = checkout.update_submodules()?;
    let changed = before != after || is_modified || is_moved || submodules_changed;
    // In check mode, what would be packed may not have been fetched.
    let packed = !(changed && task::check_mode()) && pack()?;
    let outcome = report(changed || packed)
        .with("after", after)
        .with("remote_url_changed", is_moved);
    if submodules_changed {
        return Ok(outcome.with("submodules_changed", true));
    }
    Ok(outcome)
}

fn is_modified(args: &Args, git: &Git) -> Result<bool> {
    let submodules = if args.track_submodules || !args.recursive {
        "--ignore-submodules=all"
    } else {
        "--ignore-submodules=untracked"
    };
    Ok(!git
        .read(&["status", "--porcelain", "--untracked-files=no", submodules])?
        .is_empty())
}

fn plain(url: &str) -> &str {
    url.trim_start_matches("file://").trim_end_matches('/')
}
