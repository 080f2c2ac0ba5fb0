//! `cargo xtask`: builds, tests and benchmarks. docs/testing.md describes the tasks.

mod ansible;
mod builtins;
mod components;
mod crates;
mod dist;
mod embed;
mod fuzz;
mod install;
mod layers;
mod manual;
mod pack;
mod python;
mod race;
mod run;
mod suite;
mod templates;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use run::{Run, cargo, root};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, build everything, and run the tests
    Test {
        /// Run only the tests whose names contain one of these
        filters: Vec<String>,
        /// Run the tests that take minutes, in place of the others
        #[arg(long, conflicts_with = "filters")]
        slow: bool,
    },
    /// Build the test guests, and the built-in modules whose sources have changed
    Guests,
    /// Build the static agent, as it is released
    Agent {
        #[arg(default_value = std::env::consts::ARCH, value_parser = dist::ARCHITECTURES)]
        architecture: String,
    },
    /// Build target/dist/wexec, with static agents for x86_64 and aarch64 inside, and pack it
    Dist {
        /// Also try the packages, and start it on every kind of target, aarch64 under emulation too
        #[arg(long)]
        check: bool,
        /// Take the agents from the files `x86_64` and `aarch64` here, and build none
        #[arg(long, value_name = "FOLDER", conflicts_with = "check")]
        agents: Option<PathBuf>,
    },
    /// Pack a wexec as an archive, a .deb and a wheel, in target/packages
    Pack {
        program: PathBuf,
        /// Also install each in a lab, and run a playbook with it
        #[arg(long)]
        check: bool,
    },
    /// Run `cargo package` on the last commit
    PackageCheck,
    /// Clone the last commit into a new folder, ready for `cargo publish --workspace --allow-dirty`
    PublishTree { folder: PathBuf },
    /// Check the dependencies against the RustSec advisories
    Advisories,
    /// Run rustfmt, clippy, cargo-deny and the other linters
    Lint,
    /// Check that no folder of a layered crate uses one above it
    Layers,
    /// Rebuild the committed components of the built-in modules, and the pages of docs/modules
    Modules {
        /// Only build them in another folder, and compare them with the committed ones
        #[arg(long)]
        check: bool,
        /// Pin the compiler in use, in place of the one that INDEX names
        #[arg(long, conflicts_with = "check")]
        new_compiler: bool,
    },
    /// Record what Ansible does in the cases of tests/cases, and with `templates`, and with tests/inventories
    Record {
        /// Only compare with the checked-in records
        #[arg(long)]
        check: bool,
        /// All, if none is named
        modules: Vec<String>,
    },
    /// Measure a release build against its goals
    Bench {
        /// All, if none is named
        names: Vec<String>,
    },
    /// Time target/dist/wexec and other tools on the same work
    Race {
        /// [WORKLOAD...] [--peers LIST] [--repeat N] [--docs]; see docs/performance.md
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run random playbooks while connections are cut and agents killed, and audit each
    Soak {
        #[arg(long, default_value_t = 30)]
        minutes: u32,
        /// Taken from the clock, if none is given
        #[arg(long)]
        seed: Option<u64>,
        /// Repeat only this round, twenty times
        #[arg(long, requires = "seed")]
        round: Option<u64>,
        /// Plan the rounds as the test suite does
        #[arg(long)]
        brief: bool,
    },
    /// Use the last commit as the git dependency of another crate, and run that over SSH
    EmbedCheck,
    /// Run each target of fuzz/targets
    Fuzz {
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Install the last commit with `cargo install`, and test that binary
    InstallCheck {
        /// Build it unoptimised, in target/outside
        #[arg(long)]
        debug: bool,
    },
}

fn main() -> ExitCode {
    match perform(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn perform(task: Task) -> Result<()> {
    match task {
        Task::Test { slow: true, .. } => suite::test(&["slow::", "--ignored"].map(String::from)),
        Task::Test { filters, .. } => suite::test(&filters),
        Task::Guests => suite::build_guests(),
        Task::Agent { architecture } => dist::build_agent(&architecture).map(drop),
        Task::Dist { check: true, .. } => dist::check(),
        Task::Dist { agents, .. } => dist::build(agents.as_deref()).map(drop),
        Task::Pack { program, check } => {
            pack::pack(&program)?;
            if check { pack::check() } else { Ok(()) }
        }
        Task::PackageCheck => crates::check(),
        Task::PublishTree { folder } => crates::publish_tree(&folder),
        Task::Advisories => suite::cargo_deny("advisories"),
        Task::Lint => suite::lint(),
        Task::Layers => layers::check(),
        Task::Modules { check: true, .. } => builtins::check_reproducible(),
        Task::Modules { new_compiler, .. } => {
            builtins::update(new_compiler)?;
            write_manual()
        }
        Task::Record { check, modules } => ansible::record(check, &modules),
        Task::Bench { names } => bench(&names),
        Task::Race { arguments } => race::run(&arguments),
        Task::Soak {
            minutes,
            seed,
            round,
            brief,
        } => {
            let mut soak = suite::soak()?;
            let numbers = [
                ("--minutes", Some(minutes.into())),
                ("--seed", seed),
                ("--round", round),
            ];
            for (flag, number) in numbers {
                soak.args(
                    number
                        .iter()
                        .flat_map(|number| [flag.to_owned(), number.to_string()]),
                );
            }
            soak.args(brief.then_some("--brief")).run()
        }
        Task::EmbedCheck => embed::check(),
        Task::Fuzz { seconds } => fuzz::run(seconds),
        Task::InstallCheck { debug } => install::check(debug),
    }
}

fn write_manual() -> Result<()> {
    cargo("build --workspace --bin wexec").run()?;
    let mut wexec = std::process::Command::new(run::target().join("debug/wexec"));
    wexec
        .args(["doc", "--markdown"])
        .env_remove("WEXEC_BUILTINS");
    for (path, page) in manual::pages(&wexec.text()?, &root().join("docs/modules"))? {
        std::fs::write(path, page)?;
    }
    Ok(())
}

fn bench(names: &[String]) -> Result<()> {
    suite::install_lab()?;
    builtins::build_for_tests()?;
    let venv = ansible::venv()?;
    ansible::install_mitogen(&venv)?;
    // Selecting the whole workspace would change features, and so build wasmtime a second time.
    cargo("build --release --package wexec --package wexec-tests --bin wexec --bin bench").run()?;
    run::as_root(&run::target().join("release/bench"))
        .env("ANSIBLE_VENV", venv)
        .args(names)
        .run()
}
