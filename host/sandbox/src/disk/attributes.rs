//! Owners, modes, labels, times and inode flags.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::fs::{
    self, AtFlags, FileType, Gid, Mode, OFlags, Stat, Timespec, Timestamps, Uid, XattrFlags,
};
use rustix::io::Errno;

use super::walk::{Location, kind_of};
use crate::bindings::Result;
use crate::bindings::files::{Attributes, InodeFlags, Kind, Metadata, Time};

const LABEL: &str = "security.selinux";
const ACL: &[u8] = b"system.posix_acl_access";
/// The extended attributes that vouch for the old content.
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

/// Returns a path that names the very file that `handle` is open on, for system calls that take no
/// handle.
pub fn path_through(handle: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

pub fn label(location: &Location) -> Result<Option<String>> {
    let handle = location.open(OFlags::PATH)?;
    let mut value = [0; 4096];
    let length = fs::getxattr(path_through(&handle), LABEL, &mut value).ok();
    let text = length.map(|length| String::from_utf8_lossy(&value[..length]));
    Ok(text.map(|text| text.trim_end_matches('\0').to_owned()))
}

pub fn set_mode(location: &Location, mode: u32) -> Result<()> {
    let mode = Mode::from_raw_mode(mode);
    let handle = location.open(OFlags::PATH)?;
    match kind_of(&fs::fstat(&handle)?) {
        // Linux has no modes for links.
        FileType::Symlink => Ok(()),
        kind => match fs::chmod(path_through(&handle), mode) {
            // There is no /proc.
            Err(Errno::NOENT) if matches!(kind, FileType::RegularFile | FileType::Directory) => {
                Ok(fs::fchmod(location.open(OFlags::RDONLY)?, mode)?)
            }
            other => Ok(other?),
        },
    }
}

/// Returns the ids to set. To the kernel, the largest id means "as it is".
pub fn ids(user: Option<u32>, group: Option<u32>) -> (Option<Uid>, Option<Gid>) {
    let [user, group] = [user, group].map(|id| id.filter(|id| *id != u32::MAX));
    (user.map(Uid::from_raw), group.map(Gid::from_raw))
}

pub fn set(location: &Location, attributes: &Attributes) -> Result<()> {
    // A change of owner clears the setuid bits, so it comes before the mode.
    let (owner, group) = ids(attributes.owner, attributes.group);
    if owner.is_some() || group.is_some() {
        location.set_owner(owner, group)?;
    }
    if let Some(mode) = attributes.mode {
        set_mode(location, mode & 0o7777)?;
    }
    if let Some(label) = &attributes.label {
        let handle = location.open(OFlags::PATH)?;
        let path = path_through(&handle);
        fs::setxattr(path, LABEL, label.as_bytes(), XattrFlags::empty())?;
    }
    Ok(())
}

/// Gives a draft what the file that it replaces has, and then what was asked for.
pub fn copy_attributes(
    at: &Location,
    draft: &File,
    old: Option<(&Stat, Option<&File>)>,
    wanted: &Attributes,
) -> Result<()> {
    let (owner, group) = ids(wanted.owner, wanted.group);
    if let Some((stat, _)) = old {
        // Only root can give a file away, and that must not keep others from editing it.
        let (old_owner, old_group) = (Uid::from_raw(stat.st_uid), Gid::from_raw(stat.st_gid));
        let group = group.or(Some(old_group));
        let given = at.owners.set(draft, owner.or(Some(old_owner)), group);
        let _ = given.or_else(|_| at.owners.set(draft, None, group));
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

/// Returns the old file's mode. As with chown, a program that changes hands does not run as its new
/// owner or group.
fn inherited_mode(at: &Location, draft: &File, old: &Stat) -> Result<u32> {
    let mode = mode_of(old);
    let set_id = mode & if mode & 0o010 == 0 { 0o4000 } else { 0o6000 };
    if set_id == 0 {
        return Ok(mode);
    }
    let new = at.owners.apply(fs::fstat(draft)?);
    let is_same = (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid);
    Ok(if is_same { mode } else { mode & !set_id })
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

pub fn flags(location: &Location) -> Result<Option<InodeFlags>> {
    let Ok(file) = open_for_flags(location) else {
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

pub fn open_for_flags(location: &Location) -> Result<OwnedFd> {
    match location.stat()?.as_ref().map(kind_of) {
        Some(FileType::RegularFile | FileType::Directory) => Ok(location.open(OFlags::RDONLY)?),
        Some(_) => Err(Errno::NOTSUP.into()),
        None => Err(Errno::NOENT.into()),
    }
}

/// Sets the times that are given, and leaves the other.
pub fn set_times(at: &Location, accessed: Option<Time>, modified: Option<Time>) -> Result<()> {
    let spec = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
    let exactly = |time: Option<Time>| match time {
        Some(time) => spec(time.seconds, time.nanoseconds.min(999_999_999).into()),
        None => spec(0, fs::UTIME_OMIT),
    };
    let set = |last_access, last_modification| {
        let times = Timestamps {
            last_access,
            last_modification,
        };
        fs::utimensat(&at.folder, &at.name, &times, AtFlags::SYMLINK_NOFOLLOW)
    };
    let is_now = |time: Option<Time>| time.is_some_and(|it| it.seconds.abs_diff(super::now()) <= 2);
    match set(exactly(accessed), exactly(modified)) {
        // Whoever may write to a file may touch it, though only its owner may name a time.
        Err(Errno::PERM) if is_now(accessed) && is_now(modified) => {
            Ok(set(spec(0, fs::UTIME_NOW), spec(0, fs::UTIME_NOW))?)
        }
        other => Ok(other?),
    }
}

// The widths of these fields differ between architectures.
#[allow(clippy::unnecessary_cast)]
pub fn metadata(stat: &Stat) -> Metadata {
    let time = |seconds, nanoseconds| Time {
        seconds,
        nanoseconds: nanoseconds as u32,
    };
    Metadata {
        kind: match kind_of(stat) {
            FileType::RegularFile | FileType::Unknown => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Symlink,
            FileType::Fifo => Kind::Fifo,
            FileType::Socket => Kind::Socket,
            FileType::BlockDevice => Kind::BlockDevice,
            FileType::CharacterDevice => Kind::CharDevice,
        },
        mode: mode_of(stat),
        owner: stat.st_uid,
        group: stat.st_gid,
        size: stat.st_size as u64,
        device: stat.st_dev,
        inode: stat.st_ino,
        links: stat.st_nlink as u64,
        blocks: stat.st_blocks as u64,
        block_size: stat.st_blksize as u64,
        device_type: stat.st_rdev,
        accessed: time(stat.st_atime, stat.st_atime_nsec),
        modified: time(stat.st_mtime, stat.st_mtime_nsec),
        changed: time(stat.st_ctime, stat.st_ctime_nsec),
    }
}
