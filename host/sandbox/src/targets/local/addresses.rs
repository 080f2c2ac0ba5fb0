//! The addresses of the network interfaces.

use std::io;
use std::net::IpAddr;

use super::accounts;
use crate::bindings::system::Address;

pub fn all() -> io::Result<Vec<Address>> {
    let mut first = std::ptr::null_mut();
    // SAFETY: the list is read only between `getifaddrs` and `freeifaddrs`.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return Err(io::Error::last_os_error());
        }
        let describe = |entry: &libc::ifaddrs| {
            let has_broadcast = entry.ifa_flags & libc::IFF_BROADCAST as u32 != 0;
            let broadcast = has_broadcast.then(|| ip_address(entry.ifa_ifu)).flatten();
            Some(Address {
                device: accounts::text(entry.ifa_name),
                address: ip_address(entry.ifa_addr)?.to_string(),
                prefix: match ip_address(entry.ifa_netmask)? {
                    IpAddr::V4(mask) => mask.to_bits().count_ones() as u8,
                    IpAddr::V6(mask) => mask.to_bits().count_ones() as u8,
                },
                broadcast: broadcast.map(|address| address.to_string()),
            })
        };
        let entries = std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref());
        let found = entries.filter_map(describe).collect();
        libc::freeifaddrs(first);
        Ok(found)
    }
}

/// # Safety
/// `address` is null, or a socket address as long as its family says.
unsafe fn ip_address(address: *const libc::sockaddr) -> Option<IpAddr> {
    let (v4, v6): (*const libc::sockaddr_in, *const libc::sockaddr_in6) =
        (address.cast(), address.cast());
    // SAFETY: the caller says so.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => Some(v4.read_unaligned().sin_addr.s_addr.to_ne_bytes().into()),
            libc::AF_INET6 => Some(v6.read_unaligned().sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}
