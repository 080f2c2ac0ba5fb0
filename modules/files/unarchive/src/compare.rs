//! Whether Ansible would run tar at all: it does if `tar --diff` finds something missing or altered.

use std::path::Path;

use wexec_sdk::{Result, files};

use crate::Args;
use crate::archive::{Archive, Kind};
use crate::options::{Options, path_of};

/// A link in place of a file or folder, or the reverse, does not count.
pub fn differs(args: &Args, archive: &Path) -> Result<bool> {
    let (mut options, mut differs) = (Options::new(args)?, false);
    Archive::new(archive).read(&mut |mut entry| {
        let Some(name) = options.choose(&mut entry)? else {
            return Ok(());
        };
        let path = args.dest.join(name);
        differs |= match (files::lstat(&path).ok().flatten(), &entry.kind) {
            _ if entry.name.is_empty() => false,
            (None, _) => true,
            (Some(found), Kind::File) if found.is_file() => {
                (found.size, found.modified.seconds) != (entry.size, entry.modified)
            }
            (Some(found), Kind::Link(text)) if found.is_symlink() => {
                files::read_link(&path)? != path_of(text)
            }
            _ => false,
        };
        Ok(())
    })?;
    Ok(differs)
}
