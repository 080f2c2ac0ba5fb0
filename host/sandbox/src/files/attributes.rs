//! Owners, modes, labels, times and inode flags.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{
    self, AtFlags, FileType, Gid, IFlags, Mode, OFlags, Stat, Timespec, Timestamps, Uid, XattrFlags,
};
use rustix::io::Errno;
use serde_json::Value;
use wexec_manifest::Map;

use super::walk::{Place, kind_of};
use super::{Granted, Need};
use crate::bindings::files::{Attributes, InodeFlags, Time};
use crate::fault::Result;
use crate::record::Change;
use crate::state::State;

const LABEL: &str = "security.selinux";
const ACL: &[u8] = b"system.posix_acl_access";
/// These vouch for the old content.
const NOT_INHERITED: [&[u8]; 2] = [b"security.ima", b"security.evm"];
const MAX_XATTR_BYTES: usize = 64 << 10;

pub const NONE: Attributes = Attributes {
    mode: None,
    owner: None,
    group: None,
    label: None,
};

pub static UMASK: LazyLock<u32> = LazyLock::new(|| {
    // It can only be read by setting it. For that instant, new files are private.
    let mask = rustix::process::umask(Mode::from_raw_mode(0o077));
    rustix::process::umask(mask);
    mask.as_raw_mode()
});

pub fn mode_of(stat: &Stat) -> u32 {
    stat.st_mode & 0o7777
}

/// For system calls that take no handle. It names the very file that `handle` is open on.
pub fn path_through(handle: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

pub fn label(place: &Place) -> Result<Option<String>> {
    let handle = place.open(OFlags::PATH)?;
    let mut value = [0; 4096];
    Ok(fs::getxattr(path_through(&handle), LABEL, &mut value)
        .ok()
        .map(|length| {
            String::from_utf8_lossy(&value[..length])
                .trim_end_matches('\0')
                .to_owned()
        }))
}

pub fn set_mode(place: &Place, mode: u32) -> Result<()> {
    let mode = Mode::from_raw_mode(mode);
    let handle = place.open(OFlags::PATH)?;
    match kind_of(&fs::fstat(&handle)?) {
        // Linux has no modes for links.
        FileType::Symlink => Ok(()),
        kind => match fs::chmod(path_through(&handle), mode) {
            // There is no /proc.
            Err(Errno::NOENT) if matches!(kind, FileType::RegularFile | FileType::Directory) => {
                Ok(fs::fchmod(place.open(OFlags::RDONLY)?, mode)?)
            }
            other => Ok(other?),
        },
    }
}

fn ids(attributes: &Attributes) -> (Option<Uid>, Option<Gid>) {
    // To the kernel, the largest id means "as it is".
    let real = |id: &u32| *id != u32::MAX;
    (
        attributes.owner.filter(real).map(Uid::from_raw),
        attributes.group.filter(real).map(Gid::from_raw),
    )
}

pub fn apply(place: &Place, attributes: &Attributes) -> Result<()> {
    // A change of owner clears the setuid bits, so it comes before the mode.
    let (owner, group) = ids(attributes);
    if owner.is_some() || group.is_some() {
        place.set_owner(owner, group)?;
    }
    if let Some(mode) = attributes.mode {
        set_mode(place, mode & 0o7777)?;
    }
    if let Some(label) = &attributes.label {
        let handle = place.open(OFlags::PATH)?;
        fs::setxattr(
            path_through(&handle),
            LABEL,
            label.as_bytes(),
            XattrFlags::empty(),
        )?;
    }
    Ok(())
}

/// Gives a draft what the file that it replaces has, and then what was asked for.
pub fn dress(
    at: &Place,
    draft: &File,
    old: Option<(&Stat, Option<&File>)>,
    wanted: &Attributes,
) -> Result<()> {
    let (owner, group) = ids(wanted);
    if let Some((stat, _)) = old {
        // Only root can give a file away, and that must not keep others from editing it.
        let (old_owner, old_group) = (Uid::from_raw(stat.st_uid), Gid::from_raw(stat.st_gid));
        let group = group.or(Some(old_group));
        let _ = at
            .owners
            .set(draft, owner.or(Some(old_owner)), group)
            .or_else(|_| at.owners.set(draft, None, group));
    }
    if owner.is_some() || group.is_some() {
        at.owners.set(draft, owner, group)?;
    }
    let mode = match (wanted.mode, old) {
        (Some(mode), _) => mode,
        (None, Some((stat, _))) => inherited_mode(at, draft, stat)?,
        (None, None) => 0o666 & !*UMASK,
    };
    if let Some((_, Some(file))) = old {
        copy_xattrs(file, draft)?;
    }
    fs::fchmod(draft, Mode::from_raw_mode(mode & 0o7777))?;
    if let Some(label) = &wanted.label {
        fs::fsetxattr(draft, LABEL, label.as_bytes(), XattrFlags::empty())?;
    }
    Ok(())
}

/// As with chown, a program that changes hands does not run as its new owner or group.
fn inherited_mode(at: &Place, draft: &File, old: &Stat) -> Result<u32> {
    let mode = mode_of(old);
    let set_id = mode & if mode & 0o010 == 0 { 0o4000 } else { 0o6000 };
    if set_id == 0 {
        return Ok(mode);
    }
    let new = at.owners.apply(fs::fstat(draft)?);
    Ok(if (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid) {
        mode
    } else {
        mode & !set_id
    })
}

fn copy_xattrs(from: &File, to: &File) -> Result<()> {
    // The folder's default ACL is for new files, not for one that had none.
    let _ = fs::fremovexattr(to, ACL);
    let mut names = Vec::with_capacity(MAX_XATTR_BYTES);
    match fs::flistxattr(from, rustix::buffer::spare_capacity(&mut names)) {
        Err(Errno::NOTSUP) => return Ok(()),
        other => other?,
    };
    for name in names.split(|byte| *byte == 0) {
        if name.is_empty() || NOT_INHERITED.contains(&name) {
            continue;
        }
        let mut value = Vec::with_capacity(MAX_XATTR_BYTES);
        let copied = fs::fgetxattr(from, name, rustix::buffer::spare_capacity(&mut value))
            .and_then(|_| {
                if name == ACL {
                    close_acl(&mut value);
                }
                fs::fsetxattr(to, name, &value, XattrFlags::empty())
            });
        match copied {
            Err(Errno::PERM | Errno::ACCESS | Errno::NOTSUP | Errno::NODATA) if name != ACL => {}
            other => other?,
        }
    }
    Ok(())
}

/// Setting an ACL sets the mode too, which would open a draft as wide as the old file. This clears
/// the two entries that the mode stands for; setting the mode fills them in again.
fn close_acl(acl: &mut [u8]) {
    const MASK: u16 = 0x10;
    const OTHER: u16 = 0x20;
    // After a version come entries of a tag, permissions and an id.
    for entry in acl.get_mut(4..).unwrap_or_default().chunks_exact_mut(8) {
        if matches!(u16::from_le_bytes([entry[0], entry[1]]), MASK | OTHER) {
            entry[2..4].fill(0);
        }
    }
}

/// Attributes that differ, as the two sides of a diff.
#[derive(Default)]
pub struct Difference {
    before: Map,
    after: Map,
}

impl Difference {
    pub fn between(place: &Place, stat: &Stat, wanted: &Attributes) -> Result<Difference> {
        let mut difference = Difference::default();
        let octal = |mode: u32| format!("{:04o}", mode & 0o7777);
        if kind_of(stat) != FileType::Symlink {
            difference.compare("mode", octal(stat.st_mode), wanted.mode.map(octal));
        }
        difference.compare("owner", stat.st_uid, wanted.owner);
        difference.compare("group", stat.st_gid, wanted.group);
        if wanted.label.is_some() {
            difference.compare(
                "secontext",
                label(place)?.unwrap_or_default(),
                wanted.label.clone(),
            );
        }
        Ok(difference)
    }

    pub fn of(key: &str, before: &str, after: &str) -> Difference {
        let mut difference = Difference::default();
        difference.compare(key, before, Some(after));
        difference
    }

    pub fn compare<T: PartialEq + Into<Value>>(&mut self, key: &str, now: T, wanted: Option<T>) {
        if let Some(wanted) = wanted.filter(|wanted| *wanted != now) {
            self.before.insert(key.to_owned(), now.into());
            self.after.insert(key.to_owned(), wanted.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.after.is_empty()
    }

    pub fn into_diff(self, path: &Path) -> Value {
        crate::diff::entry(path, self.before.into(), self.after.into())
    }
}

pub fn flags(place: &Place) -> Result<Option<InodeFlags>> {
    let Ok(file) = open_for_flags(place) else {
        return Ok(None);
    };
    Ok(fs::ioctl_getflags(&file).ok().map(|flags| {
        let mut generation: libc::c_long = 0;
        // SAFETY: this request writes one integer, of at most that size.
        let status =
            unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, &mut generation) };
        InodeFlags {
            bits: flags.bits(),
            generation: (status == 0).then_some(generation as u32),
        }
    }))
}

fn open_for_flags(place: &Place) -> Result<OwnedFd> {
    match place.stat()?.as_ref().map(kind_of) {
        Some(FileType::RegularFile | FileType::Directory) => Ok(place.open(OFlags::RDONLY)?),
        Some(_) => Err(Errno::NOTSUP.into()),
        None => Err(Errno::NOENT.into()),
    }
}

impl State {
    pub(super) fn change_attributes(&mut self, at: &Granted, wanted: &Attributes) -> Result<bool> {
        self.alter(
            at,
            |stat| Difference::between(at, stat, wanted),
            || apply(at, wanted),
        )
    }

    pub(super) fn change_times(
        &mut self,
        path: &Path,
        follow: bool,
        accessed: Option<Time>,
        modified: Option<Time>,
    ) -> Result<bool> {
        let at = self.paths.resolve(path, Need::Write, follow)?;
        let difference = |stat: &Stat| {
            let text = |time: Time| format!("{}.{:09}", time.seconds, time.nanoseconds);
            let now = super::metadata(stat);
            let mut difference = Difference::default();
            difference.compare("atime", text(now.accessed), accessed.map(text));
            difference.compare("mtime", text(now.modified), modified.map(text));
            Ok(difference)
        };
        let spec = |time: Option<Time>| match time {
            Some(time) => Timespec {
                tv_sec: time.seconds,
                tv_nsec: time.nanoseconds.min(999_999_999).into(),
            },
            None => Timespec {
                tv_sec: 0,
                tv_nsec: fs::UTIME_OMIT,
            },
        };
        let set = |times: Timestamps| {
            fs::utimensat(&at.folder, &at.name, &times, AtFlags::SYMLINK_NOFOLLOW)
        };
        self.alter(&at, difference, || {
            match set(Timestamps {
                last_access: spec(accessed),
                last_modification: spec(modified),
            }) {
                // Whoever may write to a file may touch it, though only its owner may name a time.
                Err(Errno::PERM)
                    if [accessed, modified]
                        .iter()
                        .all(|time| time.is_some_and(is_now)) =>
                {
                    let now = Timespec {
                        tv_sec: 0,
                        tv_nsec: fs::UTIME_NOW,
                    };
                    Ok(set(Timestamps {
                        last_access: now,
                        last_modification: now,
                    })?)
                }
                other => Ok(other?),
            }
        })
    }

    pub(super) fn change_flags(&mut self, path: &Path, bits: u32) -> Result<bool> {
        let at = self.paths.resolve(path, Need::Write, true)?;
        if at.in_scratch || self.environment.rehearsal().is_some() {
            // An immutable file would outlive the call.
            return Err(Errno::NOTSUP.into());
        }
        let difference = |_: &Stat| {
            let now = fs::ioctl_getflags(open_for_flags(&at)?)?.bits();
            Ok(Difference::of(
                "flags",
                &format!("{now:#x}"),
                &format!("{bits:#x}"),
            ))
        };
        self.alter(&at, difference, || {
            Ok(fs::ioctl_setflags(
                open_for_flags(&at)?,
                IFlags::from_bits_retain(bits),
            )?)
        })
    }

    /// Changes something about an existing file, if it differs.
    fn alter(
        &mut self,
        at: &Granted,
        difference: impl FnOnce(&Stat) -> Result<Difference>,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        let difference = match self.present(at)? {
            Some(stat) => difference(&stat)?,
            None if self.control.record.lock().is_pretended(&at.path()) => {
                self.note(at, Change::Attributes, None);
                return Ok(true);
            }
            None => return Err(Errno::NOENT.into()),
        };
        if difference.is_empty() {
            return Ok(false);
        }
        if !self.pretends(at) {
            let before = at.stat()?.as_ref().map(super::reader::version);
            if let Err(fault) = change() {
                // The owner may have changed although the mode then could not.
                if at.stat()?.as_ref().map(super::reader::version) != before {
                    self.note(at, Change::Attributes, None);
                }
                return Err(fault);
            }
        }
        self.note(at, Change::Attributes, None);
        self.note_difference(at, difference);
        Ok(true)
    }
}

fn is_now(time: Time) -> bool {
    time.seconds.abs_diff(super::now()) <= 2
}
