//! Where the things under test are. Each path is the same inside a lab.

use std::env;
use std::path::{Path, PathBuf};

/// The checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the package is in a workspace")
}

/// The folder of the workspace's binaries, in the profile of the running one.
pub fn binaries() -> PathBuf {
    let program = env::current_exe().expect("the running program has a path");
    let mut folders = program.ancestors().skip(1);
    folders
        .find(|folder| !folder.ends_with("deps"))
        .expect("it is in a folder")
        .to_owned()
}

/// The binary that `$WEXEC` names. It is tested with the modules that it embeds.
pub fn installed() -> Option<PathBuf> {
    env::var_os("WEXEC").map(|path| existing(path.into()))
}

/// The binary under test.
pub fn wexec() -> PathBuf {
    installed().unwrap_or_else(|| existing(binaries().join("wexec")))
}

/// The development build of the static agent for a `uname -m`, as a value for `WEXEC_AGENTS`.
pub fn agent(architecture: &str) -> PathBuf {
    let folder = format!("target/agents/{architecture}-unknown-linux-gnu");
    existing(root().join(folder).join("debug/wexec-agent"))
}

/// The virtual environment with Ansible 12, if it is installed.
pub fn ansible_venv() -> Option<PathBuf> {
    let given = env::var_os("ANSIBLE_VENV");
    let venv = root().join(given.unwrap_or_else(|| "target/ansible".into()));
    venv.join("bin/ansible-playbook").exists().then_some(venv)
}

/// The folder of built-in modules that `cargo xtask test` makes while one differs from its sources.
pub fn rebuilt_builtins() -> Option<PathBuf> {
    Some(root().join("target/modules/builtins")).filter(|folder| folder.exists())
}

/// The folder of the built-in modules under test, as a value for `WEXEC_BUILTINS`.
pub fn builtins() -> PathBuf {
    rebuilt_builtins().unwrap_or_else(|| root().join("host/builtins/components"))
}

/// The component of the built-in module `name`.
pub fn module(name: &str) -> String {
    component(builtins().join(format!("{name}.wasm")))
}

/// The component of the package in `tests/guests/NAME`, as an argument for `-m`.
pub fn guest(name: &str) -> String {
    let file = format!("guest_{}.wasm", name.replace('-', "_"));
    component(
        root()
            .join("target/modules/wasm32-wasip2/release")
            .join(file),
    )
}

fn component(path: PathBuf) -> String {
    existing(path)
        .into_os_string()
        .into_string()
        .expect("the checkout's path is UTF-8")
}

fn existing(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or_else(|error| {
        panic!(
            "{}: {error}; `cargo xtask test` builds all that the tests need",
            path.display()
        )
    })
}
