//! What `version` stands for in the remote repository.

use wexec_sdk::{Result, bail};

use crate::program::Git;

#[derive(PartialEq, Clone, Copy)]
pub enum Kind {
    Branch,
    Tag,
    /// A commit or any other revision, such as `tags/v1`, `origin/main` or `v1~2`.
    Commit,
}

pub struct Target {
    pub kind: Kind,
    pub name: String,
    /// The commit's id, or the name if only a fetch can resolve it.
    pub id: String,
}

impl Target {
    pub fn find(git: &Git, url: &str, remote: &str, version: &str) -> Result<Target> {
        let target = |kind, name: &str, id: &str| {
            Ok(Target {
                kind,
                name: name.to_owned(),
                id: id.to_owned(),
            })
        };
        if version.len() >= 40 && is_commit_id(version) {
            return target(Kind::Commit, version, version);
        }
        let branch = format!("refs/heads/{}", version.trim_start_matches("refs/heads/"));
        let tag = format!("refs/tags/{}", version.trim_start_matches("refs/tags/"));
        let peeled = format!("{tag}^{{}}");
        let spelled_out = spelled_out(version, remote).unwrap_or_else(|| tag.clone());
        let spelled_out_peeled = format!("{spelled_out}^{{}}");
        let listed = git.read(&[
            "ls-remote",
            "--symref",
            "--",
            url,
            version,
            &branch,
            &tag,
            &peeled,
            &spelled_out,
            &spelled_out_peeled,
        ])?;
        let rows = || listed.lines().filter_map(|line| line.split_once('\t'));
        let id_of = |wanted: &str| {
            Some(
                rows()
                    .find(|(id, name)| *name == wanted && is_commit_id(id))?
                    .0,
            )
        };
        if version == "HEAD" {
            let mut heads = rows().filter(|(_, name)| *name == "HEAD");
            let default = heads.find_map(|(link, _)| link.strip_prefix("ref: refs/heads/"));
            return match (default, id_of("HEAD")) {
                (Some(name), Some(id)) => target(Kind::Branch, name, id),
                (None, Some(id)) => target(Kind::Commit, id, id),
                _ => bail!("the repository has no default branch with a commit; give `version`"),
            };
        }
        match (id_of(&branch), id_of(&peeled).or(id_of(&tag))) {
            (Some(id), _) => target(Kind::Branch, &branch["refs/heads/".len()..], id),
            // The remote lists `v1^{}` too, but that is no tag's name.
            (_, Some(id)) if version.contains('^') => target(Kind::Commit, version, id),
            (_, Some(id)) => target(Kind::Tag, &tag["refs/tags/".len()..], id),
            _ => {
                let id = id_of(&spelled_out_peeled).or(id_of(&spelled_out));
                target(Kind::Commit, version, id.unwrap_or(version))
            }
        }
    }
}

/// The remote's own name for `tags/v1` or `origin/main`.
fn spelled_out(version: &str, remote: &str) -> Option<String> {
    let short = version.trim_start_matches("refs/");
    if short.starts_with("tags/") {
        return Some(format!("refs/{short}"));
    }
    let tracking = short.trim_start_matches("remotes/").strip_prefix(remote)?;
    Some(format!("refs/heads/{}", tracking.strip_prefix('/')?))
}

pub fn is_commit_id(text: &str) -> bool {
    text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
