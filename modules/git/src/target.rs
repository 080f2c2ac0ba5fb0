//! What `version` stands for in the remote repository.

use wexec_sdk::{Result, bail};

use crate::program::Git;

#[derive(PartialEq, Clone, Copy)]
pub enum Kind {
    Branch,
    Tag,
    /// Or anything else that only a fetch can resolve.
    Commit,
}

pub struct Target {
    pub kind: Kind,
    pub name: String,
    /// The commit's id, or for [`Kind::Commit`] the name.
    pub id: String,
}

impl Target {
    pub fn find(git: &Git, url: &str, version: &str) -> Result<Target> {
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
        let listed = git.read(&[
            "ls-remote",
            "--symref",
            "--",
            url,
            version,
            &branch,
            &tag,
            &peeled,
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
            (_, Some(id)) => target(Kind::Tag, &tag["refs/tags/".len()..], id),
            _ => target(Kind::Commit, version, version),
        }
    }
}

pub fn is_commit_id(text: &str) -> bool {
    text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
