//! The steps that change a checkout.

use std::path::Path;

use wexec_sdk::{Result, bail, files, task};

use crate::args::Args;
use crate::program::Git;
use crate::target::{Kind, Target};
use crate::{git_dir, signature};

pub struct Checkout<'a> {
    pub args: &'a Args,
    pub git: &'a Git,
    pub target: &'a Target,
    pub url: &'a str,
    pub dest: &'a Path,
}

impl Checkout<'_> {
    pub fn create(&self) -> Result<()> {
        let Checkout { args, target, .. } = self;
        let mut options = vec![if args.bare {
            "--bare".to_owned()
        } else {
            format!("--origin={}", args.remote)
        }];
        options.extend(self.depth());
        options.extend(args.verify_commit.then(|| "--no-checkout".to_owned()));
        options.extend(
            args.reference
                .iter()
                .map(|path| format!("--reference={path}")),
        );
        options.extend(args.separate_git_dir.as_deref().map(git_dir::option));
        // A bare repository keeps the remote's default branch, if it fetches that.
        let is_narrow = self.depth().is_some() || args.single_branch;
        if target.kind != Kind::Commit && (is_narrow || !args.bare) {
            options.push(format!("--branch={}", target.name));
            options.extend(args.single_branch.then(|| "--single-branch".to_owned()));
        }
        let dest = self.dest.to_string_lossy();
        let mut words = vec!["clone", "--quiet"];
        words.extend(options.iter().map(String::as_str));
        words.extend(["--", self.url, &dest]);
        self.git.change(&words).map(drop)
    }

    /// Fetches, and moves to the target.
    pub fn advance(&self) -> Result<()> {
        let Checkout {
            args, git, target, ..
        } = self;
        let name = &target.name;
        // Asked before the fetch too, since a forced push leaves commits behind that are not ours.
        let had_own_commits = self.has_own_commits()?;
        self.fetch()?;
        if had_own_commits && self.has_own_commits()? {
            bail!(
                "the branch {name} in {} has commits that the remote lacks; push them, or discard them with force=true",
                self.dest.display()
            );
        }
        if args.bare && !args.verify_commit {
            return Ok(());
        }
        let tracking = format!("{}/{name}", self.branches());
        let revision = match target.kind {
            Kind::Branch => tracking,
            Kind::Tag => format!("refs/tags/{name}"),
            // git makes a branch of what a refspec has fetched, such as `pull/1`.
            Kind::Commit if git.commit(name)?.is_none() => tracking,
            Kind::Commit => name.clone(),
        };
        let Some(id) = git.commit(&revision)? else {
            bail!(
                "the repository has no branch, tag or commit {name}; a commit on no branch needs `refspec`"
            );
        };
        if args.verify_commit {
            signature::verify(git, &revision, &args.gpg_allowlist)?;
        }
        if args.bare {
            return Ok(());
        }
        let mut words = vec!["checkout", "--quiet"];
        words.extend(args.force.then_some("--force"));
        if target.kind != Kind::Branch {
            // By its name, a branch that only the checkout has is attached, and all else detached.
            let is_tag = target.kind == Kind::Tag;
            words.extend([if is_tag { &id } else { name }, "--"]);
            return git.change(&words).map(drop);
        }
        words.extend(["--no-track", "-B", name, &id, "--"]);
        git.change(&words)?;
        // `--track` fails for a branch that a narrow clone did not start with.
        git.change(&["config", &format!("branch.{name}.remote"), &args.remote])?;
        git.change(&[
            "config",
            &format!("branch.{name}.merge"),
            &format!("refs/heads/{name}"),
        ])
        .map(drop)
    }

    /// Returns whether any moved.
    pub fn update_submodules(&self) -> Result<bool> {
        let Checkout { args, git, .. } = self;
        if args.bare || !args.recursive || !files::exists(self.dest.join(".gitmodules"))? {
            return Ok(false);
        }
        let status = || git.read(&["submodule", "status", "--recursive"]);
        let before = status()?;
        let is_behind = before.lines().any(|line| !line.starts_with(' '));
        if task::check_mode() {
            if !args.track_submodules {
                return Ok(is_behind);
            }
            return Ok(before.lines().any(|line| line.starts_with('-')) || self.trails_a_branch()?);
        }
        if !(is_behind || args.track_submodules || args.force) {
            return Ok(false);
        }
        git.change(&["submodule", "sync", "--recursive"])?;
        let mut words = vec!["submodule", "update", "--init", "--recursive"];
        words.extend(args.track_submodules.then_some("--remote"));
        words.extend(args.force.then_some("--force"));
        git.change(&words)?;
        Ok(status()? != before)
    }

    /// Whether a submodule is not at the newest commit of its branch.
    fn trails_a_branch(&self) -> Result<bool> {
        let setting = |how, key: &str| {
            self.git
                .find(&["config", how, "--null", "--file=.gitmodules", key])
        };
        let paths = setting("--get-regexp", r"^submodule\..*\.path$")?.unwrap_or_default();
        for (key, path) in paths.split('\0').filter_map(|entry| entry.split_once('\n')) {
            let folder = self.dest.join(path);
            if !files::exists(folder.join(".git"))? {
                continue;
            }
            let branch = setting("--get", &format!("{}branch", key.trim_end_matches("path")))?;
            let branch = match branch.as_deref().map(|name| name.trim_end_matches('\0')) {
                Some(".") => &self.target.name,
                name => name.unwrap_or("HEAD"),
            };
            let mut inner = self.git.clone();
            inner.folder = Some(folder);
            if inner.commit("HEAD")? != Some(Target::find(&inner, "origin", "origin", branch)?.id) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn fetch(&self) -> Result<()> {
        let Checkout { args, target, .. } = self;
        let (depth, branches, name) = (self.depth(), self.branches(), &target.name);
        let is_narrow = depth.is_some() || args.single_branch;
        let mut refspecs = match target.kind {
            Kind::Branch if is_narrow => vec![format!("+refs/heads/{name}:{branches}/{name}")],
            Kind::Tag if is_narrow => vec![format!("+refs/tags/{name}:refs/tags/{name}")],
            _ => vec![
                format!("+refs/heads/*:{branches}/*"),
                "+refs/tags/*:refs/tags/*".to_owned(),
            ],
        };
        // `FETCH_HEAD` stands for the first.
        refspecs.splice(..0, args.refspec.clone());
        let mut words = vec!["fetch", "--quiet", "--no-recurse-submodules"];
        words.extend(depth.as_deref());
        let is_shallow = || {
            Ok::<_, wexec_sdk::Error>(
                self.git.read(&["rev-parse", "--is-shallow-repository"])? == "true",
            )
        };
        if target.kind == Kind::Commit && depth.is_none() && is_shallow()? {
            words.push("--unshallow");
        }
        words.extend(["--", args.remote_name()]);
        words.extend(refspecs.iter().map(String::as_str));
        self.git.change(&words).map(drop)
    }

    fn has_own_commits(&self) -> Result<bool> {
        let branch = format!("refs/heads/{}", self.target.name);
        if self.args.force || self.args.bare || self.target.kind != Kind::Branch {
            return Ok(false);
        }
        let words = [
            "rev-list",
            "-1",
            "--ignore-missing",
            &branch,
            "--not",
            "--remotes",
            "--",
        ];
        Ok(!self.git.read(&words)?.is_empty())
    }

    /// Returns the prefix under which the remote's branches are kept.
    fn branches(&self) -> String {
        if self.args.bare {
            return "refs/heads".to_owned();
        }
        format!("refs/remotes/{}", self.args.remote)
    }

    /// A commit may be at any depth, unless a refspec leads to it.
    fn depth(&self) -> Option<String> {
        let depth = self.args.depth.filter(|depth| *depth > 0)?;
        let is_reachable = self.target.kind != Kind::Commit || self.args.refspec.is_some();
        is_reachable.then(|| format!("--depth={depth}"))
    }
}
