//! The machine that a call acts on: this one, or a mock for tests of modules.
//!
//! A target checks no grant and records no effect. The capabilities do that before they ask it.

mod environment;
pub mod local;
#[cfg(any(test, feature = "mock"))]
pub mod mock;

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ureq::http;

pub use self::environment::Environment;
pub use self::local::Local;
use crate::bindings::http::Request;
use crate::bindings::process::Output;
use crate::bindings::system::{Address, Group, Identity, Kernel, Key, Mount, User};
use crate::bindings::{HostError, Result};
use crate::call::{CallChannel, Control};
use crate::disk::{Location, Owners};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A machine's files, accounts and facts, together with its programs and its network.
pub trait Target: Spawner + Network + Send {
    /// Returns the working folder, and a handle on the folder that is `/`.
    fn open_root(&self) -> (PathBuf, Option<Location>);
    fn owners(&self) -> Owners;
    /// Whether a call may set a file's inode flags.
    fn has_inode_flags(&self) -> bool;
    fn kernel(&self) -> Kernel;
    fn identity(&self) -> Identity;
    fn user(&self, key: &Key) -> io::Result<Option<User>>;
    fn group(&self, key: &Key) -> io::Result<Option<Group>>;
    fn variable(&self, name: &str) -> Option<String>;
    fn variables(&self) -> Vec<(String, String)>;
    fn addresses(&self) -> io::Result<Vec<Address>> {
        Ok(Vec::new())
    }
    fn mounts(&self, _wait: Duration) -> io::Result<Vec<Mount>> {
        Ok(Vec::new())
    }
    fn resolved_hostname(&self, _wait: Duration) -> io::Result<Option<String>> {
        Ok(None)
    }
}

/// The part of a target that finds and runs programs.
pub trait Spawner {
    fn which(&self, program: &str, search: &Search) -> Option<PathBuf>;
    /// Runs a program to its end. `on_start` gets the id of its process, if it has a real one.
    fn run(&self, program: Program, on_start: &dyn Fn(Option<u32>)) -> Result<Output>;
}

/// The part of a target that talks to servers.
pub trait Network {
    /// Sends one request, and follows no redirect.
    fn send(&self, outgoing: Outgoing) -> Result<http::Response<ureq::Body>>;
    /// Connects to a port, and returns up to `max` bytes of what the peer says first.
    fn reach(&self, host: &str, port: u16, timeout: Duration, max: u32) -> Result<Vec<u8>>;
}

/// What decides the file that a program's name means.
pub struct Search<'a> {
    pub environment: &'a Environment,
    /// Whether a relative path starts from the program's own working folder. The module picks that
    /// folder, so this holds only if it may run anything.
    pub starts_from_cwd: bool,
}

/// A program that the call's grants allow.
pub struct Program<'a> {
    pub argv: &'a [OsString],
    pub search: Search<'a>,
    /// The variables that the module sets.
    pub env: &'a [(String, String)],
    pub cwd: Option<&'a Path>,
    pub stdin: &'a [u8],
    /// Whether it is declared to change nothing.
    #[cfg_attr(not(feature = "mock"), allow(dead_code))]
    pub is_probe: bool,
    pub time_limit: Option<Duration>,
    pub control: &'a Control,
    /// Where its output is shown while it runs, if anywhere.
    pub live: Option<&'a dyn CallChannel>,
}

/// A request that the call's grants allow.
pub struct Outgoing<'a> {
    pub request: &'a Request,
    pub url: &'a url::Url,
    /// The method, the URL and the headers, as they are sent.
    pub head: http::request::Builder,
    pub body: &'a mut dyn Read,
    /// The body's length, unless the request has no body.
    pub length: Option<u64>,
    /// Whether it is declared to change nothing.
    #[cfg_attr(not(feature = "mock"), allow(dead_code))]
    pub is_probe: bool,
    pub deadline: Option<Instant>,
    pub environment: &'a Environment,
    pub connections: &'a mut local::Connections,
}

/// Returns `host:port`, with brackets around an IPv6 address.
pub fn socket_address(host: &str, port: u16) -> String {
    if host.contains(':') {
        return format!("[{host}]:{port}");
    }
    format!("{host}:{port}")
}

/// Checks a program's working folder, which is really at `found`. Starting the program would report
/// a missing folder as a missing program.
fn require_folder(cwd: &Path, found: io::Result<PathBuf>) -> Result<()> {
    let entered = found.and_then(|folder| std::fs::metadata(folder.join(".")));
    let explain = |why| HostError::from(why).while_doing(format_args!("enter {}", cwd.display()));
    entered.map(drop).map_err(explain)
}
