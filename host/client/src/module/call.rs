//! A module with checked arguments, ready for any number of hosts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use wexec_manifest::{ArgError, Checked, Map, Secrets, Type};
use wexec_wire::{Limits, Request};

use crate::module::source::{Digests, Offer};
use crate::{Error, Module};

/// Made by [`Module::call`]. Cheap to clone.
#[derive(Clone)]
pub struct Call {
    pub(crate) module: Module,
    pub(crate) checked: Arc<Checked>,
    /// As given: the target checks them again, with its own environment.
    json: Arc<str>,
    pub(crate) check: bool,
    diff: bool,
    pub(crate) is_job: bool,
    follows_links: bool,
    env: Vec<(String, String)>,
    pub(crate) limits: Limits,
    contents: Vec<(String, Arc<[u8]>)>,
    found_paths: Vec<(String, PathBuf)>,
    premises: Vec<PathBuf>,
}

/// A call as it goes on the wire.
pub(crate) struct Prepared {
    pub request: Request,
    pub files: Files,
}

/// What the agent may ask of the controller during a call.
pub(crate) struct Files {
    pub offer: Offer,
    pub sinks: Vec<PathBuf>,
}

impl Call {
    pub(crate) fn new(module: Module, args: &Map) -> Result<Call, ArgError> {
        Ok(Call {
            checked: module.manifest().check(args, None)?.into(),
            module,
            json: serde_json::to_string(args)
                .expect("JSON values can be written")
                .into(),
            check: false,
            diff: false,
            is_job: false,
            follows_links: true,
            env: Vec::new(),
            limits: Limits::default(),
            contents: Vec::new(),
            found_paths: Vec::new(),
            premises: Vec::new(),
        })
    }

    /// Changes are recorded and not made.
    pub fn check(mut self, check: bool) -> Call {
        self.check = check;
        self
    }

    /// The result gets a `diff` of each change.
    pub fn diff(mut self, diff: bool) -> Call {
        self.diff = diff;
        self
    }

    /// Sets a variable for the call and its programs.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Call {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Replaces all limits, the timeout among them.
    pub fn limits(mut self, limits: Limits) -> Call {
        self.limits = limits;
        self
    }

    /// Bounds the whole call, and ends its program when it passes.
    pub fn timeout(mut self, timeout: Duration) -> Call {
        self.limits.timeout = Some(timeout);
        self
    }

    /// Makes these bytes the content of a `source` argument, in place of the file that it names.
    pub fn source_content(
        mut self,
        argument: impl Into<String>,
        content: impl Into<Arc<[u8]>>,
    ) -> Call {
        self.contents.push((argument.into(), content.into()));
        self
    }

    /// Says where the controller file that an argument names really is, for an engine that has a
    /// search path. The module still sees the argument as it was given.
    pub fn controller_path(
        mut self,
        argument: impl Into<String>,
        path: impl Into<PathBuf>,
    ) -> Call {
        self.found_paths.push((argument.into(), path.into()));
        self
    }

    /// Whether what the links in a `source` folder lead to is read, as it is by default.
    /// Otherwise the module sees each as a link that dangles.
    pub fn follow_source_links(mut self, follow: bool) -> Call {
        self.follows_links = follow;
        self
    }

    /// Names paths of the controller that the call was made from, such as a template. In a
    /// [`Queue`](crate::Queue) on the controller's own machine, it does not start if a call before
    /// it has changed what is there.
    pub fn premises(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Call {
        self.premises.extend(paths);
        self
    }

    /// Its sources are among them.
    pub(crate) fn all_premises(&self) -> impl Iterator<Item = PathBuf> {
        let sources = self.paths(&Type::Source).map(|(_, path)| path);
        let all = self.premises.iter().cloned().chain(sources);
        all.flat_map(std::path::absolute)
    }

    /// The name, type and text of each `source` and `sink` argument.
    pub fn controller_files(&self) -> impl Iterator<Item = (&str, &Type, &str)> {
        [&Type::Source, &Type::Sink].into_iter().flat_map(|kind| {
            let named = self.checked.of_type(self.module.manifest(), kind);
            named.map(move |(argument, path)| (argument, kind, path))
        })
    }

    /// The module that it calls.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The bytes of its arguments, as JSON, and of any [`Call::source_content`].
    pub fn arguments_size(&self) -> usize {
        let contents = self.contents.iter().map(|(_, content)| content.len());
        self.json.len() + contents.sum::<usize>()
    }

    /// The values of its secret arguments.
    pub fn secrets(&self) -> &Secrets {
        &self.checked.secrets
    }

    /// Whether it may start a program that changes something. An engine should not send such a
    /// call to a whole fleet at once.
    pub fn may_disrupt(&self) -> bool {
        self.module.manifest().may_disrupt(&self.checked)
    }

    pub(crate) fn may_run_programs(&self) -> bool {
        !self.check && !self.module.manifest().grants.run.is_empty() && self.may_disrupt()
    }

    pub(crate) fn names_controller_files(&self) -> bool {
        self.controller_files().next().is_some()
    }

    /// Reads the controller's disk if [`Call::names_controller_files`].
    pub(crate) fn prepare(&self, digests: &Digests) -> Result<Prepared, Error> {
        let failed = |why: String| {
            Error::Failed(
                self.secrets()
                    .mask(&format!("{}: {why}", self.module.name()))
                    .into(),
            )
        };
        if self.json.len() as u64 > self.limits.arguments {
            let what = format!(
                "its arguments are larger than {}",
                Limits::show_size(self.limits.arguments)
            );
            return Err(failed(Limits::broken("arguments", &what)));
        }
        if let Some((argument, _)) = self.paths(&Type::Sink).find(|_| self.is_job) {
            return Err(failed(format!(
                "it cannot run as a job, since `{argument}` is a file to write on the controller"
            )));
        }
        let mut offer = Offer::default();
        let mut sources = Vec::new();
        for (argument, path) in self.paths(&Type::Source) {
            let items = match self.contents.iter().find(|(name, _)| name == argument) {
                Some((_, content)) => vec![offer.add_bytes(content.clone())],
                None => offer
                    .add_path(&path, self.follows_links, digests)
                    .map_err(&failed)?,
            };
            sources.push(wexec_wire::Source {
                argument: argument.to_owned(),
                items,
            });
        }
        let (sinks, sink_paths) = self
            .paths(&Type::Sink)
            .map(|(argument, path)| {
                let sha1 = digests.of(&path).ok();
                (
                    wexec_wire::Sink {
                        argument: argument.to_owned(),
                        sha1,
                    },
                    path,
                )
            })
            .unzip();
        let request = Request {
            module: self.module.digest(),
            args: (*self.json).to_owned(),
            check: self.check,
            diff: self.diff,
            env: self.env.clone(),
            limits: self.limits.clone(),
            sources,
            sinks,
            is_built_in: self.module.path().is_none(),
        };
        Ok(Prepared {
            request,
            files: Files {
                offer,
                sinks: sink_paths,
            },
        })
    }

    fn paths<'a>(&'a self, kind: &'a Type) -> impl Iterator<Item = (&'a str, PathBuf)> {
        let named = self.checked.of_type(self.module.manifest(), kind);
        named.map(|(argument, path)| {
            let found = self.found_paths.iter().find(|(name, _)| name == argument);
            let at_home = || Some(std::env::home_dir()?.join(path.strip_prefix("~/")?));
            let known = found.map(|(_, path)| path.clone()).or_else(at_home);
            (argument, known.unwrap_or_else(|| path.into()))
        })
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Call) -> bool {
        let modes = |call: &Call| (call.module.digest(), call.check, call.diff, call.is_job);
        modes(self) == modes(other)
            && (&self.json, &self.env, &self.limits) == (&other.json, &other.env, &other.limits)
            && self.follows_links == other.follows_links
            && (&self.contents, &self.found_paths) == (&other.contents, &other.found_paths)
    }
}

/// Without the arguments, which may be secret.
impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Call({})", self.module.name())
    }
}
