//! Removing what agents leave behind, and never what a running one needs.
//!
//! Each build has a folder. Agents hold its lock file shared, and whoever removes anything from
//! under them must get it exclusively. The file's time says when the build was last used.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};
use wexec_sandbox::cache::{UNUSED_FOR, entries, is_older, renew};
use wexec_sandbox::{
    KEPT, NOTE, SHARED_FOLDERS, clean_up_note, is_deleted_user, notes_in, private_folder_at,
    private_folders, remove_tree,
};
use wexec_wire::PRIVATE_NAME;

use crate::job_files;

const LOCK: &str = "lock";
/// The file that holds the process id of the bootstrap script that is receiving the agent.
pub const RECEIVER: &str = "new-turn";
/// How long a file is kept that no note of this machine names. Programs may still be using it.
const ORPHANED_FOR: Duration = Duration::from_secs(3600);

/// A lock that keeps a build's folder from being removed. Dropping it waits for the day's expiry.
pub struct Claim {
    _lock: Option<File>,
    expiry: Option<JoinHandle<()>>,
}

impl Claim {
    /// Claims a folder, which is made if needed.
    pub fn new(folder: &Path) -> io::Result<Claim> {
        let mut retries = 0..8;
        loop {
            match Claim::attempt(folder) {
                // It was being removed.
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound && retries.next().is_some() => {}
                other => return other,
            }
        }
    }

    fn attempt(folder: &Path) -> io::Result<Claim> {
        folder.parent().map_or(Ok(()), private_folder_at)?;
        private_folder_at(folder)?;
        let path = folder.join(LOCK);
        let is_due = renew(&path).unwrap_or(true);
        let lock = match open_lock(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(error),
            // A full disk must not stop the task that would make room.
            other => other.ok(),
        };
        let mut unneeded = Vec::new();
        if let Some(lock) = &lock {
            if is_due && lock.try_lock().is_ok() {
                unneeded = leftovers(folder);
            }
            // Some file systems have no locks. Then nobody gets the exclusive one either.
            let _ = lock.lock_shared();
            is_still_at(lock, &path)?;
        }
        let folder = folder.to_owned();
        let expiry = (is_due || !notes_in(&folder).is_empty()).then(|| {
            std::thread::Builder::new()
                .name("expiry".into())
                .spawn(move || {
                    clean_up_notes(&folder);
                    if is_due {
                        expire(&folder, &unneeded);
                    }
                })
        });
        Ok(Claim {
            _lock: lock,
            expiry: expiry.and_then(Result::ok),
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.expiry.take().map(JoinHandle::join);
    }
}

#[derive(Default)]
pub struct Cleaned {
    pub removed: Vec<String>,
    pub in_use: Vec<String>,
    pub errors: Vec<String>,
}

/// Removes every build that is not in use, from each folder where this user's agents may be.
pub fn clean(own: &Path) -> Cleaned {
    let mut cleaned = Cleaned::default();
    remove_of_deleted_users(is_deleted_user);
    for parent in parents(own) {
        for build in builds(&parent) {
            let name = build.display().to_string();
            match take(&build).and_then(|lock| lock.map(|_lock| remove(&build)).transpose()) {
                Ok(Some(())) => cleaned.removed.push(name),
                Ok(None) => cleaned.in_use.push(name),
                Err(_) if !build.exists() => {}
                Err(error) => cleaned
                    .errors
                    .push(format!("cannot remove {name}: {error}")),
            }
        }
        job_files::remove_ended(&parent, |_| true);
        let _ = fs::remove_dir(parent.join(job_files::FOLDER));
        // It stays if a build is in use, or if it also holds a controller's cache.
        let _ = fs::remove_dir(parent);
    }
    cleaned
}

/// Removes the private folders of users who no longer exist. Only root can, and nobody else will.
pub fn remove_of_deleted_users(is_deleted: impl Fn(u32) -> bool) {
    if !rustix::process::geteuid().is_root() {
        return;
    }
    let shared = SHARED_FOLDERS.into_iter();
    for (name, path) in shared.flat_map(|folder| entries(folder.as_ref())) {
        let id = name.strip_prefix(PRIVATE_NAME);
        let id = id.and_then(|rest| rest.strip_prefix('-')?.parse().ok());
        let owner = || fs::symlink_metadata(&path).map(|found| found.uid());
        if id.is_some_and(|id| id != 0 && owner().ok() == Some(id) && is_deleted(id)) {
            let _ = remove_tree(&path);
        }
    }
}

fn clean_up_notes(build: &Path) {
    notes_in(build)
        .iter()
        .for_each(|note| drop(clean_up_note(note)));
}

fn expire(own: &Path, unneeded: &[PathBuf]) {
    let remove_each = |paths: &[PathBuf]| paths.iter().for_each(|path| drop(remove_tree(path)));
    remove_each(unneeded);
    for parent in parents(own) {
        job_files::remove_ended(&parent, |file| is_older(file, UNUSED_FOR));
    }
    let builds = parents(own).into_iter().flat_map(|parent| builds(&parent));
    for build in builds.filter(|build| build != own) {
        let lock = build.join(LOCK);
        // One without a lock has never been started.
        let last_use = if lock.exists() { &lock } else { &build };
        if is_older(last_use, UNUSED_FOR) {
            if let Ok(Some(_lock)) = take(&build) {
                let _ = remove(&build);
            }
        } else if lock.exists()
            && let Ok(Some(_lock)) = take(&build)
        {
            clean_up_notes(&build);
            remove_each(&leftovers(&build));
        }
    }
}

/// Returns what nobody needs of a build that no agent is using.
fn leftovers(build: &Path) -> Vec<PathBuf> {
    let is_left_over = |(name, path): &(String, PathBuf)| {
        if name.starts_with("new-") || name.starts_with("scratch-") {
            is_older(path, ORPHANED_FOR)
        } else {
            (is_hex(name, 64) || name.starts_with(KEPT) || name.starts_with(NOTE))
                && is_older(path, UNUSED_FOR)
        }
    };
    let found = entries(build).filter(is_left_over);
    found.map(|(_, path)| path).collect()
}

pub fn parents(own: &Path) -> Vec<PathBuf> {
    let mut parents = private_folders();
    let own = own.parent().map(Path::to_owned);
    parents.extend(own.filter(|own| !parents.contains(own)));
    parents.retain(|parent| is_mine(parent));
    parents
}

fn builds(parent: &Path) -> Vec<PathBuf> {
    let is_build = |name: &str| name.split_once('-').is_some_and(|(id, _)| is_hex(id, 16));
    let found = entries(parent).filter(|(name, path)| is_build(name) && is_mine(path));
    found.map(|(_, path)| path).collect()
}

fn is_hex(name: &str, length: usize) -> bool {
    name.len() == length && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn is_mine(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir() && found.uid() == user)
}

fn open_lock(build: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600);
    options.open(build.join(LOCK))
}

fn is_still_at(lock: &File, path: &Path) -> io::Result<()> {
    if lock.metadata()?.ino() == fs::metadata(path)?.ino() {
        Ok(())
    } else {
        Err(io::ErrorKind::NotFound.into())
    }
}

/// Takes the exclusive lock, unless the build is in use or is just arriving.
fn take(build: &Path) -> io::Result<Option<File>> {
    let turn = build.join(RECEIVER);
    let receiver = fs::read_to_string(&turn).ok();
    let receiver = receiver.and_then(|text| Pid::from_raw(text.trim().parse::<i32>().ok()?.max(0)));
    if receiver.is_some_and(|pid| test_kill_process(pid).is_ok()) && !is_older(&turn, ORPHANED_FOR)
    {
        return Ok(None);
    }
    let lock = open_lock(build)?;
    match lock.try_lock() {
        Ok(()) => Ok(is_still_at(&lock, &build.join(LOCK)).ok().map(|()| lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Removes a build. The lock goes last, so that an agent which starts meanwhile waits and then
/// begins afresh.
fn remove(build: &Path) -> io::Result<()> {
    clean_up_notes(build);
    for (_, path) in entries(build).filter(|(name, _)| name != LOCK) {
        remove_tree(&path)?;
    }
    fs::remove_file(build.join(LOCK))?;
    match fs::remove_dir(build) {
        Err(error) if error.kind() != io::ErrorKind::DirectoryNotEmpty => Err(error),
        _ => Ok(()),
    }
}
