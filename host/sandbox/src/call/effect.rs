//! The entries of a result's `effects`.

use serde::Serialize;

/// Something that the host did for a call or, in check mode, would have done.
#[derive(Serialize)]
#[serde(tag = "effect", rename_all = "lowercase")]
pub enum Effect {
    Write(Written),
    Mkdir { path: String },
    Attributes { path: String },
    Link { path: String, target: String },
    Rename { path: String, from: String },
    Remove { path: String },
    Send { path: String, argument: String },
    Run { argv: Vec<String> },
    Probe { argv: Vec<String> },
    Validate { argv: Vec<String> },
    Request { method: String, url: String },
}

/// A file that was given new content.
#[derive(Serialize)]
pub struct Written {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
}

impl Effect {
    /// Returns the paths that were changed, which is none for a program or a request.
    pub fn paths(&self) -> [Option<&str>; 2] {
        match self {
            Effect::Rename { path, from } => [Some(path), Some(from)],
            Effect::Write(Written { path, .. })
            | Effect::Mkdir { path }
            | Effect::Attributes { path }
            | Effect::Link { path, .. }
            | Effect::Remove { path }
            | Effect::Send { path, .. } => [Some(path), None],
            _ => [None, None],
        }
    }
}
