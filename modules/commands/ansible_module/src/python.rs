//! Finding the target's Python, and starting the launcher in it.

use wexec_sdk::process::{self, Command, Output};
use wexec_sdk::{ErrorKind, Result, Value, bail};

const LAUNCHER: &str = include_str!("launcher.py");
/// The whole output of a Python that is too old for Ansible's modules.
const TOO_OLD: &str = "too old";
/// Printed before a module runs, so that an empty stdout proves that none did.
const SIGN_OF_LIFE: u8 = b'\n';

pub struct Python<'a> {
    /// The interpreters to try, each a program and any options. The first that starts is used.
    choices: Vec<Vec<String>>,
    module: &'a str,
}

enum Attempt {
    Ran(Output),
    /// No module has run. Holds what to report if no other Python starts.
    NotStarted(Result<Output>),
}

impl<'a> Python<'a> {
    pub fn find(interpreter: Option<&str>, module: &'a str) -> Result<Python<'a>> {
        let choices = match python_interpreter::configured(interpreter)? {
            Some(words) => vec![words],
            None => {
                let mut found = Vec::new();
                for candidate in python_interpreter::CANDIDATES {
                    let path = process::which(candidate)?;
                    found.extend(path.map(|path| vec![path.to_string_lossy().into_owned()]));
                }
                found
            }
        };
        if choices.is_empty() {
            bail!(
                "{module} needs Python, and this host has none: install python3, or set ansible_python_interpreter"
            );
        }
        Ok(Python { choices, module })
    }

    /// Returns the words that start the first choice.
    pub fn first(mut self) -> Vec<String> {
        self.choices.swap_remove(0)
    }

    /// The request holds the task's arguments, so it goes by stdin.
    pub fn launch(&self, request: &Value) -> Result<Output> {
        let mut failures = Vec::new();
        for words in &self.choices {
            match self.attempt(words, request)? {
                Attempt::Ran(output) => return Ok(output),
                Attempt::NotStarted(failure) => failures.push(failure),
            }
        }
        failures.swap_remove(0)
    }

    fn attempt(&self, words: &[String], request: &Value) -> Result<Attempt> {
        // Every Python can parse this. The working folder must not supply modules.
        let start = format!(
            "import sys; sys.version_info < (3, 8) and sys.exit('{TOO_OLD}'); \
             sys.stdout.write(chr({SIGN_OF_LIFE})); sys.stdout.flush(); \
             sys.path[:] = filter(None, sys.path); exec(sys.stdin.buffer.read({}))",
            LAUNCHER.len()
        );
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(["-c", &start]);
        command.stdin(format!("{LAUNCHER}{request}"));
        match command.output_quietly() {
            Ok(mut output) if !output.stdout.is_empty() => {
                if output.stdout[0] == SIGN_OF_LIFE {
                    output.stdout.remove(0);
                }
                Ok(Attempt::Ran(output))
            }
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            ended => Ok(Attempt::NotStarted(self.explain(words, ended))),
        }
    }

    fn explain(&self, words: &[String], ended: Result<Output>) -> Result<Output> {
        let (program, module) = (&words[0], self.module);
        match ended {
            Err(_) => bail!(
                "{module} needs Python, and this host has no {program}: install it, or correct ansible_python_interpreter"
            ),
            Ok(output) if output.stderr.trim_ascii() == TOO_OLD.as_bytes() => bail!(
                "{module} needs Python 3.8 or later, and {} is older: set ansible_python_interpreter to a newer one",
                words.join(" ")
            ),
            other => other,
        }
    }
}
