//! The harness of the end-to-end tests and benchmarks. docs/testing.md is its manual.
//!
//! ```no_run
//! # use wexec_tests::lab;
//! let lab = lab!();
//! let output = lab.wexec("run all -i web1,web2 -u deploy -m ping --json").run();
//! output.assert_code(0);
//! output.result("web1").assert_status("ok");
//! ```

pub mod built;
pub mod cases;
mod connection;
pub mod hub;
pub mod inventories;
pub mod kube;
mod lab;
pub mod mixed;
mod output;
pub mod playbooks;
mod program;
pub mod python;
pub mod registry;
pub mod soak;
pub mod toolchain;
pub mod vcenter;
pub mod web;

use std::time::{Duration, Instant};

pub use connection::{Call, Connection};
pub use lab::{HOME, HOSTS, Lab, SUDO_PASSWORD, Setup, WORK};
pub use output::{Outcome, Output};
pub use program::{Program, Running};
pub use rustix::process::Signal;

/// How long a wait may take, unless the test says otherwise. It only has to end a hang.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Starts a [`Lab`], from a [`Setup`] if one is given. Returns from the test if none can run here.
#[macro_export]
macro_rules! lab {
    () => {
        $crate::lab!($crate::Setup::default())
    };
    ($setup:expr) => {
        match $setup.start() {
            Ok(lab) => lab,
            Err(why) => return $crate::cannot_run(&why),
        }
    };
}

/// As [`lab!`], with Python and Ansible. Gives the lab and [`built::ansible_venv`].
#[macro_export]
macro_rules! ansible_lab {
    () => {
        $crate::ansible_lab!($crate::Setup::default())
    };
    ($setup:expr) => {{
        let Some(venv) = $crate::built::ansible_venv() else {
            return $crate::cannot_run("Ansible is not installed; run `cargo xtask test`");
        };
        let setup = $setup.venv(&venv).expect("the venv is whole");
        ($crate::lab!(setup), venv)
    }};
}

/// Says that the current test cannot run on this machine. Under `CI=true` that fails it.
pub fn cannot_run(why: &str) {
    use std::io::Write;
    let thread = std::thread::current();
    let message = format!("{} cannot run: {why}", thread.name().unwrap_or("a test"));
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{message}");
    // `eprintln!` would be captured, and hidden for a test that passes.
    writeln!(std::io::stderr(), "SKIPPED: {message}").expect("stderr is open");
}

/// Waits until `holds` is true; panics with `what` after [`PATIENCE`].
#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    assert!(
        holds_within(PATIENCE, holds),
        "timed out waiting until {what}"
    );
}

fn holds_within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > limit {
            return false;
        }
        let pause =
            (start.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(50));
        std::thread::sleep(pause);
    }
    true
}
