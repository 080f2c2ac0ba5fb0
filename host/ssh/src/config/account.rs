//! The local user. OpenSSH takes `~` from the password database, not from `HOME`.

use std::ffi::CStr;
use std::mem::MaybeUninit;

pub struct Account {
    pub name: String,
    pub home: String,
}

impl Account {
    /// Falls back on the environment for a user id without an entry, as in many containers.
    pub fn current() -> Self {
        Self::from_passwd().unwrap_or_else(|| Self {
            name: std::env::var("USER").unwrap_or_default(),
            home: std::env::var("HOME").unwrap_or_default(),
        })
    }

    fn from_passwd() -> Option<Self> {
        let mut entry = MaybeUninit::<libc::passwd>::uninit();
        let mut strings = vec![0; 16 * 1024];
        let mut found = std::ptr::null_mut();
        // SAFETY: each pointer is valid for the call. `found` is null or points to the filled
        // `entry`, whose fields are C strings in `strings`; both outlive the copies made here.
        unsafe {
            let (buffer, length) = (strings.as_mut_ptr(), strings.len());
            libc::getpwuid_r(
                libc::getuid(),
                entry.as_mut_ptr(),
                buffer,
                length,
                &mut found,
            );
            let entry = found.as_ref()?;
            Some(Self {
                name: CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned(),
                home: CStr::from_ptr(entry.pw_dir).to_string_lossy().into_owned(),
            })
        }
    }

    pub fn expand_tilde(&self, path: &str) -> String {
        match path.strip_prefix("~/") {
            Some(rest) => format!("{}/{rest}", self.home),
            None => path.to_owned(),
        }
    }
}
