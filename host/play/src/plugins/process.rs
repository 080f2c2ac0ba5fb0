//! The Python process that has imported Ansible, and the workers that it forks.

use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde_json::json;
use wexec_vars::Value;

use super::values::Sent;
use crate::python::Installation;

/// The most bytes of one message from a worker.
const MAX_MESSAGE: usize = 256 << 20;
/// How long a read blocks the engine's thread. Most plugins have answered by then.
const PATIENCE: Duration = Duration::from_millis(5);
/// The time in which a worker must take a message, or say that it has started.
const PROMPTLY: Duration = Duration::from_secs(60);

/// Returns the package `wexec_helper`, as its modules' sources by their names.
macro_rules! package {
    ($($module:literal)*) => {
        json!({
            "wexec_helper": "",
            $(concat!("wexec_helper.", $module):
                include_str!(concat!("../../helper/wexec_helper/", $module, ".py")),)*
        })
    };
}

pub struct Server {
    control: UnixStream,
    process: Child,
}

impl Server {
    /// Starts Python, and waits until it has imported Ansible.
    pub fn start(installation: &Installation, config_file: Option<&Path>) -> io::Result<Server> {
        let (control, theirs) = UnixStream::pair()?;
        let python = installation.python.as_deref().unwrap_or("python3".as_ref());
        // Without `-P`, a file in the working folder could pose as a module of Python's.
        let process = Command::new(python)
            .args(["-P", "-c", include_str!("../../helper/bootstrap.py")])
            .envs(config_file.map(|path| ("ANSIBLE_CONFIG", path)))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| io::Error::other(format!("{}: {error}", python.display())))?;
        let mut server = Server { control, process };
        let sources = package!(
            "actions" "callbacks" "channel" "errors" "guard" "inventory" "modules" "playbook"
            "runtime" "server" "state" "templates" "values"
        );
        let start = json!([installation.site.to_string_lossy(), sources]).to_string();
        let start = [&(start.len() as u64).to_be_bytes(), start.as_bytes()].concat();
        let control = &mut server.control;
        let sent = control.write_all(&start);
        let mut said = Vec::new();
        if let Some(mut stderr) = server.process.stderr.take() {
            stderr.read_to_end(&mut said)?;
        }
        if sent.and_then(|()| control.read_exact(&mut [0])).is_err() {
            let said = String::from_utf8_lossy(&said);
            let why = said.lines().last().unwrap_or("it has ended");
            return Err(io::Error::other(format!("{}: {why}", python.display())));
        }
        Ok(server)
    }

    pub fn fork(&self) -> io::Result<Worker> {
        let (mut socket, theirs) = UnixStream::pair()?;
        let passed = [theirs.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&passed));
        sendmsg(
            &self.control,
            &[IoSlice::new(b"w")],
            &mut rights,
            SendFlags::empty(),
        )?;
        drop(theirs);
        let mut pid = [0; 4];
        socket.set_read_timeout(Some(PROMPTLY))?;
        socket.read_exact(&mut pid)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PROMPTLY))?;
        Ok(Worker {
            socket,
            pid: i32::from_be_bytes(pid),
            received: Vec::new(),
            searched: 0,
            sent: Sent::default(),
            generation: 0,
            is_busy: false,
            has_state: false,
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It then ends its workers, removes Ansible's temporary folder and exits.
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

/// A process that carries out one request at a time. It exits when its socket is closed.
pub struct Worker {
    socket: UnixStream,
    pid: i32,
    received: Vec<u8>,
    /// How much of `received` is known to hold no newline.
    searched: usize,
    pub sent: Sent,
    /// The version of the search path that it was told of.
    pub generation: usize,
    /// Whether it has a request. If that is given up, it cannot take another.
    pub is_busy: bool,
    /// Whether a plugin has kept something from a call.
    pub has_state: bool,
}

impl Worker {
    pub fn send(&mut self, message: &[Value]) -> io::Result<()> {
        let line = self.sent.encode(message);
        self.socket.write_all(&line)
    }

    /// Returns the next message, or `None` if it does not come almost at once.
    pub fn receive(&mut self) -> io::Result<Option<Vec<Value>>> {
        loop {
            let unsearched = &self.received[self.searched..];
            if let Some(at) = unsearched.iter().position(|byte| *byte == b'\n') {
                let length = std::mem::take(&mut self.searched) + at + 1;
                let message = self.sent.decode(&self.received[..length]);
                self.received.drain(..length);
                return message.map(Some).map_err(io::Error::other);
            }
            self.searched = self.received.len();
            if self.searched > MAX_MESSAGE {
                let why = format!("its result is larger than {} MiB", MAX_MESSAGE >> 20);
                return Err(io::Error::other(why));
            }
            let mut piece = [0; 8 << 10];
            match self.socket.read(&mut piece) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(length) => self.received.extend(&piece[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    /// Waits without blocking the thread, and returns whether there is something to receive.
    pub async fn speaks_within(&self, time: Duration) -> io::Result<bool> {
        self.socket.set_nonblocking(true)?;
        let watched = tokio::net::UnixStream::from_std(self.socket.try_clone()?)?;
        let has_spoken = tokio::time::timeout(time, watched.readable()).await.is_ok();
        self.socket.set_nonblocking(false)?;
        Ok(has_spoken)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_busy {
            wexec_vars::program::kill_with_descendants(self.pid);
        }
    }
}
