//! The Python that Ansible would use on the target.

use wexec_sdk::{Result, bail};

/// The programs that Ansible's discovery looks for, the preferred one first.
pub const CANDIDATES: [&str; 8] = [
    "python3.13",
    "python3.12",
    "python3.11",
    "python3.10",
    "python3.9",
    "python3.8",
    "/usr/bin/python3",
    "python3",
];
const DISCOVERY: [&str; 4] = ["auto", "auto_silent", "auto_legacy", "auto_legacy_silent"];

/// The program and options that `ansible_python_interpreter` names. `None` asks for discovery.
pub fn configured(setting: Option<&str>) -> Result<Option<Vec<String>>> {
    let Some(line) = setting.filter(|line| !DISCOVERY.contains(line)) else {
        return Ok(None);
    };
    let Some(mut words) = shlex::split(line).filter(|words| !words.is_empty()) else {
        bail!("ansible_python_interpreter must name a program, and is {line:?}");
    };
    // A program is looked for on the PATH anyway.
    if matches!(&words[..], [env, name] if env == "/usr/bin/env" && !name.contains('=')) {
        words.remove(0);
    }
    Ok(Some(words))
}
