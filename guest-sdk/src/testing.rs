//! The cases of the project's `tests.yml`, from `cargo test`.
//!
//! The sandbox is not compiled into the test. These call the `wexec` that is installed, or the one
//! that the variable `WEXEC` names, which builds the component and runs the cases.
//!
//! ```no_run
//! // In a `#[test]` function:
//! wexec_sdk::testing::run();
//! ```

use std::env;
use std::ffi::OsStr;
use std::process::{Command, Stdio};

/// Runs every case.
///
/// # Panics
/// If one fails, or the project does not build, with all that `wexec test` said.
#[track_caller]
pub fn run() {
    run_matching("");
}

/// Runs the cases whose names hold `text`.
///
/// ```no_run
/// wexec_sdk::testing::run_matching("replaces the message");
/// ```
///
/// # Panics
/// As [`run`] does, and if there is no such case.
#[track_caller]
pub fn run_matching(text: &str) {
    let program = env::var_os("WEXEC").filter(|program| !program.is_empty());
    run_with(&program.unwrap_or("wexec".into()), text);
}

#[track_caller]
fn run_with(program: &OsStr, text: &str) {
    let project = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(".".into());
    let mut command = Command::new(program);
    command.args(["test", "--filter", text, "--"]).arg(project);
    // Cargo has let go of its lock by the time a test runs, so the build can share `target`. But it
    // describes the test in these, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let starts = |start: &&str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(starts) {
            command.env_remove(name);
        }
    }
    let output = match command.stdin(Stdio::null()).output() {
        Ok(output) => output,
        Err(why) => panic!(
            "cannot start {}: {why}\nInstall it with `cargo install --locked --path host/cli` in a \
             checkout of wexec, or set WEXEC to the program's path.",
            program.display()
        ),
    };
    let said = [output.stderr, output.stdout].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(output.status.success(), "`wexec test` failed:\n{said}");
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "Install it with `cargo install")]
    fn a_missing_wexec_gets_the_command_that_installs_it() {
        super::run_with("/nowhere/wexec".as_ref(), "");
    }
}
