//! The `archive` parameter.

use std::path::Path;

use wexec_sdk::files::{self, Replace};
use wexec_sdk::{Result, bail, task};

use crate::args::Args;
use crate::program::Git;

pub struct Archive<'a> {
    args: &'a Args,
    path: &'a Path,
    format: &'static str,
}

impl Archive<'_> {
    pub fn wanted(args: &Args) -> Result<Option<Archive<'_>>> {
        let Some(path) = args.archive.as_deref().filter(|it| *it != Path::new("")) else {
            return Ok(None);
        };
        let name = path.to_string_lossy();
        let mut formats = ["tar", "tar.gz", "tgz", "zip"].into_iter();
        match formats.find(|format| name.ends_with(&format!(".{format}"))) {
            Some(format) => Ok(Some(Archive { args, path, format })),
            None => bail!("`archive` must end in .tar, .tar.gz, .tgz or .zip, and {name} does not"),
        }
    }

    /// Returns whether the file changed. One commit always gives the same bytes.
    pub fn pack(&self, git: &Git) -> Result<bool> {
        let Archive { args, path, format } = self;
        let packed = files::scratch()?.join("archive");
        let words = [
            "archive",
            &format!("--format={format}"),
            &format!("--prefix={}", args.archive_prefix.as_deref().unwrap_or("")),
            &format!("--output={}", packed.display()),
            if args.bare { &args.version } else { "HEAD" },
        ];
        if task::check_mode() {
            git.read(&words)?
        } else {
            git.change(&words)?
        };
        let mut file = Replace::new(path);
        // A new file gets the mode that git gave it under `umask`.
        if let (None, Some(made)) = (files::stat(path)?, files::stat(&packed)?) {
            file = file.mode(made.mode);
        }
        Ok(file.copy(packed)?.changed())
    }
}
