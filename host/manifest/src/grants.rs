//! What a module may touch, as its manifest declares it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A module's grants by kind. Each is a template such as `{path}` or `/etc/cron.d/{file}`, or `*`
/// for anything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Grants {
    /// The templates of [`GrantKind::Read`].
    pub read: Vec<String>,
    /// The templates of [`GrantKind::Write`].
    pub write: Vec<String>,
    /// The templates of [`GrantKind::Link`].
    pub link: Vec<String>,
    /// The templates of [`GrantKind::Run`].
    pub run: Vec<String>,
    /// The templates of [`GrantKind::Probe`].
    pub probe: Vec<String>,
    /// The templates of [`GrantKind::Net`].
    pub net: Vec<String>,
    /// The templates of [`GrantKind::Redirect`].
    pub redirect: Vec<String>,
    /// The templates of [`GrantKind::ProbeRequest`].
    pub probe_request: Vec<String>,
    /// The templates of [`GrantKind::Env`].
    pub env: Vec<String>,
    /// The templates of [`GrantKind::SetEnv`].
    pub set_env: Vec<String>,
}

/// The kind of access that a grant allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantKind {
    /// Reading a path and all below it.
    Read,
    /// Reading, changing and removing a path and all below it.
    Write,
    /// Linking to a path, and changing it through a link.
    Link,
    /// Running a command, except in check mode.
    Run,
    /// Running a command, in check mode too.
    Probe,
    /// Sending requests to a server.
    Net,
    /// Following a redirect to a server.
    Redirect,
    /// Making a request in check mode too.
    ProbeRequest,
    /// Reading an environment variable.
    Env,
    /// Setting an environment variable of the module's programs.
    SetEnv,
}

/// One entry of [`Grants`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Grant {
    /// The kind of access.
    pub kind: GrantKind,
    /// The template, before arguments are filled in.
    pub template: String,
}

impl Grants {
    /// Returns every template with its kind.
    pub fn iter(&self) -> impl Iterator<Item = (GrantKind, &str)> {
        [
            (GrantKind::Read, &self.read),
            (GrantKind::Write, &self.write),
            (GrantKind::Link, &self.link),
            (GrantKind::Run, &self.run),
            (GrantKind::Probe, &self.probe),
            (GrantKind::Net, &self.net),
            (GrantKind::Redirect, &self.redirect),
            (GrantKind::ProbeRequest, &self.probe_request),
            (GrantKind::Env, &self.env),
            (GrantKind::SetEnv, &self.set_env),
        ]
        .into_iter()
        .flat_map(|(kind, templates)| templates.iter().map(move |text| (kind, text.as_str())))
    }
}

impl GrantKind {
    /// Returns the kind's key in a manifest.
    pub fn key(self) -> &'static str {
        match self {
            GrantKind::Read => "read",
            GrantKind::Write => "write",
            GrantKind::Link => "link",
            GrantKind::Run => "run",
            GrantKind::Probe => "probe",
            GrantKind::Net => "net",
            GrantKind::Redirect => "redirect",
            GrantKind::ProbeRequest => "probe_request",
            GrantKind::Env => "env",
            GrantKind::SetEnv => "set_env",
        }
    }

    /// Whether the grant lets a module start programs, which the sandbox cannot confine.
    pub fn starts_programs(self) -> bool {
        matches!(self, GrantKind::Run | GrantKind::Probe)
    }
}

/// The grant in plain words.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const POWER: &str = "a program has the login's full power";
        let text = &self.template;
        match (self.kind, text == "*") {
            (GrantKind::Read, true) => write!(f, "read any file"),
            (GrantKind::Read, false) => write!(f, "read {text} and all below it"),
            (GrantKind::Write, true) => write!(f, "read, change and remove any file"),
            (GrantKind::Write, false) => {
                write!(f, "read, change and remove {text} and all below it")
            }
            (GrantKind::Link, true) => write!(f, "link to any file, and change it through a link"),
            (GrantKind::Link, false) => write!(f, "link to {text}, and change it through a link"),
            (GrantKind::Run, true) => write!(f, "run any program ({POWER})"),
            (GrantKind::Run, false) => write!(f, "run `{text} ...` ({POWER})"),
            (GrantKind::Probe, true) => write!(f, "run any program, in check mode too ({POWER})"),
            (GrantKind::Probe, false) => write!(f, "run `{text} ...`, in check mode too ({POWER})"),
            (GrantKind::Net, true) => write!(f, "send anything to any server"),
            (GrantKind::Net, false) => write!(f, "send anything to the server of {text}"),
            (GrantKind::Redirect, true) => write!(f, "follow a redirect to any server"),
            (GrantKind::Redirect, false) => write!(f, "follow a redirect to the server of {text}"),
            (GrantKind::ProbeRequest, true) => write!(f, "make any request in check mode too"),
            (GrantKind::ProbeRequest, false) => write!(f, "request `{text}` in check mode too"),
            (GrantKind::Env, true) => write!(f, "read any environment variable"),
            (GrantKind::Env, false) => write!(f, "read the environment variable {text}"),
            (GrantKind::SetEnv, true) => write!(f, "set any environment variable of its programs"),
            (GrantKind::SetEnv, false) => {
                write!(f, "set the environment variable {text} of its programs")
            }
        }
    }
}
