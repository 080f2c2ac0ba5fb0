//! Deciding whether a file must be replaced, and with what diff.

use std::path::Path;

use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;

use super::commit::{Old, Replacement};
use super::{Content, Difference, Expected, Files, Mutation, Need};
use crate::bindings::Result;
use crate::bindings::files::{ReplaceOptions, Replaced};
use crate::call::diff::{self, Side};
use crate::disk::walk::{Location, kind_of, require_regular};
use crate::disk::{attributes, into_bytes, rewound};

impl Files<'_> {
    pub fn replace_file(
        &mut self,
        path: &Path,
        content: &Content,
        mut expected: Expected,
        options: &ReplaceOptions,
    ) -> Result<Replaced> {
        if options.parents {
            self.create_folders_on_the_way(path, &attributes::NONE)?;
        }
        let mut at = self.resolve(path, Need::Write, options.follow)?;
        let found = self.present(&at)?;
        if found.is_none() && self.is_dry_run(&at) {
            // Check mode may have removed it, though reads still see it.
            expected = Expected::Anything;
        }
        expected.confirm(found.as_ref())?;
        let mut old = None;
        if let Some(stat) = found.filter(|stat| kind_of(stat) != FileType::Symlink) {
            require_regular(&stat)?;
            let file = at.open_regular(OFlags::RDONLY).ok().map(|(file, _)| file);
            old = Some(Old { stat, file });
        }
        if let Some(old) = &old
            && let Some(file) = &old.file
            && content.equals(file, old.stat.st_size as u64, &self.call.control)?
        {
            let attributes_changed = self.change_attributes(&at, &options.attributes)?;
            return Ok(Replaced {
                content_changed: false,
                attributes_changed,
                backup: None,
            });
        }

        let mut difference = match &old {
            Some(old) => Difference::between(&at, &old.stat, &options.attributes)?,
            None => Difference::default(),
        };
        if self.call.diff && !at.in_scratch {
            difference.content = Some(content_diff(&at, old.as_ref(), content));
        }
        if options.parents {
            self.create_parents(&mut at, &attributes::NONE)?
        } else {
            self.require_parents(&at)?
        }
        let to_back_up = match (&found, &old) {
            _ if !options.backup => None,
            (_, Some(_)) => Some(at.location.clone()),
            (Some(_), None) => self.file_behind(path),
            (None, None) => None,
        };
        let new = Replacement {
            content,
            old,
            to_back_up,
            expected,
            options,
        };
        let attributes_changed = !difference.is_empty();
        let applied = self.apply(&at, Mutation::Write(&new), difference)?;
        Ok(Replaced {
            content_changed: true,
            attributes_changed,
            backup: applied.backup.map(into_bytes),
        })
    }

    /// Returns the regular file that a link leads to, if the call may read it.
    fn file_behind(&self, link: &Path) -> Option<Location> {
        let file = self.resolve(link, Need::Read, true).ok()?;
        require_regular(&file.stat().ok()??).ok()?;
        Some(file.location)
    }
}

fn content_diff(at: &Location, old: Option<&Old>, content: &Content) -> serde_json::Value {
    let before = old.map_or(Side::Absent, |old| {
        Side::of(old.stat.st_size as u64, || {
            rewound(old.file.as_ref().ok_or(Errno::ACCESS)?)
        })
    });
    let after = Side::of(content.size(), || content.open());
    diff::content(&at.path(), &before, &after)
}
