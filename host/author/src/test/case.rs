//! One case, as its author wrote it.

use std::sync::Arc;

use wexec_manifest::Map;
use wexec_vars::yaml::{Node, Span};

use super::fields::{Fields, list, object, refuse, text, texts};
use super::files::Files;
use super::script::{Pattern, Script};
use crate::Result;

pub const CHECK_MODE: &str = "check_mode";
pub const SECOND_RUN: &str = "second_run";

/// A target, a call, and what must come of it.
pub struct Case {
    name: String,
    place: Span,
    pub(super) args: Map,
    pub(super) env: Vec<(String, String)>,
    pub(super) files: Files,
    pub(super) script: Arc<Script>,
    pub(super) expect: Expect,
    pub(super) skip: Vec<&'static str>,
}

#[derive(Default)]
pub struct Expect {
    pub result: Map,
    pub error: Option<String>,
    pub files: Files,
    pub actions: Option<Vec<Pattern>>,
}

impl Case {
    pub(super) fn read(node: &Node) -> Result<Case> {
        let keys = [
            "name", "args", "env", "files", "programs", "http", "expect", "skip",
        ];
        let fields = Fields::of(node, "a case", &keys)?;
        Ok(Case {
            name: fields.required("name", text)?,
            place: node.place.clone(),
            args: fields.or_default("args", object)?,
            env: fields.or_default("env", texts)?,
            files: fields.or_default("files", Files::read)?,
            script: Script::read(&fields)?.into(),
            expect: fields.or_default("expect", Expect::read)?,
            skip: fields.or_default("skip", |node| list(node, automatic_check))?,
        })
    }

    /// Returns the case's name, which says what it shows.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the place where the case starts in its file.
    pub fn place(&self) -> &Span {
        &self.place
    }
}

impl Expect {
    fn read(node: &Node) -> Result<Expect> {
        let fields = Fields::of(node, "`expect`", &["result", "error", "files", "actions"])?;
        Ok(Expect {
            result: fields.or_default("result", object)?,
            error: fields.get("error", text)?,
            files: fields.or_default("files", Files::read)?,
            actions: fields.get("actions", |node| list(node, Pattern::read))?,
        })
    }

    pub fn is_failure(&self) -> bool {
        self.error.is_some() || self.result.get("failed") == Some(&true.into())
    }
}

fn automatic_check(node: &Node) -> Result<&'static str> {
    let mut known = [SECOND_RUN, CHECK_MODE].into_iter();
    let problem = format!("only `{SECOND_RUN}` and `{CHECK_MODE}` can be skipped");
    (known.find(|name| node.as_str() == Some(name))).ok_or_else(|| refuse(node, problem))
}
