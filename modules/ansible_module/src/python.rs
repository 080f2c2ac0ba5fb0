//! Finding the target's Python, and starting the launcher in it.

use wexec_sdk::process::{self, Command, Output};
use wexec_sdk::{ErrorKind, Result, Value, bail};

const LAUNCHER: &str = include_str!("launcher.py");
/// Ansible's order of discovery.
const CANDIDATES: [&str; 8] = [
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
/// All that a Python prints if it is too old for Ansible's modules.
const TOO_OLD: &str = "too old";

pub struct Python<'a> {
    /// The program, and any options.
    words: Vec<String>,
    module: &'a str,
}

impl<'a> Python<'a> {
    pub fn find(interpreter: Option<&str>, module: &'a str) -> Result<Python<'a>> {
        if let Some(line) = interpreter.filter(|line| !DISCOVERY.contains(line)) {
            let Some(words) = shlex::split(line).filter(|words| !words.is_empty()) else {
                bail!("ansible_python_interpreter must name a program, and is {line:?}");
            };
            return Ok(Python { words, module });
        }
        for candidate in CANDIDATES {
            if let Some(path) = process::which(candidate)? {
                let words = vec![path.to_string_lossy().into_owned()];
                return Ok(Python { words, module });
            }
        }
        bail!(
            "{module} needs Python, and this host has none: install python3, or set ansible_python_interpreter"
        )
    }

    /// The request holds the task's arguments, so it goes by stdin.
    pub fn launch(&self, request: &Value) -> Result<Output> {
        let (program, module) = (&self.words[0], self.module);
        // Every Python can parse this. The working folder must not supply modules.
        let start = format!(
            "import sys; sys.version_info < (3, 8) and sys.exit('{TOO_OLD}'); \
             sys.path[:] = filter(None, sys.path); exec(sys.stdin.buffer.read({}))",
            LAUNCHER.len()
        );
        let mut command = Command::new(program);
        command.args(&self.words[1..]).args(["-c", &start]);
        match command
            .stdin(format!("{LAUNCHER}{request}"))
            .output_quietly()
        {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(
                "{module} needs Python, and this host has no {program}: install it, or correct ansible_python_interpreter"
            ),
            Ok(output) if output.stderr.trim_ascii() == TOO_OLD.as_bytes() => bail!(
                "{module} needs Python 3.8 or later, and {} is older: set ansible_python_interpreter to a newer one",
                self.words.join(" ")
            ),
            other => other,
        }
    }
}
