//! The local user. OpenSSH takes `~` from the password database, not from `HOME`.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;

pub struct Account {
    pub name: String,
    pub home: String,
}

impl Account {
    /// Returns this process's user. It falls back on the environment for a user id without an
    /// entry, as in many containers.
    pub fn current() -> Self {
        Self::from_passwd(None).unwrap_or_else(|| Self {
            name: std::env::var("USER").unwrap_or_default(),
            home: std::env::var("HOME").unwrap_or_default(),
        })
    }

    /// Returns the entry of that name, or else of this process's user.
    fn from_passwd(name: Option<&CStr>) -> Option<Self> {
        let mut entry = MaybeUninit::<libc::passwd>::uninit();
        let mut strings = vec![0; 16 * 1024];
        let mut found = std::ptr::null_mut();
        // SAFETY: each pointer is valid for the call. `found` is null or points to the filled
        // `entry`, whose fields are C strings in `strings`; both outlive the copies made here.
        unsafe {
            let (buffer, length) = (strings.as_mut_ptr(), strings.len());
            let into = entry.as_mut_ptr();
            match name {
                Some(name) => libc::getpwnam_r(name.as_ptr(), into, buffer, length, &mut found),
                None => libc::getpwuid_r(libc::getuid(), into, buffer, length, &mut found),
            };
            let entry = found.as_ref()?;
            Some(Self {
                name: CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned(),
                home: CStr::from_ptr(entry.pw_dir).to_string_lossy().into_owned(),
            })
        }
    }

    pub fn expand_tilde(&self, path: &str) -> String {
        let expand = || {
            let (name, rest) = path.strip_prefix('~')?.split_once('/')?;
            if name.is_empty() {
                return Some(format!("{}/{rest}", self.home));
            }
            let other = Self::from_passwd(Some(&CString::new(name).ok()?))?;
            Some(format!("{}/{rest}", other.home))
        };
        expand().unwrap_or_else(|| path.to_owned())
    }
}
