//! Questions that a dead server may never answer. Each is asked on a thread that can be left behind.

use std::ffi::{CStr, OsString};
use std::net::ToSocketAddrs;
use std::os::unix::ffi::OsStringExt;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::net::addr::SocketAddrArg;

use crate::bindings::system::{Mount, Usage};

pub fn mounts(wait: Duration) -> io::Result<Vec<Mount>> {
    let deadline = Instant::now() + wait;
    let table = fs::read("/proc/self/mounts")?;
    let (mut mounts, mut disks, mut batches) = (Vec::new(), Vec::new(), Vec::new());
    for line in table.split(|byte| *byte == b'\n') {
        let fields: Vec<_> = line.split(|byte| *byte == b' ').map(unescaped).collect();
        let [device, point, kind, options, ..] = &fields[..] else {
            continue;
        };
        let text = |field: &OsString| field.to_string_lossy().into_owned();
        let mount = Mount {
            device: text(device),
            point: text(point),
            kind: text(kind),
            options: text(options),
            usage: None,
            timed_out: true,
        };
        let is_storage = mount.device.starts_with(['/', '\\']) || mount.device.contains(":/");
        // Asking an automounter would make it mount.
        if !is_storage || mount.kind == "autofs" {
            continue;
        }
        let question = (mounts.len(), point.clone());
        if mount.device.starts_with("/dev/") && !mount.kind.starts_with("fuse") {
            disks.push(question)
        } else {
            batches.push(vec![question])
        }
        mounts.push(mount);
    }
    let (sender, answers) = mpsc::channel();
    for batch in batches.into_iter().chain([disks]) {
        let sender = sender.clone();
        thread::Builder::new().spawn(move || {
            for (index, point) in batch {
                let _ = sender.send((index, rustix::fs::statvfs(point)));
            }
        })?;
    }
    drop(sender);
    while let Ok((index, answer)) =
        answers.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        mounts[index].timed_out = false;
        mounts[index].usage = answer.ok().map(|found| Usage {
            block_size: found.f_bsize,
            fragment_size: found.f_frsize,
            blocks: found.f_blocks,
            blocks_available: found.f_bavail,
            inodes: found.f_files,
            inodes_available: found.f_favail,
        });
    }
    Ok(mounts)
}

/// Undoes the escapes of the mount table, which writes a space as `\040`, and so on.
fn unescaped(field: &[u8]) -> OsString {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let octal = piece
            .get(..3)
            .and_then(|digits| str::from_utf8(digits).ok());
        match octal.and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece[3..])),
            None => bytes.extend(b"\\".iter().chain(piece)),
        }
    }
    OsString::from_vec(bytes)
}

/// Returns the name of the first address that `name` has.
pub fn resolved(name: String, wait: Duration) -> io::Result<Option<String>> {
    super::name_service::restrict_name_services();
    let there_and_back = move || {
        let address = (name, 0).to_socket_addrs().ok()?.next()?.as_any();
        let mut found = [0u8; libc::NI_MAXHOST as usize];
        // SAFETY: each pointer is valid for the length that goes with it.
        let status = unsafe {
            libc::getnameinfo(
                address.as_ptr().cast(),
                address.addr_len(),
                found.as_mut_ptr().cast(),
                libc::NI_MAXHOST,
                std::ptr::null_mut(),
                0,
                libc::NI_NAMEREQD,
            )
        };
        let found = CStr::from_bytes_until_nul(&found).ok()?;
        (status == 0).then(|| found.to_string_lossy().into_owned())
    };
    let (sender, answer) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(there_and_back()))?;
    Ok(answer.recv_timeout(wait).ok().flatten())
}
