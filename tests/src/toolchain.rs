//! Rust in a lab: the toolchain that built the tests, with the crates that it has fetched.

use std::path::{Path, PathBuf};

use crate::{Setup, built};

/// The folder that has `bin/cargo` and `bin/rustc`.
fn prefix() -> &'static Path {
    let mut folders = Path::new(env!("CARGO")).ancestors();
    folders.nth(2).expect("cargo is in PREFIX/bin")
}

/// As it was for the build: the tests may run under sudo.
fn cargo_home() -> PathBuf {
    let default = || Path::new(env!("HOME")).join(".cargo");
    option_env!("CARGO_HOME").map_or_else(default, PathBuf::from)
}

/// Keeps visible what [`script`] needs.
pub fn keep(setup: Setup) -> Setup {
    let setup = setup.keep(cargo_home());
    // The lab has its own writable view of /usr.
    if prefix() == Path::new("/usr") {
        setup
    } else {
        setup.keep(prefix())
    }
}

/// Lines of shell that put `cargo` and `wexec` on a lab's PATH. Cargo gets a home of its own there,
/// and works offline.
pub fn script() -> String {
    let quoted = |path: &Path| {
        let path = path.to_string_lossy();
        shlex::try_quote(&path).expect("no NUL").into_owned()
    };
    let [prefix, home, wexec] = [prefix(), &cargo_home(), &built::wexec()].map(quoted);
    format!(
        "ln -sf {prefix}/bin/cargo {prefix}/bin/rustc {prefix}/bin/rustdoc /usr/local/bin
        ln -sf {wexec} /usr/local/bin/wexec
        mkdir -p ~/.cargo/registry /srv/.cargo
        cp -r {home}/registry/index ~/.cargo/registry
        ln -s {home}/registry/cache ~/.cargo/registry
        [ ! -e {home}/config.toml ] || cp {home}/config.toml ~/.cargo
        echo net.offline=true >/srv/.cargo/config.toml"
    )
}
