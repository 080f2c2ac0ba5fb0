//! The one wasmtime configuration, shared by the controller that compiles and the agent that runs.

use rustix::process::{Resource, getrlimit};
use wasmtime::Config;

/// The bytes of native stack that a guest may use.
pub const GUEST_STACK: usize = 1 << 20;

/// The address space that leaves room for guard regions. Each instance reserves over 4 GiB, and an
/// agent may hold a hundred instances.
const AMPLE_ADDRESS_SPACE: u64 = 1 << 40;

/// The kind of machine that native code is compiled for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Platform {
    /// The architecture, as `uname -m` gives it.
    pub architecture: &'static str,
    /// Whether `ulimit -v` leaves no room for guard regions, so that the code checks its own
    /// bounds.
    pub has_limited_address_space: bool,
}

impl Platform {
    /// Returns the platform of this process.
    pub fn here() -> Platform {
        let limit = getrlimit(Resource::As).current;
        Platform {
            architecture: std::env::consts::ARCH,
            has_limited_address_space: limit.is_some_and(|bytes| bytes < AMPLE_ADDRESS_SPACE),
        }
    }
}

/// Returns the configuration for a platform. Naming the target keeps the code to its architecture's
/// baseline, so that any of its CPUs can run it.
pub fn config(platform: Platform) -> wasmtime::Result<Config> {
    let architecture = platform.architecture;
    let mut config = Config::new();
    if platform.has_limited_address_space {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(8 << 20)
            .memory_guard_size(64 << 10);
    }
    config
        .target(&format!("{architecture}-unknown-linux-gnu"))?
        .epoch_interruption(true)
        .max_wasm_stack(GUEST_STACK)
        // Only Python and Rust tracebacks help a module's author, and the guest prints those.
        .generate_address_map(false)
        .wasm_backtrace_max_frames(None)
        .native_unwind_info(false)
        // An interpreter's snapshot is mapped copy-on-write up to this size, however sparse it is.
        .memory_guaranteed_dense_image_size(64 << 20)
        .wasm_memory64(false);
    Ok(config)
}
