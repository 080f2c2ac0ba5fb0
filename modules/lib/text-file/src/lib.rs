//! What the modules that edit text files share.

mod lines;

use std::path::{Path, PathBuf};

use file_attributes::FileArgs;
use wexec_sdk::files::{self, Metadata, Replace};
use wexec_sdk::{Error, Outcome, Result, Validate, bail, task};

pub use file_attributes::describe;
pub use lines::{Line, line_at, lines, lines_with, splice, start, usual_ending, without_ending};

/// The arguments that say how an edited file is written.
#[derive(wexec_sdk::Args)]
pub struct EditArgs {
    /// Keep the old content beside the file.
    backup: bool,
    /// A command that must accept the new file, with `%s` for its path.
    #[arg(rename = "validate")]
    _validate: Option<Validate>,
    #[arg(flatten)]
    file: FileArgs,
}

impl EditArgs {
    pub fn target<'a>(&'a self, path: &'a Path, create: bool) -> Target<'a> {
        Target {
            path,
            create,
            follow: true,
            backup: self.backup,
            file: &self.file,
        }
    }
}

pub struct Target<'a> {
    pub path: &'a Path,
    /// Whether the file and its folders may be missing.
    pub create: bool,
    /// Whether to write through a link, rather than replace it.
    pub follow: bool,
    pub backup: bool,
    pub file: &'a FileArgs,
}

/// A file's new bytes, and what to tell the operator.
pub struct Change {
    pub content: Vec<u8>,
    pub message: String,
}

pub struct Edited {
    /// The description of the change, which is empty if the content is as it was.
    pub message: String,
    pub attributes_changed: bool,
    pub backup: Option<PathBuf>,
}

impl Target<'_> {
    /// Edits the file and sets its attributes. `change` is as for [`Replace::edit`].
    pub fn edit(
        &self,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Option<Change>>,
    ) -> Result<Edited> {
        let path = self.path;
        let current = self.current()?;
        let wanted = self.file.resolve()?;
        let replace = Replace::new(path)
            .attributes(wanted.for_file(path, true)?)
            .in_place_fallback(self.file.unsafe_writes)
            .parents(self.create)
            .backup(self.backup);
        let mut message = String::new();
        let mut content = |old: Option<&[u8]>| {
            if old.is_none() && !self.create {
                bail!("{} was removed meanwhile", path.display());
            }
            let change = change(old)?.filter(|change| Some(&change.content[..]) != old);
            message = change
                .as_ref()
                .map_or_else(String::new, |change| change.message.clone());
            Ok(change.map(|change| change.content))
        };
        let replaced = if !self.follow && is_link_to_replace(path)? {
            let old = current.map(|_| files::read(path)).transpose()?;
            let replace = match current {
                Some(old) => replace.attributes(wanted.in_place_of(&old)),
                None => replace,
            };
            let write = |new| replace.follow(false).write(new);
            content(old.as_deref())?
                .map(write)
                .transpose()?
                .unwrap_or_default()
        } else {
            replace.edit(content)?
        };
        let attributes_changed = match current {
            Some(found) if message.is_empty() => wanted.apply(path, true, &found)?,
            Some(_) => wanted.finish(path, true)? || replaced.attributes_changed,
            None if task::check_mode() || message.is_empty() => false,
            None => wanted.finish(path, true)? || !wanted.is_empty(),
        };
        Ok(Edited {
            message,
            attributes_changed,
            backup: replaced.backup,
        })
    }

    fn current(&self) -> Result<Option<Metadata>> {
        let path = self.path.display();
        let (problem, rc) = match files::stat(self.path)? {
            Some(found) if found.is_dir() => (format!("Path {path} is a directory !"), 256),
            None if !self.create => (format!("Destination {path} does not exist !"), 257),
            current => return Ok(current),
        };
        Err(Error::new(problem).with("rc", rc))
    }
}

impl Edited {
    /// Returns the outcome, with `msg`, and with `backup_file` if there is one.
    pub fn outcome(&self) -> Outcome {
        let mut message = self.message.clone();
        if self.attributes_changed {
            message += if message.is_empty() { "" } else { " and " };
            message += "ownership, perms or SE linux context changed";
        }
        let outcome = Outcome::new(!message.is_empty()).msg(message);
        match &self.backup {
            Some(path) => outcome.with("backup_file", file_attributes::text(path)),
            None => outcome,
        }
    }
}

/// Refuses a value that would become more than one line of a file.
pub fn require_one_line(parameter: &str, value: &str) -> Result<()> {
    if value.contains(['\n', '\r']) {
        bail!("`{parameter}` must be one line; remove its line breaks");
    }
    Ok(())
}

/// The host cannot tell whether what was read through a link is still current, so calls that
/// replace one take turns. Only the first of them still finds a link.
pub fn is_link_to_replace(path: &Path) -> Result<bool> {
    let is_link = || Ok(files::lstat(path)?.is_some_and(|found| found.is_symlink()));
    if !is_link()? {
        return Ok(false);
    }
    task::take_turn()?;
    is_link()
}
