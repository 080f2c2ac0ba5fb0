//! The programs that are shipped to targets.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::read::GzDecoder;
use wexec_manifest::Digest;

use crate::module::gzip;
use crate::support::{Cause, Stopwatch};

/// Architectures that components can be compiled for, with their numbers in an ELF header.
const ARCHITECTURES: [(&str, u16); 2] = [("x86_64", 62), ("aarch64", 183)];
/// This is the running program even if its file has been replaced.
const OWN_PROGRAM: &str = "/proc/self/exe";

/// A `wexec-agent` program for one architecture, built from the same sources as this library.
pub struct Agent {
    architecture: &'static str,
    /// A text that differs for different programs, and is known without reading them.
    version: String,
    source: Source,
    pub(crate) bundle: Option<&'static [u8]>,
    plain: OnceLock<Result<Image, ImageError>>,
    gzip: OnceLock<Option<Arc<[u8]>>>,
}

enum Source {
    File(PathBuf),
    Gzip(&'static [u8]),
}

/// A file that cannot serve as an [`Agent`].
#[derive(Debug, thiserror::Error)]
#[error("{path} cannot be used as an agent: {source}")]
pub struct AgentError {
    path: PathBuf,
    source: Cause,
}

/// Why a target cannot be given an agent that runs there.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ImageError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, #[source] Cause),
    #[error("the embedded agent is damaged: {0}")]
    Damaged(#[source] Cause),
    #[error("it runs {0} on {1}, and targets must run Linux on x86_64 or aarch64")]
    UnsupportedTarget(String, String),
    #[error(
        "this program needs Linux to ship itself as the agent, so give it an agent for {0}, as a released wexec has"
    )]
    ControllerNotLinux(String),
    #[error(
        "this program has no agent for {0}: give one in Options::agents, or call wexec_client::serve_if_agent() first in main"
    )]
    NoAgent(String),
    #[error("the agent for {0} cannot run there ({1})")]
    GivenCannotRun(String, String),
    #[error(
        "this program ships itself as the agent and cannot run there ({0}); use a build with static agents, from `cargo xtask dist`"
    )]
    OwnCannotRun(String),
}

impl Agent {
    /// Uses the program in a file. Its header says which architecture it is for. The rest is read
    /// when a target lacks it.
    pub fn file(path: impl Into<PathBuf>) -> Result<Agent, AgentError> {
        let path = path.into();
        let unusable = |error: io::Error| AgentError {
            path: path.clone(),
            source: error.into(),
        };
        let (architecture, version) = describe(&path).map_err(unusable)?;
        Ok(Agent::new(architecture, version, Source::File(path)))
    }

    /// Uses the files that `WEXEC_AGENTS` lists, separated by colons.
    pub fn from_environment() -> Result<Vec<Agent>, AgentError> {
        let list = std::env::var_os("WEXEC_AGENTS").unwrap_or_default();
        std::env::split_paths(&list)
            .filter(|path| !path.as_os_str().is_empty())
            .map(Agent::file)
            .collect()
    }

    /// Uses a gzipped program from `include_bytes!`, for targets whose `uname -m` is
    /// `architecture`.
    pub fn embedded(architecture: &'static str, gzip: &'static [u8]) -> Agent {
        // Gzip ends with the content's checksum and length.
        let trailer = &gzip[gzip.len().saturating_sub(8)..];
        Agent::new(architecture, hex::encode(trailer), Source::Gzip(gzip))
    }

    /// Spares a first run the compiling of the modules in a [bundle](crate::Client::bundle). That
    /// is native code, so take it from `include_bytes!`. One from another version is passed over.
    pub fn with_bundle(mut self, bundle: &'static [u8]) -> Agent {
        self.bundle = Some(bundle);
        self
    }

    fn new(architecture: &'static str, version: String, source: Source) -> Agent {
        Agent {
            architecture,
            version,
            source,
            bundle: None,
            plain: OnceLock::new(),
            gzip: OnceLock::new(),
        }
    }

    fn image(&self, compress: bool) -> Result<Image, ImageError> {
        let plain = self.plain.get_or_init(|| self.read()).clone()?;
        let compressed = || match self.source {
            Source::File(_) => gzip(&plain.bytes, Compression::new(2)).ok().map(Arc::from),
            Source::Gzip(bytes) => Some(bytes.into()),
        };
        if !compress {
            return Ok(plain);
        }
        let gzip = self.gzip.get_or_init(compressed).clone();
        Ok(Image {
            digest: plain.digest,
            is_gzip: gzip.is_some(),
            bytes: gzip.unwrap_or(plain.bytes),
        })
    }

    fn read(&self) -> Result<Image, ImageError> {
        let mut bytes = Vec::new();
        match &self.source {
            Source::File(path) => File::open(path)
                .and_then(|mut file| file.read_to_end(&mut bytes))
                .map_err(|error| ImageError::Unreadable(path.clone(), error.into())),
            Source::Gzip(gzip) => GzDecoder::new(*gzip)
                .read_to_end(&mut bytes)
                .map_err(|error| ImageError::Damaged(error.into())),
        }?;
        Ok(Image {
            digest: Digest::of(&bytes),
            bytes: bytes.into(),
            is_gzip: false,
        })
    }
}

/// Returns the architecture and the version of a program file.
fn describe(path: &Path) -> io::Result<(&'static str, String)> {
    let mut header = Vec::new();
    let found = fs::metadata(path)?;
    if found.is_file() {
        File::open(path)?.take(20).read_to_end(&mut header)?;
    }
    let is_for = |number: u16| {
        header.starts_with(b"\x7fELF") && header.get(18..) == Some(&number.to_le_bytes())
    };
    let (architecture, _) = (ARCHITECTURES.into_iter())
        .find(|(_, number)| is_for(*number))
        .ok_or_else(|| io::Error::other("it is not a Linux program for x86_64 or aarch64"))?;
    let version = (found.len(), found.mtime(), found.mtime_nsec(), found.ino());
    Ok((architecture, format!("{version:?}")))
}

#[derive(Clone)]
pub struct Image {
    /// The digest of the program before any compression.
    pub digest: Digest,
    pub bytes: Arc<[u8]>,
    pub is_gzip: bool,
}

/// All the agents that one client can ship. It is cheap to clone.
#[derive(Clone)]
pub struct Agents {
    /// The name that they have in the caches of targets.
    pub id: Arc<str>,
    pub stopwatch: Stopwatch,
    given: Arc<[Agent]>,
    own: Arc<Agent>,
}

impl Agents {
    pub fn new(given: Vec<Agent>, stopwatch: Stopwatch) -> Agents {
        let version = match buildid::build_id() {
            Some(id) => hex::encode(id),
            None => describe(OWN_PROGRAM.as_ref()).unwrap_or_default().1,
        };
        let own = Agent::new(ARCH, version, Source::File(OWN_PROGRAM.into()));
        let versions: Vec<_> = (given.iter().chain([&own]))
            .map(|agent| agent.version.as_str())
            .collect();
        Agents {
            id: Digest::of(versions.join(" ").as_bytes()).hex()[..16].into(),
            stopwatch,
            given: given.into(),
            own: own.into(),
        }
    }

    /// Returns the program for a target with this `uname -s` and `uname -m`. It blocks while it
    /// reads and compresses.
    pub fn image(&self, system: &str, machine: &str, compress: bool) -> Result<Image, ImageError> {
        if system != "Linux" || architecture(machine).is_none() {
            return Err(ImageError::UnsupportedTarget(system.into(), machine.into()));
        }
        if let Some(agent) = self.given_for(machine) {
            return agent.image(compress);
        }
        if OS != "linux" {
            return Err(ImageError::ControllerNotLinux(machine.to_owned()));
        }
        if !super::own::is_self_serving() {
            return Err(ImageError::NoAgent(machine.to_owned()));
        }
        if ARCH != machine {
            let why = format!("it is built for {OS} on {ARCH}, and the target is {machine}");
            return Err(self.cannot_run_on(machine, why));
        }
        self.own.image(compress)
    }

    /// Returns the error for an agent that does not run on `machine`, with the fitting advice.
    pub fn cannot_run_on(&self, machine: &str, why: String) -> ImageError {
        match self.given_for(machine) {
            Some(_) => ImageError::GivenCannotRun(machine.to_owned(), why),
            None => ImageError::OwnCannotRun(why),
        }
    }

    fn given_for(&self, machine: &str) -> Option<&Agent> {
        (self.given.iter()).find(|agent| agent.architecture == machine)
    }
}

pub fn architecture(machine: &str) -> Option<&'static str> {
    let mut names = ARCHITECTURES.into_iter().map(|(name, _)| name);
    names.find(|known| *known == machine)
}
