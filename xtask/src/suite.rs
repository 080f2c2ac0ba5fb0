//! The tests and the lints, with what they need.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::Result;
use walkdir::WalkDir;

use crate::run::{Run, cargo, entries, root, script, side_by_side, target};
use crate::{builtins, components, dist};

/// conda-forge's names for the programs that Debian lacks.
const CONDA_PACKAGES: &[&str] = &[
    "actionlint",
    "etcd",
    "kubernetes-client",
    "kubernetes-server",
    "oras",
];

/// Debian's names for the programs that run in a lab.
const LAB_PACKAGES: &[&str] = &[
    "acl",
    "apache2-utils",
    "attr",
    "busybox-static",
    "bzip2",
    "createrepo-c",
    "cron",
    "crun",
    "debconf-utils",
    "dnf",
    "docker-registry",
    "dropbear-bin",
    "dpkg-dev",
    "e2fsprogs",
    "file",
    "fish",
    "git",
    "gpg",
    "iproute2",
    "jq",
    "locales",
    "lxc",
    "mmdebstrap",
    "opendoas",
    "openssh-client",
    "openssh-server",
    "openssl",
    "podman",
    "postgresql",
    "procps",
    "python3-apt",
    "python3-debian",
    "python3-psycopg2",
    "python3-venv",
    "rpm",
    "rsync",
    "sudo",
    "tcsh",
    "unzip",
    "virtualenv",
    "xz-utils",
    "zip",
    "zsh",
    "zstd",
];

const WASM_WORKSPACES: [&str; 2] = ["modules", "tests/guests"];

pub fn install_lab() -> Result<()> {
    script("debian-packages").args(LAB_PACKAGES).run()?;
    script("conda-packages").args(CONDA_PACKAGES).run()?;
    crate::python::install()?;
    script("debian-root").run()
}

pub fn build_guests() -> Result<()> {
    builtins::build_for_tests()?;
    components::build(root(), "tests/guests", &[]).map(drop)
}

pub fn test(filters: &[String]) -> Result<()> {
    let agent = OnceLock::new();
    side_by_side(&[
        &|| {
            // It comes first, since the others may need apt too.
            install_lab()?;
            side_by_side(&[&build_guests, &|| crate::ansible::venv().map(drop)])
        },
        &|| cargo("build --workspace --all-targets").run(),
        &|| dist::build_test_agent().map(|built| drop(agent.set(built))),
    ])?;
    let run = |targets: &[&str]| {
        let mut test = cargo_test();
        test.env("WEXEC_AGENTS", agent.wait()).args(targets);
        test.arg("--").args(filters).run()
    };
    // Each part runs even if an earlier one has failed.
    let parts = [run(&[]), test_modules(filters), run(&["--test", "e2e"])];
    parts.into_iter().collect()
}

/// Builds the soak and, unless `$WEXEC` names one, the binary that it tests.
pub fn soak() -> Result<Command> {
    script("debian-packages")
        .args(["iproute2", "openssh-server", "sudo"])
        .run()?;
    cargo("build --workspace --bin soak").run()?;
    let mut soak = crate::run::as_root(&target().join("debug/soak"));
    if std::env::var_os("WEXEC").is_none() {
        builtins::build_for_tests()?;
        cargo("build --workspace --bin wexec").run()?;
        soak.env("WEXEC_AGENTS", dist::build_test_agent()?);
    }
    Ok(soak)
}

/// Runs the unit tests in `modules`, natively. Packages that have none are not built.
fn test_modules(filters: &[String]) -> Result<()> {
    let mut test = cargo("test --manifest-path modules/Cargo.toml --target-dir target/modules");
    let topics = entries(&root().join("modules"))?;
    for topic in topics.iter().filter(|path| path.is_dir()) {
        for package in entries(topic)? {
            if package.join("Cargo.toml").exists() && has_tests(&package) {
                test.arg("--package").args(package.file_name());
            }
        }
    }
    test.args(["--no-fail-fast", "--"]).args(filters).run()
}

fn has_tests(package: &Path) -> bool {
    let mut files = WalkDir::new(package).into_iter().flatten();
    files.any(|file| fs::read_to_string(file.path()).is_ok_and(|text| text.contains("#[test]")))
}

/// `cargo test`, with the end-to-end tests run as root.
pub fn cargo_test() -> Command {
    let runner = serde_json::json!([script("test-runner").get_program().to_string_lossy()]);
    let mut command = cargo("test --workspace --no-fail-fast --config");
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        // Many tests mostly wait.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        command.env("RUST_TEST_THREADS", (cores + 1).to_string());
    }
    command.arg(format!("target.'cfg(unix)'.runner = {runner}"));
    command
}

/// Checks the licences, duplicate versions and workflows.
fn lint_release() -> Result<()> {
    script("conda-packages").arg("actionlint").run()?;
    conda_tool("actionlint").run()?;
    cargo_deny("licenses bans")
}

/// Runs cargo-deny's `checks`, which spaces separate, on the workspaces that are released.
pub fn cargo_deny(checks: &str) -> Result<()> {
    script("conda-packages").arg("cargo-deny").run()?;
    for manifest in ["Cargo.toml", "modules/Cargo.toml"] {
        // Both share deny.toml, so each leaves some of its lines unused.
        let check = "--workspace --locked --log-level error check --config deny.toml";
        let mut deny = conda_tool("cargo-deny");
        deny.args(["--manifest-path", manifest]);
        deny.args(check.split(' ')).args(checks.split(' ')).run()?;
    }
    Ok(())
}

fn conda_tool(name: &str) -> Command {
    let mut command = Command::new(root().join("target/conda/bin").join(name));
    command.current_dir(root());
    command
}

pub fn lint() -> Result<()> {
    crate::layers::check()?;
    lint_release()?;
    crate::python::lint()?;
    components::install_target()?;
    for workspace in [".", "fuzz"].iter().chain(&WASM_WORKSPACES) {
        cargo("fmt --all --check")
            .current_dir(root().join(workspace))
            .run()?;
    }
    // A macro declares the actions' files, so `cargo fmt` does not find them.
    Command::new("rustfmt")
        .args(["--check", "--edition", "2024"])
        .args(entries(&root().join("host/play/src/actions/plugins"))?)
        .run()?;
    cargo("clippy --workspace --all-targets -- -D warnings").run()?;
    cargo("clippy --manifest-path fuzz/Cargo.toml --target-dir")
        .arg(target().join("fuzz"))
        .args(["--", "-D", "warnings"])
        .run()?;
    for workspace in WASM_WORKSPACES {
        components::clippy(root(), workspace)?;
    }
    Ok(())
}
