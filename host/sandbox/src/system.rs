//! The `system` capability.

use std::ffi::CStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use rustix::process;

use crate::bindings::system::{Address, Group, Host, Identity, Kernel, Key, Mount, User};
use crate::bindings::types::ErrorKind;
use crate::environment::is_granted;
use crate::fault::{Fault, Result};
use crate::state::State;
pub use crate::time_zone::local_time;
use crate::{accounts, survey};

impl Host for State {
    fn uname(&mut self) -> wasmtime::Result<Kernel> {
        let uname = rustix::system::uname();
        let text = |field: &CStr| field.to_string_lossy().into_owned();
        Ok(Kernel {
            name: text(uname.sysname()),
            hostname: match self.environment.rehearsal() {
                Some(rehearsal) => rehearsal.stage.hostname(),
                None => text(uname.nodename()),
            },
            release: text(uname.release()),
            version: text(uname.version()),
            machine: text(uname.machine()),
        })
    }

    fn whoami(&mut self) -> wasmtime::Result<Identity> {
        if self.environment.rehearsal().is_some() {
            return Ok(Identity {
                user: 0,
                group: 0,
                effective_user: 0,
                effective_group: 0,
            });
        }
        Ok(Identity {
            user: process::getuid().as_raw(),
            group: process::getgid().as_raw(),
            effective_user: process::geteuid().as_raw(),
            effective_group: process::getegid().as_raw(),
        })
    }

    fn find_user(&mut self, key: Key) -> Result<Option<User>> {
        self.host_call("look up", "a user", |state| {
            Ok(state.environment.user(&key)?)
        })
    }

    fn find_group(&mut self, key: Key) -> Result<Option<Group>> {
        self.host_call("look up", "a group", |state| {
            Ok(state.environment.group(&key)?)
        })
    }

    fn addresses(&mut self) -> Result<Vec<Address>> {
        self.survey("list", "the network interfaces", addresses)
    }

    fn utc_offset(&mut self, at: i64) -> wasmtime::Result<i32> {
        Ok(self.zone_at(at)?.offset)
    }

    fn zone_name(&mut self, at: i64) -> wasmtime::Result<String> {
        Ok(self.zone_at(at)?.name)
    }

    fn mounts(&mut self, wait_ms: u64) -> Result<Vec<Mount>> {
        let wait = self.patience(wait_ms);
        self.survey("list", "the mounts", || survey::mounts(wait))
    }

    fn resolved_hostname(&mut self, wait_ms: u64) -> Result<Option<String>> {
        let (wait, name) = (
            self.patience(wait_ms),
            self.uname().map(|kernel| kernel.hostname),
        );
        self.survey("look up", "the host name", || {
            survey::resolved(name.unwrap_or_default(), wait)
        })
    }

    fn limit_probes(&mut self, wait_ms: u64) -> wasmtime::Result<()> {
        self.probe_limit = Some(self.patience(wait_ms));
        Ok(())
    }

    fn variable(&mut self, name: String) -> Result<Option<String>> {
        self.quick_host_call()?;
        if !is_granted(&self.grants.env, &name) {
            let message =
                format!("denied: reading the variable {name} needs the grant env = [{name:?}]");
            return Err(Fault::new(ErrorKind::Denied, message));
        }
        let value = self.environment.get(&name);
        self.variables_read
            .extend(value.clone().map(|value| (name, value)));
        Ok(value)
    }

    fn variables(&mut self) -> wasmtime::Result<Vec<(String, String)>> {
        self.quick_host_call()?;
        let all = self.environment.all().into_iter();
        Ok(all
            .filter(|(name, _)| is_granted(&self.grants.env, name))
            .collect())
    }
}

impl State {
    /// Asks about the machine's disks or network, of which a rehearsal has none.
    fn survey<T: Default>(
        &mut self,
        doing: &'static str,
        subject: &str,
        look: impl FnOnce() -> io::Result<T>,
    ) -> Result<T> {
        self.host_call(doing, subject, |state| {
            match state.environment.rehearsal() {
                Some(_) => Ok(T::default()),
                None => Ok(look()?),
            }
        })
    }

    fn patience(&self, wait_ms: u64) -> Duration {
        Duration::from_millis(wait_ms).min(self.control.limits.host_call)
    }
}

fn addresses() -> io::Result<Vec<Address>> {
    let mut first = std::ptr::null_mut();
    // SAFETY: the list is read only between `getifaddrs` and `freeifaddrs`.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return Err(io::Error::last_os_error());
        }
        let found = std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref())
            .filter_map(|entry| {
                let has_broadcast = entry.ifa_flags & libc::IFF_BROADCAST as u32 != 0;
                let broadcast = ip_address(entry.ifa_ifu).filter(|_| has_broadcast);
                Some(Address {
                    device: accounts::text(entry.ifa_name),
                    address: ip_address(entry.ifa_addr)?.to_string(),
                    prefix: match ip_address(entry.ifa_netmask)? {
                        IpAddr::V4(mask) => mask.to_bits().count_ones() as u8,
                        IpAddr::V6(mask) => mask.to_bits().count_ones() as u8,
                    },
                    broadcast: broadcast.map(|address| address.to_string()),
                })
            })
            .collect();
        libc::freeifaddrs(first);
        Ok(found)
    }
}

/// # Safety
/// `address` is null, or a socket address as long as its family says.
unsafe fn ip_address(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: the caller says so.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                let raw = address
                    .cast::<libc::sockaddr_in>()
                    .read_unaligned()
                    .sin_addr
                    .s_addr;
                Some(Ipv4Addr::from(raw.to_ne_bytes()).into())
            }
            libc::AF_INET6 => Some(
                address
                    .cast::<libc::sockaddr_in6>()
                    .read_unaligned()
                    .sin6_addr
                    .s6_addr
                    .into(),
            ),
            _ => None,
        }
    }
}
