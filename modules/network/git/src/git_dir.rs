//! A repository that is kept apart from its checkout.

use std::path::Path;

use wexec_sdk::{Result, bail, files, task};

use crate::program::Git;

pub fn option(folder: &Path) -> String {
    format!("--separate-git-dir={}", folder.display())
}

/// Moves a checkout's repository to `wanted`. Returns where it was, unless it is there already.
pub fn relocate(git: &Git, wanted: &Path) -> Result<Option<String>> {
    let before = git.read(&["rev-parse", "--absolute-git-dir"])?;
    if files::exists(wanted)? {
        if files::canonicalize(wanted)? == Path::new(&before) {
            return Ok(None);
        }
        bail!(
            "the repository cannot move from {before} to {}, which exists; choose another `separate_git_dir`",
            wanted.display()
        );
    }
    // git runs in the checkout, where a relative path would lead elsewhere.
    if wanted.is_relative() {
        bail!("to move a repository, `separate_git_dir` must be an absolute path");
    }
    if !task::check_mode() {
        git.change(&["init", "--quiet", "--template=", &option(wanted)])?;
    }
    Ok(Some(before))
}
