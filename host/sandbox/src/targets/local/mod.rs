//! The machine that this process runs on.

pub mod accounts;
mod addresses;
mod blocking_queries;
mod capture;
pub mod name_service;
mod network;
mod spawner;
pub mod time_zone;

use std::ffi::{CStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process;
use wexec_manifest::raw_bytes;

pub use self::network::Connections;
use super::Target;
use crate::bindings::system::{Address, Group, Identity, Kernel, Key, Mount, User};
use crate::disk::{Location, Owners};

/// The target of every call that an agent runs.
pub struct Local;

impl Target for Local {
    fn open_root(&self) -> (PathBuf, Option<Location>) {
        static TOP: LazyLock<Option<Location>> = LazyLock::new(|| Location::top("/".as_ref()).ok());
        let top = TOP.clone().or_else(|| Location::top("/".as_ref()).ok());
        (std::env::current_dir().unwrap_or_default(), top)
    }

    fn owners(&self) -> Owners {
        Owners::default()
    }

    fn has_inode_flags(&self) -> bool {
        true
    }

    fn kernel(&self) -> Kernel {
        let uname = rustix::system::uname();
        let text = |field: &CStr| field.to_string_lossy().into_owned();
        Kernel {
            name: text(uname.sysname()),
            hostname: text(uname.nodename()),
            release: text(uname.release()),
            version: text(uname.version()),
            machine: text(uname.machine()),
        }
    }

    fn identity(&self) -> Identity {
        Identity {
            user: process::getuid().as_raw(),
            group: process::getgid().as_raw(),
            effective_user: process::geteuid().as_raw(),
            effective_group: process::getegid().as_raw(),
        }
    }

    fn user(&self, key: &Key) -> io::Result<Option<User>> {
        accounts::user(key)
    }

    fn group(&self, key: &Key) -> io::Result<Option<Group>> {
        accounts::group(key)
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn variables(&self) -> Vec<(String, String)> {
        let text = |os: OsString| raw_bytes::decode(os.as_encoded_bytes()).into_owned();
        Vec::from_iter(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    fn addresses(&self) -> io::Result<Vec<Address>> {
        addresses::all()
    }

    fn mounts(&self, wait: Duration) -> io::Result<Vec<Mount>> {
        blocking_queries::mounts(wait)
    }

    fn resolved_hostname(&self, wait: Duration) -> io::Result<Option<String>> {
        blocking_queries::resolved(self.kernel().hostname, wait)
    }
}
