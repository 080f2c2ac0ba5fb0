//! The static agents, and the release binary that holds them.

use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::run::{Run, cargo, root, script, target};
use crate::{builtins, crates, pack, suite};

pub const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];
const MAX_AGENT_BYTES: usize = 3 << 20;

/// The agent as it is released.
pub fn build_agent(architecture: &str) -> Result<PathBuf> {
    build_agent_in(architecture, "agent", "agent")
}

/// Larger and slower than the released one, and much quicker to build.
pub fn build_test_agent() -> Result<PathBuf> {
    build_agent_in(std::env::consts::ARCH, "dev", "debug")
}

/// In a cargo run of its own, or feature unification would add the compiler.
fn build_agent_in(architecture: &str, profile: &str, profile_folder: &str) -> Result<PathBuf> {
    let triple = format!("{architecture}-unknown-linux-gnu");
    script("rust-target").arg(&triple).run()?;
    let folder = root().join("target/agents");
    let mut flags = path_remappings(&root().canonicalize()?)?;
    flags.push("-Ctarget-feature=+crt-static".to_owned());
    // By default it seeks the system call with `dlsym`, finds none in a static program, and then
    // needs /dev/urandom.
    flags.push(r#"--cfg=getrandom_backend="linux_getrandom""#.to_owned());
    let mut build = cargo("build --package wexec-agent --profile");
    build
        .args([profile, "--target", &triple, "--target-dir"])
        .arg(&folder);
    if architecture != std::env::consts::ARCH {
        let name = triple.to_uppercase().replace('-', "_");
        build.env(
            format!("CARGO_TARGET_{name}_LINKER"),
            format!("{architecture}-linux-gnu-gcc"),
        );
    }
    (build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))).run()?;
    Ok(folder.join(triple).join(profile_folder).join("wexec-agent"))
}

/// Builds `target/dist/wexec` and its packages. `prebuilt` has an agent for each architecture.
pub fn build(prebuilt: Option<&Path>) -> Result<PathBuf> {
    builtins::check_current()?;
    let folder = target().join("dist");
    let agents = folder.join("agents");
    fs::create_dir_all(&agents)?;
    for architecture in ARCHITECTURES {
        let agent = match prebuilt {
            Some(folder) => folder.join(architecture),
            None => build_agent(architecture)?,
        };
        let gzip = gzip(&fs::read(&agent).with_context(|| agent.display().to_string())?)?;
        let size = gzip.len();
        ensure!(
            size <= MAX_AGENT_BYTES,
            "the agent for {architecture} is {size} bytes gzipped, and at most {MAX_AGENT_BYTES} may be shipped"
        );
        eprintln!("the agent for {architecture} is {size} bytes gzipped");
        let path = agents.join(format!("{architecture}.gz"));
        // A new time on the file would make cargo build the command again.
        if fs::read(&path).ok().as_ref() != Some(&gzip) {
            fs::write(path, gzip)?;
        }
    }
    // These packages, as in the benchmarks, so that both use one build of the dependencies.
    let packages = "--release --package wexec --package wexec-tests";
    cargo(&format!("build {packages} --bin bundle")).run()?;
    let mut bundle = Command::new(target().join("release/bundle"));
    bundle.arg(&agents).env_remove("WEXEC_BUILTINS").run()?;
    cargo(&format!("build {packages} --bin wexec"))
        .env("WEXEC_EMBED", &agents)
        .run()?;

    let built = target().join("release/wexec");
    let mut program = fs::read(&built)?;
    for folder in crates::registries()?
        .iter()
        .chain([&target().join("release/build")])
    {
        blank_out(&mut program, folder);
    }
    let (draft, path) = (folder.join("wexec.new"), folder.join("wexec"));
    fs::write(&draft, program)?;
    fs::set_permissions(&draft, fs::metadata(&built)?.permissions())?;
    if cfg!(target_os = "macos") {
        // The blanks have broken the linker's signature, without which it would not start.
        let sign = ["--force", "--sign", "-"];
        Command::new("codesign").args(sign).arg(&draft).run()?;
    }
    fs::rename(draft, &path).context("cannot replace the last build")?;
    eprintln!("built {}", path.display());
    pack::pack(&path)?;
    Ok(path)
}

/// Tries the packages, and starts the release binary on every kind of target, the emulated ones too.
pub fn check() -> Result<()> {
    suite::install_lab()?;
    script("debian-packages").arg("qemu-user").run()?;
    suite::build_guests()?;
    let program = build(None)?;
    cargo("build --workspace").run()?;
    pack::check()?;
    suite::cargo_test()
        .args(["--test", "e2e", "starting::", "--", "--include-ignored"])
        .env("WEXEC", program)
        .run()
}

/// Panic messages hold source paths, which must not tell of the machine that built them. Asking
/// rustc to remap them would take a second release build of every dependency.
fn blank_out(program: &mut [u8], folder: &Path) {
    let folder = folder.as_os_str().as_bytes();
    for start in 0..program.len() {
        if program[start..].starts_with(folder) {
            program[start..][..folder.len()].fill(b'.');
        }
    }
}

/// Returns the flags that keep the builder's paths out of the agent's panic messages.
fn path_remappings(root: &Path) -> Result<Vec<String>> {
    let flag = |from: &Path, to| format!("--remap-path-prefix={}={to}", from.display());
    // The last match wins.
    let mut flags = vec![flag(root, "wexec")];
    for registry in crates::registries()? {
        flags.push(flag(&registry, "crates"));
    }
    Ok(flags)
}

pub fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}
