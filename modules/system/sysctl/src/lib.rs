use std::path::PathBuf;

use presence::State;
use wexec_sdk::files::{self, Replace};
use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, Value, bail, task};

/// Keep a kernel setting in a file, and in the running kernel.
#[derive(wexec_sdk::Args)]
#[args(required_if(name = "state", equals = "present", needs = ["value"]))]
struct Args {
    /// The setting, such as `net.ipv4.ip_forward`.
    #[arg(alias = "key")]
    name: String,
    /// Its value. A boolean, or a word for one, becomes 1 or 0.
    #[arg(alias = "val")]
    value: Option<Value>,
    /// Whether the file must have the setting.
    #[arg(default = "present")]
    state: State,
    /// The file.
    #[arg(default = "/etc/sysctl.conf")]
    sysctl_file: PathBuf,
    /// Load the whole file if it changed, or if the kernel has another value.
    #[arg(default = true)]
    reload: bool,
    /// Set this one value in the kernel, before the file is written.
    sysctl_set: bool,
    /// Pass over settings that the kernel does not know.
    ignoreerrors: bool,
}

#[wexec_sdk::module(
    read = ["/proc/sys"],
    write = ["{sysctl_file}"],
    run = ["sysctl"],
    set_env = ["LC_ALL"],
    example = "- sysctl:\n    name: net.ipv4.ip_forward\n    value: 1"
)]
fn sysctl(args: Args) -> Result<Outcome> {
    let name = args.name.trim();
    if name.is_empty() || name.starts_with(['-', '#', ';']) || name.contains(['=', '\n', '\r']) {
        bail!("{name:?} is not the name of a kernel setting");
    }
    let value = match &args.value {
        Some(value) if args.state == State::Present => Some(text_of(value)?),
        _ => None,
    };
    let is_stale = match &value {
        Some(value) if args.reload || args.sysctl_set => match running_value(name) {
            Some(running) => !same_words(&running, value),
            None => !args.ignoreerrors,
        },
        _ => false,
    };

    if let Some(value) = value.as_ref()
        && is_stale
        && args.sysctl_set
    {
        args.apply("-w", &format!("{name}={value}"))?;
    }
    let file = Replace::new(&args.sysctl_file);
    let written = file.edit(|old| Ok(edit(old.unwrap_or_default(), name, value.as_deref())))?;
    let changed = written.changed() || is_stale;
    if changed && args.reload {
        let file = files::canonicalize(&args.sysctl_file)?;
        args.apply("-p", &file.to_string_lossy())?;
    }
    Ok(changed.into())
}

impl Args {
    fn apply(&self, option: &str, operand: &str) -> Result<()> {
        if task::check_mode() {
            return Ok(());
        }
        let mut command = Command::new("sysctl");
        command.locale("C").args(self.ignoreerrors.then_some("-e"));
        let output = command.args([option, operand]).output()?;
        let complaint = output.stderr_text();
        // Some versions exit with 0 after the kernel has refused a value.
        let refusals = ["Invalid argument", "Read-only file system"];
        if !output.success() || refusals.iter().any(|words| complaint.contains(words)) {
            bail!("sysctl {option} {operand} failed: {}", complaint.trim());
        }
        Ok(())
    }
}

fn text_of(value: &Value) -> Result<String> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => bail!("`value` must be text, a number or a boolean, not {value}"),
    };
    if text.is_empty() || text.contains(['\n', '\r']) {
        bail!("`value` must be one line, and not empty");
    }
    Ok(match text.to_ascii_lowercase().as_str() {
        "y" | "yes" | "on" | "t" | "true" => "1".to_owned(),
        "n" | "no" | "off" | "f" | "false" => "0".to_owned(),
        _ => text,
    })
}

/// The setting's path below /proc/sys. Where dots separate, a slash stands for a dot.
fn path_of(name: &str) -> String {
    if name.chars().find(|letter| "./".contains(*letter)) == Some('/') {
        return name.to_owned();
    }
    let swap = |letter| match letter {
        '.' => '/',
        '/' => '.',
        other => other,
    };
    name.chars().map(swap).collect()
}

fn running_value(name: &str) -> Option<String> {
    files::read_to_string(format!("/proc/sys/{}", path_of(name))).ok()
}

fn same_words(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

/// The file with the setting on one line, or on none. `None` if it is as wanted.
fn edit(old: &[u8], name: &str, value: Option<&str>) -> Option<Vec<u8>> {
    let path = path_of(name);
    let value_in = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let (key, value) = line.split_once('=')?;
        let key = key.trim().trim_start_matches(['\u{feff}', '-']);
        (path_of(key) == path).then(|| value.to_owned())
    };
    let lines = || old.split_inclusive(|byte| *byte == b'\n');
    // The last line for a setting is the one that counts.
    match (lines().filter_map(value_in).next_back(), value) {
        (None, None) => return None,
        (Some(current), Some(value)) if same_words(&current, value) => return None,
        _ => {}
    }
    let mut pending = value.map(|value| format!("{name}={value}\n"));
    let mut new = Vec::new();
    for line in lines() {
        if value_in(line).is_some() {
            new.extend(pending.take().unwrap_or_default().bytes());
        } else {
            new.extend(tidied(line));
        }
    }
    new.extend(pending.unwrap_or_default().bytes());
    Some(new)
}

/// The line as Ansible writes it back, which later tasks may look for: `name=value`.
fn tidied(line: &[u8]) -> Vec<u8> {
    let line = line.trim_ascii();
    match line.iter().position(|byte| *byte == b'=') {
        Some(at) if !matches!(line[0], b'#' | b';') => {
            let (key, value) = (line[..at].trim_ascii(), line[at + 1..].trim_ascii());
            [key, b"=", value, b"\n"].concat()
        }
        _ => [line, b"\n"].concat(),
    }
}
