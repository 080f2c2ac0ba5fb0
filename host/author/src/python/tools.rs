//! Running componentize-py and pip.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::{Error, Project, Result, tool};

/// The series of componentize-py that is needed. Its bindings and its Python change from one to the
/// next.
const SERIES: &str = "0.25.";
const PYTHON_INSIDE: &str = "3.14";
/// The virtual environment below the home folder, whose programs come before those of PATH.
const VENV: &str = ".local/share/wexec/python";
const INSTALL_PYTHON: [(&str, &str); 5] = [
    ("apt-get", "sudo apt-get install python3 python3-venv"),
    ("dnf", "sudo dnf install python3"),
    ("apk", "sudo apk add python3"),
    ("pacman", "sudo pacman -S python"),
    ("zypper", "sudo zypper install python3"),
];

fn command(program: &str) -> Command {
    let own = env::home_dir().map(|home| home.join(VENV).join("bin").join(program));
    let mut command = Command::new(own.filter(|path| path.exists()).unwrap_or(program.into()));
    command.env("RUST_BACKTRACE", "0");
    command
}

/// Returns the error for a missing tool, with a command that installs all that a build still needs
/// on this machine.
fn missing(what: &str) -> Error {
    let mut install = format!(
        "python3 -m venv ~/{VENV} && ~/{VENV}/bin/pip install 'componentize-py=={SERIES}*'"
    );
    let mut what = what.to_owned();
    if answer(Command::new("python3").args(["-I", "-c", "import ensurepip, venv"])).is_none() {
        let known = INSTALL_PYTHON.iter().find(|it| tool::is_installed(it.0));
        install = format!("{} && {install}", known.unwrap_or(&INSTALL_PYTHON[0]).1);
        what = format!("Python 3, with {what},");
    }
    Error::Missing { what, install }
}

fn answer(command: &mut Command) -> Option<String> {
    tool::run(command.stderr(Stdio::null()), "").ok()
}

pub(super) fn check() -> Result<()> {
    let version = answer(command("componentize-py").arg("--version")).unwrap_or_default();
    if version.starts_with(&format!("componentize-py {SERIES}")) {
        Ok(())
    } else {
        Err(missing(&format!("componentize-py {SERIES}x")))
    }
}

/// Runs a tool whose messages matter only if it fails. `explain` then gets its status and its
/// standard error.
fn quietly(command: &mut Command, explain: impl FnOnce(String) -> Error) -> Result<()> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(Error::io(command.get_program()))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(explain(format!("{}\n{said}", output.status)))
}

pub(super) fn install(project: &Project, requirements: &[&str], folder: &Path) -> Result<()> {
    if requirements.is_empty() {
        return Ok(());
    }
    let pip = || {
        let mut pip = command("python3");
        pip.current_dir(project.dir()).args(["-I", "-m", "pip"]);
        pip
    };
    answer(pip().arg("--version")).ok_or_else(|| missing("pip"))?;
    let mut pip = pip();
    pip.args([
        "install",
        "--no-compile",
        "--no-input",
        "--disable-pip-version-check",
    ])
    .args([
        "--only-binary=:all:",
        "--platform=any",
        "--python-version",
        PYTHON_INSIDE,
    ])
    .arg("--target")
    .arg(folder)
    .arg("--")
    .args(requirements);
    quietly(&mut pip, |said| {
        let unmatched = said.lines().find_map(|line| {
            let line = line.strip_prefix("ERROR: ")?;
            (line.strip_prefix("No matching distribution found for "))
                .or(line.strip_suffix(" is not a supported wheel on this platform."))
        });
        // pip says the same of a registry that it could not reach.
        match unmatched {
            Some(name) if !said.contains("Retrying") => {
                let reason = format!(
                    "the dependency {name} has native code, or no wheel by that name and version"
                );
                not_pure(project, &reason)
            }
            _ => Error::invalid(
                project.dir().join("pyproject.toml"),
                format!("pip failed: {said}"),
            ),
        }
    })
}

pub(super) fn not_pure(project: &Project, reason: &str) -> Error {
    let reason = format!("{reason}; a module can hold only pure Python, so choose another package");
    Error::invalid(project.dir().join("pyproject.toml"), reason)
}

/// Returns a folder with the types of all the interfaces.
pub(super) fn bindings(stage: &Path) -> Result<PathBuf> {
    componentize_py(stage, "module", &["bindings", "bindings"])?;
    Ok(stage.join("bindings"))
}

/// Builds the component from `mounts`, which are folders of `stage`.
pub(super) fn componentize(stage: &Path, mounts: &[&str]) -> Result<Vec<u8>> {
    let mut arguments = vec!["componentize", "wexec._entry", "-o", "module.wasm"];
    arguments.extend(mounts.iter().flat_map(|folder| ["-p", folder]));
    componentize_py(stage, "python", &arguments)?;
    fs::read(stage.join("module.wasm")).map_err(Error::io(stage))
}

fn componentize_py(stage: &Path, world: &str, arguments: &[&str]) -> Result<()> {
    // Without an empty environment it would bundle whatever this machine has installed.
    let empty = stage.join("venv");
    fs::create_dir_all(empty.join("lib/site-packages")).map_err(Error::io(&empty))?;
    let mut command = command("componentize-py");
    (command.current_dir(stage).env("VIRTUAL_ENV", empty))
        .args(["-d", "wit", "-w", world, "--world-module", "_wexec_host"])
        .args(arguments);
    quietly(&mut command, |said| Error::invalid("componentize-py", said))
}
