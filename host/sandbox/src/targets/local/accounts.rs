//! Users and groups, through the C library.

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::Stat;

use super::name_service::{self, Entry};
use crate::bindings::system::{Group, Key, User};
use crate::disk::walk::version;

const MAX_ENTRY_BYTES: usize = 16 << 20;

/// How long a lookup is used. Accounts from a directory service change without a trace in any file.
const MAX_AGE: Duration = Duration::from_secs(1);

pub fn user(key: &Key) -> io::Result<Option<User>> {
    static CACHE: AccountCache<User> = AccountCache::new("/etc/passwd");
    CACHE.get(key, look_up_user)
}

/// What a login takes from a user's entry.
#[derive(Debug)]
pub struct Account {
    /// The user's name.
    pub name: String,
    /// The id of the primary group.
    pub group: u32,
    /// The home folder.
    pub home: PathBuf,
    /// The login shell.
    pub shell: PathBuf,
}

/// Returns a user's entry as it is at this moment.
pub fn account(id: u32) -> Option<Account> {
    let user = name_service::look_up(&Key::Id(id), look_up_user).ok()??;
    Some(Account {
        name: user.name,
        group: user.group,
        home: OsString::from_vec(user.home).into(),
        shell: OsString::from_vec(user.shell).into(),
    })
}

/// Whether the system says that no user has this id. A lookup that fails says nothing.
pub fn is_deleted_user(id: u32) -> bool {
    matches!(name_service::look_up(&Key::Id(id), look_up_user), Ok(None))
}

/// Whether this process runs as the user of this name.
pub fn is_current_user(name: &str) -> bool {
    let found = user(&Key::Name(name.to_owned())).ok().flatten();
    found.is_some_and(|user| user.id == rustix::process::geteuid().as_raw())
}

pub fn group(key: &Key) -> io::Result<Option<Group>> {
    static CACHE: AccountCache<Group> = AccountCache::new("/etc/group");
    CACHE.get(key, look_up_group)
}

/// Recent lookups by id. Nearly every result names a file's owner, and a lookup takes a dozen
/// system calls.
struct AccountCache<T> {
    file: &'static str,
    found: Mutex<Option<Found<T>>>,
}

struct Found<T> {
    since: Instant,
    file: Stat,
    by_id: HashMap<u32, Option<T>>,
}

impl<T: Clone + Entry> AccountCache<T> {
    const fn new(file: &'static str) -> Self {
        AccountCache {
            file,
            found: Mutex::new(None),
        }
    }

    fn get(&self, key: &Key, look_up: fn(&Key) -> io::Result<Option<T>>) -> io::Result<Option<T>> {
        let (Key::Id(id), Ok(file)) = (key, rustix::fs::stat(self.file)) else {
            return name_service::look_up(key, look_up);
        };
        let is_current = |found: &Found<T>| {
            version(&found.file) == version(&file) && found.since.elapsed() < MAX_AGE
        };
        if let Some(found) = &*self.found.lock()
            && is_current(found)
            && let Some(entry) = found.by_id.get(id)
        {
            return Ok(entry.clone());
        }
        let entry = name_service::look_up(key, look_up)?;
        let mut found = self.found.lock();
        found.take_if(|found| !is_current(found));
        let found = found.get_or_insert_with(|| Found {
            since: Instant::now(),
            file,
            by_id: HashMap::new(),
        });
        found.by_id.insert(*id, entry.clone());
        Ok(entry)
    }
}

fn look_up_user(key: &Key) -> io::Result<Option<User>> {
    // SAFETY: these are the lookups for `passwd`, whose strings live as long as the entry.
    unsafe {
        find(key, libc::getpwnam_r, libc::getpwuid_r, |entry| User {
            name: text(entry.pw_name),
            id: entry.pw_uid,
            group: entry.pw_gid,
            comment: text(entry.pw_gecos),
            home: bytes(entry.pw_dir),
            shell: bytes(entry.pw_shell),
        })
    }
}

fn look_up_group(key: &Key) -> io::Result<Option<Group>> {
    // SAFETY: these are the lookups for `group`, whose list of members ends with a null.
    unsafe {
        find(key, libc::getgrnam_r, libc::getgrgid_r, |entry| Group {
            name: text(entry.gr_name),
            id: entry.gr_gid,
            members: (0..)
                .map(|index| entry.gr_mem.add(index).read_unaligned())
                .take_while(|member| !member.is_null())
                .map(|member| text(member))
                .collect(),
        })
    }
}

type Lookup<K, E> = unsafe extern "C" fn(K, *mut E, *mut c_char, usize, *mut *mut E) -> c_int;

/// # Safety
/// The lookups must behave as `getpwnam_r` does.
unsafe fn find<E, T>(
    key: &Key,
    by_name: Lookup<*const c_char, E>,
    by_id: Lookup<u32, E>,
    convert: impl Fn(&E) -> T,
) -> io::Result<Option<T>> {
    let mut buffer: Vec<c_char> = vec![0; 1024];
    loop {
        let mut entry = MaybeUninit::<E>::uninit();
        let mut found = std::ptr::null_mut();
        let (out, space, size) = (entry.as_mut_ptr(), buffer.as_mut_ptr(), buffer.len());
        let code = match key {
            Key::Name(name) => {
                let name = CString::new(name.as_str())?;
                // SAFETY: every pointer is valid during the call.
                unsafe { by_name(name.as_ptr(), out, space, size, &mut found) }
            }
            // SAFETY: as above.
            Key::Id(id) => unsafe { by_id(*id, out, space, size, &mut found) },
        };
        match code {
            // SAFETY: `found` is null, or points at `entry`, which the lookup filled in.
            0 => return Ok(unsafe { found.as_ref() }.map(&convert)),
            libc::ENOENT | libc::ESRCH => return Ok(None),
            libc::ERANGE if size < MAX_ENTRY_BYTES => buffer.resize(size * 4, 0),
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
}

/// # Safety
/// `string` is null or a C string.
unsafe fn bytes(string: *const c_char) -> Vec<u8> {
    if string.is_null() {
        Vec::new()
    } else {
        // SAFETY: the caller says so.
        unsafe { CStr::from_ptr(string) }.to_bytes().to_vec()
    }
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn text(string: *const c_char) -> String {
    // SAFETY: the caller says so.
    wexec_manifest::raw_bytes::decode(&unsafe { bytes(string) }).into_owned()
}
