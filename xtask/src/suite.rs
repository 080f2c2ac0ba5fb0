//! The tests and the lints, with what they need.

use std::process::Command;
use std::sync::OnceLock;

use anyhow::Result;

use crate::run::{Run, cargo, root, script, side_by_side, target};
use crate::{dist, modules};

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

pub fn install_wasm_target() -> Result<()> {
    script("rust-target").arg("wasm32-wasip2").run()
}

pub fn build_guests() -> Result<()> {
    install_wasm_target()?;
    modules::build_archive(root())?;
    modules::build_components(root(), &root().join("tests/guests"))?;
    Ok(())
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
    (cargo_test()
        .env("WEXEC_AGENTS", agent.wait())
        .arg("--")
        .args(filters))
    .run()?;
    test_module_libraries(filters)
}

/// Builds the soak and, unless `$WEXEC` names one, the binary that it tests.
pub fn soak() -> Result<Command> {
    script("debian-packages")
        .args(["iproute2", "openssh-server", "sudo"])
        .run()?;
    cargo("build --workspace --bin soak").run()?;
    let mut soak = crate::run::as_root(&target().join("debug/soak"));
    if std::env::var_os("WEXEC").is_none() {
        install_wasm_target()?;
        modules::build_archive(root())?;
        cargo("build --workspace --bin wexec").run()?;
        soak.env("WEXEC_AGENTS", dist::build_test_agent()?);
    }
    Ok(soak)
}

/// The code that modules share has unit tests, which run natively.
fn test_module_libraries(filters: &[String]) -> Result<()> {
    let mut test = cargo("test --manifest-path modules/Cargo.toml --target-dir target/modules");
    for library in std::fs::read_dir(root().join("modules/lib"))? {
        test.arg("--package").arg(library?.file_name());
    }
    test.arg("--").args(filters).run()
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

/// Licences, duplicate versions and workflows.
fn lint_release() -> Result<()> {
    let tools = ["actionlint", "cargo-deny"];
    script("conda-packages").args(tools).run()?;
    conda_tool("actionlint").run()?;
    for manifest in ["Cargo.toml", "modules/Cargo.toml"] {
        // Both share deny.toml, so each leaves some of its lines unused.
        let check = "--workspace --locked --log-level error check --config deny.toml licenses bans";
        let mut deny = conda_tool("cargo-deny");
        deny.args(["--manifest-path", manifest]);
        deny.args(check.split(' ')).run()?;
    }
    Ok(())
}

fn conda_tool(name: &str) -> Command {
    let mut command = Command::new(root().join("target/conda/bin").join(name));
    command.current_dir(root());
    command
}

pub fn lint() -> Result<()> {
    lint_release()?;
    crate::python::lint()?;
    install_wasm_target()?;
    for workspace in [".", "fuzz"].iter().chain(&WASM_WORKSPACES) {
        cargo("fmt --all --check")
            .current_dir(root().join(workspace))
            .run()?;
    }
    cargo("clippy --workspace --all-targets -- -D warnings").run()?;
    cargo("clippy --manifest-path fuzz/Cargo.toml --target-dir")
        .arg(target().join("fuzz"))
        .args(["--", "-D", "warnings"])
        .run()?;
    for workspace in WASM_WORKSPACES {
        modules::clippy(root(), &root().join(workspace))?;
    }
    Ok(())
}
