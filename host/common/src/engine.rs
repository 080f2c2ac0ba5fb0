//! The one wasmtime configuration, shared by the controller that compiles and the agent that runs.

use wasmtime::Config;

pub const GUEST_STACK: usize = 1 << 20;

/// For targets whose `uname -m` is `architecture`. Naming the target keeps the code to that
/// architecture's baseline, so that any of its CPUs can run it.
pub fn config(architecture: &str) -> wasmtime::Result<Config> {
    let mut config = Config::new();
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
