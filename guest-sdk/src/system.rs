//! What any user of the target may know about it, and the variables of the `env` grant.
//!
//! ```no_run
//! # fn main() -> wexec_sdk::Result<()> {
//! let home = wexec_sdk::system::user_by_name("deploy")?.map(|user| user.home);
//! # Ok(())
//! # }
//! ```

use std::path::PathBuf;
use std::time::Duration;

use crate::host::system::{self as host, Key};
#[doc(inline)]
pub use crate::host::system::{Address, Group, Identity, Kernel, Mount, Usage};
use crate::path::from_bytes;
use crate::{Error, Result};

/// An account on the target.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let keys = system::user_by_name("deploy")?.map(|user| user.home.join(".ssh/authorized_keys"));
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct User {
    /// The login name.
    pub name: String,
    /// The uid.
    pub id: u32,
    /// The gid of the primary group.
    pub group: u32,
    /// The GECOS field.
    pub comment: String,
    /// The home folder.
    pub home: PathBuf,
    /// The login shell.
    pub shell: PathBuf,
}

/// Returns what `uname` shows.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let is_arm = system::uname().machine == "aarch64";
/// ```
pub fn uname() -> Kernel {
    host::uname()
}

/// The ids that the call runs with.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let is_root = system::whoami().effective_user == 0;
/// ```
pub fn whoami() -> Identity {
    host::whoami()
}

/// Returns the user with this name, if there is one.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let uid = system::user_by_name("deploy")?.map(|user| user.id);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn user_by_name(name: &str) -> Result<Option<User>> {
    user(&Key::Name(name.to_owned()))
}

/// Returns the user with this id, if there is one.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let name = system::user_by_id(1000)?.map(|user| user.name);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn user_by_id(id: u32) -> Result<Option<User>> {
    user(&Key::Id(id))
}

fn user(key: &Key) -> Result<Option<User>> {
    Ok(host::find_user(key)
        .map_err(Error::from_host)?
        .map(|user| User {
            name: user.name,
            id: user.id,
            group: user.group,
            comment: user.comment,
            home: from_bytes(user.home),
            shell: from_bytes(user.shell),
        }))
}

/// Returns the group with this name, if there is one.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let admins = system::group_by_name("sudo")?.map(|group| group.members);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn group_by_name(name: &str) -> Result<Option<Group>> {
    host::find_group(&Key::Name(name.to_owned())).map_err(Error::from_host)
}

/// Returns the group with this id, if there is one.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let name = system::group_by_id(0)?.map(|group| group.name);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn group_by_id(id: u32) -> Result<Option<Group>> {
    host::find_group(&Key::Id(id)).map_err(Error::from_host)
}

/// The addresses of all network interfaces.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let is_primary = system::addresses()?.iter().any(|found| found.address == "192.0.2.1");
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn addresses() -> Result<Vec<Address>> {
    host::addresses().map_err(Error::from_host)
}

/// Seconds that local time was ahead of UTC, at a moment in seconds since the Unix epoch.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let hours = system::utc_offset(wexec_sdk::files::Time::now().seconds) / 3600;
/// ```
pub fn utc_offset(at: i64) -> i32 {
    host::utc_offset(at)
}

/// The short name of the local time zone at such a moment, such as `CEST`.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let zone = system::zone_name(wexec_sdk::files::Time::now().seconds);
/// ```
pub fn zone_name(at: i64) -> String {
    host::zone_name(at)
}

/// The mounted disks and network shares. One that is silent for `wait` has no usage.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let mounts = system::mounts(std::time::Duration::from_secs(5))?;
/// let usage = mounts.iter().find(|mount| mount.point == "/").map(|root| &root.usage);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn mounts(wait: Duration) -> Result<Vec<Mount>> {
    host::mounts(milliseconds(wait)).map_err(Error::from_host)
}

/// The name that the resolver has for the address of the target's own host name. `None` if it
/// gives none within `wait`.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let fqdn = system::resolved_hostname(std::time::Duration::from_secs(2));
/// ```
pub fn resolved_hostname(wait: Duration) -> Option<String> {
    host::resolved_hostname(milliseconds(wait)).ok()?
}

/// Makes each later probe of this call fail as timed out after `wait`, if no limit ends it sooner.
///
/// ```no_run
/// # use wexec_sdk::system;
/// system::limit_probes(std::time::Duration::from_secs(10));
/// ```
pub fn limit_probes(wait: Duration) {
    host::limit_probes(milliseconds(wait));
}

fn milliseconds(wait: Duration) -> u64 {
    wait.as_millis().try_into().unwrap_or(u64::MAX)
}

/// One variable of the task's environment. `None` if it is not set.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let editor = system::var("EDITOR")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn var(name: &str) -> Result<Option<String>> {
    host::variable(name).map_err(Error::from_host)
}

/// Every granted variable that is set.
///
/// ```no_run
/// # use wexec_sdk::system;
/// let has_proxy = system::vars().iter().any(|(name, _)| name.ends_with("_proxy"));
/// ```
pub fn vars() -> Vec<(String, String)> {
    host::variables()
}
