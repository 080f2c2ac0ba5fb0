//! Projects in Rust: the template, and building with cargo.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::tool::is_installed;
use crate::{Error, Project, Result, new, sdk, tool};

pub(crate) const TEMPLATE: &[(&str, &str)] = &[
    (".gitignore", "/target\n/MODULE_NAME.wasm\n"),
    (
        "Cargo.toml",
        include_str!("../templates/rust/Cargo.toml.in"),
    ),
    ("src/lib.rs", include_str!("../templates/rust/src/lib.rs")),
    ("tests.yml", include_str!("../templates/rust/tests.yml")),
    (
        "tests/cases.rs",
        include_str!("../templates/rust/tests/cases.rs"),
    ),
];

const TARGET: &str = "wasm32-wasip2";
const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");
const INSTALL_RUST: &str =
    "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- --target wasm32-wasip2";
const INSTALL_LINKER: [(&str, &str); 5] = [
    ("apt-get", "sudo apt-get install gcc libc6-dev"),
    ("dnf", "sudo dnf install gcc"),
    ("apk", "sudo apk add build-base"),
    ("pacman", "sudo pacman -S gcc"),
    ("zypper", "sudo zypper install gcc"),
];

/// Writes the SDK into a project that asks for it and lacks it.
pub(crate) fn provide_sdk(project: &Project) -> Result<()> {
    let dependencies = project.settings().get("dependencies");
    let wanted = dependencies.and_then(|table| table.get("wexec-sdk")?.get("path")?.as_str());
    let folder = project.dir().join(sdk::FOLDER);
    if wanted != Some(sdk::FOLDER) || folder.exists() {
        return Ok(());
    }
    new::create(&folder, sdk::files())
}

pub(crate) fn build(project: &Project) -> Result<Vec<u8>> {
    check_compiler(project.dir())?;
    provide_sdk(project)?;
    let mut cargo = Command::new("cargo");
    cargo
        .current_dir(project.dir())
        .args(["build", "--release", "--lib", "--target", TARGET])
        .arg("--message-format=json-render-diagnostics");
    remap_paths(&mut cargo);
    // A relative path is meant from where the author stands.
    if let Some(Ok(folder)) = env::var_os("CARGO_TARGET_DIR").map(path::absolute) {
        cargo.env("CARGO_TARGET_DIR", folder);
    }
    let messages = tool::run(&mut cargo, INSTALL_RUST).map_err(explain_missing_linker)?;
    let settings = project.dir().join("Cargo.toml");
    let component = component(&messages, &settings).ok_or_else(|| {
        let advice = "it builds no component; add `crate-type = [\"cdylib\"]` under [lib]";
        Error::invalid(&settings, advice)
    })?;
    std::fs::read(&component).map_err(Error::io(&component))
}

/// Keeps the builder's folders out of the component, whose panic messages hold the paths of its
/// dependencies' sources. The project's own paths are relative already.
///
/// The flags join those that the author has set. Only `target.*.rustflags` in cargo's configuration
/// replaces them.
fn remap_paths(cargo: &mut Command) {
    let (variable, separator) = [("CARGO_ENCODED_RUSTFLAGS", "\x1f"), ("RUSTFLAGS", " ")]
        .into_iter()
        .find(|(variable, _)| env::var_os(variable).is_some())
        .unwrap_or(("CARGO_BUILD_RUSTFLAGS", " "));
    let mut flags = Vec::from_iter(env::var(variable).ok().filter(|own| !own.is_empty()));
    // The last match wins.
    for (from, to) in [
        ("HOME", "~"),
        ("RUSTUP_HOME", "~/.rustup"),
        ("CARGO_HOME", "~/.cargo"),
    ] {
        let folder = env::var(from).unwrap_or_default();
        // Cargo would split a path at the separator.
        if folder.len() > 1 && !folder.contains(separator) {
            flags.push(format!("--remap-path-prefix={folder}={to}"));
        }
    }
    cargo.env(variable, flags.join(separator));
}

/// Returns the path at which cargo says that it put the component of the package with these
/// settings.
fn component(messages: &str, settings: &Path) -> Option<PathBuf> {
    let mut messages = messages.lines().flat_map(serde_json::from_str::<Value>);
    messages.find_map(|message| {
        let files = message["filenames"].as_array()?;
        let mut files = files.iter().filter_map(Value::as_str);
        let file = files.find(|file| file.ends_with(".wasm"))?;
        (Path::new(message["manifest_path"].as_str()?) == settings).then(|| file.into())
    })
}

/// Checks Rust's version and target. It asks in the project's folder, which may choose a toolchain
/// of its own.
fn check_compiler(dir: &Path) -> Result<()> {
    let ask = |arguments: &[&str]| {
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        tool::run(rustc.current_dir(dir).args(arguments), INSTALL_RUST)
    };
    let missing = |what: String, with_rustup: String| {
        let install = if is_installed("rustup") {
            with_rustup
        } else {
            INSTALL_RUST.to_owned()
        };
        Err(Error::Missing { what, install })
    };
    let version = ask(&["--version"])?;
    let found = version.split(' ').nth(1).and_then(release);
    if found.is_some() && found < release(OLDEST_RUST) {
        let install = format!("rustup toolchain install stable --target {TARGET}");
        let choose = format!("{install} && rustup override set stable");
        return missing(format!("Rust {OLDEST_RUST} or later"), choose);
    }
    let libraries = ask(&["--print", "target-libdir", "--target", TARGET])?;
    if !Path::new(libraries.trim_end()).is_dir() {
        let install = format!("rustup target add {TARGET}");
        return missing(format!("Rust's target {TARGET}"), install);
    }
    Ok(())
}

fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Replaces the error of a failed build if there is no linker, which macros need. Cargo may be set
/// to use another than `cc`, so nothing is checked before the build.
fn explain_missing_linker(error: Error) -> Error {
    let known = INSTALL_LINKER.iter().find(|(tool, _)| is_installed(tool));
    match (&error, known) {
        (Error::Tool { .. }, Some((_, install))) if !is_installed("cc") => Error::Missing {
            what: "the linker cc".to_owned(),
            install: (*install).to_owned(),
        },
        _ => error,
    }
}
