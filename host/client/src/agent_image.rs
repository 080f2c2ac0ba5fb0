//! The program that is shipped to targets.

use std::env::consts::{ARCH, OS};
use std::sync::{Arc, LazyLock, OnceLock};

use flate2::Compression;
use wexec_manifest::Digest;

use crate::compiler::gzip;
use crate::error::reason;

/// Architectures that components can be compiled for.
const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];

/// Names this program's agent in the caches of targets.
pub static ID: LazyLock<String> = LazyLock::new(|| {
    let digest = match buildid::build_id() {
        Some(id) => Digest::of(id),
        None => own_program().map_or(Digest::of(&[]), |program| program.digest),
    };
    digest.hex()[..16].to_owned()
});

pub struct Image {
    /// Of the program before any compression.
    pub digest: Digest,
    pub bytes: Arc<[u8]>,
    pub is_gzip: bool,
}

struct Program {
    digest: Digest,
    bytes: Arc<[u8]>,
    gzip: OnceLock<Option<Arc<[u8]>>>,
}

pub fn architecture(machine: &str) -> Option<&'static str> {
    ARCHITECTURES.into_iter().find(|known| *known == machine)
}

/// For a target with this `uname -s` and `uname -m`. Blocks while it reads and compresses.
pub fn image(system: &str, machine: &str, compress: bool) -> Result<Image, String> {
    if system != "Linux" || architecture(machine).is_none() {
        return Err(format!(
            "it runs {system} on {machine}, and targets must run Linux on x86_64 or aarch64"
        ));
    }
    if !wexec_agent::is_self_serving() {
        return Err(
            "this program has no agent to ship: call wexec_client::serve_if_agent() first in main"
                .to_owned(),
        );
    }
    if (OS, ARCH) != ("linux", machine) {
        return Err(cannot_run_there(&format!(
            "it is built for {OS} on {ARCH}, and the target is {machine}"
        )));
    }
    let program = own_program()?;
    let compressed = || {
        gzip(&program.bytes, Compression::fast())
            .ok()
            .map(Arc::from)
    };
    let gzip = compress
        .then(|| program.gzip.get_or_init(compressed).clone())
        .flatten();
    Ok(Image {
        digest: program.digest,
        is_gzip: gzip.is_some(),
        bytes: gzip.unwrap_or_else(|| program.bytes.clone()),
    })
}

pub fn cannot_run_there(why: &str) -> String {
    format!(
        "this program ships itself as the agent and cannot run there ({why}); use a build with static agents, from `cargo xtask dist`"
    )
}

fn own_program() -> Result<&'static Program, String> {
    static PROGRAM: LazyLock<Result<Program, String>> = LazyLock::new(|| {
        // This is the running program even if its file has been replaced.
        let bytes = std::fs::read("/proc/self/exe")
            .map_err(|error| format!("cannot read this program to ship it: {}", reason(&error)))?;
        Ok(Program {
            digest: Digest::of(&bytes),
            bytes: bytes.into(),
            gzip: OnceLock::new(),
        })
    });
    PROGRAM.as_ref().map_err(Clone::clone)
}
