//! What a program printed. Each assertion shows all of it when it fails.

use std::fmt;
use std::ops::Index;
use std::process::ExitStatus;

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Output {
    pub command: String,
    /// `None` while it runs.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// `None` while it runs, or if a signal ended it.
    pub fn code(&self) -> Option<i32> {
        self.status.and_then(|status| status.code())
    }

    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Output {
        assert!(
            self.code() == Some(code),
            "expected exit status {code}: {self}"
        );
        self
    }

    /// Looks in stdout and stderr.
    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Output {
        let says = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(says, "expected {text:?}: {self}");
        self
    }

    /// The lines of stdout, each of which must be JSON.
    pub fn json(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|e| panic!("{e}: {self}"));
        self.stdout.lines().map(parse).collect()
    }

    /// The `--json` lines that have an `event` key.
    pub fn events(&self) -> Vec<Value> {
        self.json()
            .into_iter()
            .filter(|line| line.get("event").is_some())
            .collect()
    }

    /// The `--json` results, in the order printed.
    pub fn results(&self) -> Vec<Outcome> {
        self.json().iter().filter_map(Outcome::from_line).collect()
    }

    /// The one result for `host`.
    #[track_caller]
    pub fn result(&self, host: &str) -> Outcome {
        let mut found = self.results();
        found.retain(|outcome| outcome.host == host);
        assert!(found.len() == 1, "expected one result for {host}: {self}");
        found.remove(0)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Output {
            command,
            status,
            stdout,
            stderr,
        } = self;
        let status = status.map_or("still running".to_owned(), |status| status.to_string());
        write!(
            f,
            "`{command}` ({status})\n--- stdout\n{stdout}--- stderr\n{stderr}"
        )
    }
}

/// One task on one host. Indexing it reads a key of the result.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub host: String,
    /// ok, changed, failed, skipped or unreachable.
    pub status: String,
    pub result: Value,
}

impl Outcome {
    pub(crate) fn from_line(line: &Value) -> Option<Outcome> {
        Some(Outcome {
            host: line["host"].as_str()?.to_owned(),
            status: line["status"].as_str()?.to_owned(),
            result: line.get("result")?.clone(),
        })
    }

    /// Empty if there is none.
    pub fn msg(&self) -> &str {
        self["msg"].as_str().unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_status(&self, status: &str) -> &Outcome {
        assert_eq!(self.status, status, "on {}: {:#}", self.host, self.result);
        self
    }

    /// Looks in `msg`.
    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Outcome {
        assert!(
            self.msg().contains(text),
            "expected {text:?} in msg: {:#}",
            self.result
        );
        self
    }
}

impl Index<&str> for Outcome {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.result[key]
    }
}
