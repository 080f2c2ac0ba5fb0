//! Changing the attributes, times and flags of a file that exists.

use std::path::Path;

use rustix::fs::Stat;
use rustix::io::Errno;

use super::{Difference, Files, Granted, Mutation, Need};
use crate::bindings::Result;
use crate::bindings::files::{Attributes, Time};
use crate::disk::attributes::{metadata, open_for_flags};

impl Files<'_> {
    pub(super) fn change_attributes(&mut self, at: &Granted, wanted: &Attributes) -> Result<bool> {
        let compare = |stat: &Stat| Difference::between(at, stat, wanted);
        self.alter(at, &compare, Mutation::SetAttributes(wanted))
    }

    pub(super) fn change_times(
        &mut self,
        at: &Granted,
        accessed: Option<Time>,
        modified: Option<Time>,
    ) -> Result<bool> {
        let compare = |stat: &Stat| {
            let text = |time: Time| format!("{}.{:09}", time.seconds, time.nanoseconds);
            let now = metadata(stat);
            let mut difference = Difference::default();
            difference.compare("atime", text(now.accessed), accessed.map(text));
            difference.compare("mtime", text(now.modified), modified.map(text));
            Ok(difference)
        };
        self.alter(at, &compare, Mutation::SetTimes(accessed, modified))
    }

    pub(super) fn change_flags(&mut self, path: &Path, bits: u32) -> Result<bool> {
        let at = self.resolve(path, Need::Write, true)?;
        // An immutable file in the scratch folder would outlive the call.
        if at.in_scratch || !self.call.target().has_inode_flags() {
            return Err(Errno::NOTSUP.into());
        }
        let compare = |_: &Stat| {
            let now = rustix::fs::ioctl_getflags(open_for_flags(&at)?)?.bits();
            let [now, wanted] = [now, bits].map(|bits| format!("{bits:#x}"));
            Ok(Difference::of("flags", &now, &wanted))
        };
        self.alter(&at, &compare, Mutation::SetFlags(bits))
    }

    /// Applies the mutation if `compare` finds a difference, and says whether it did.
    fn alter(
        &mut self,
        at: &Granted,
        compare: &dyn Fn(&Stat) -> Result<Difference>,
        mutation: Mutation,
    ) -> Result<bool> {
        let difference = match self.present(at)? {
            Some(stat) => Some(compare(&stat)?),
            // A file that check mode has not really made has nothing to compare.
            None if self.state.dry_run.has_created(&at.path()) => None,
            None => return Err(Errno::NOENT.into()),
        };
        if difference.as_ref().is_some_and(Difference::is_empty) {
            return Ok(false);
        }
        self.apply(at, mutation, difference.unwrap_or_default())?;
        Ok(true)
    }
}
