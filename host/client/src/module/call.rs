//! A module with checked arguments, ready for any number of hosts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use wexec_manifest::{ArgError, Checked, Map, Secrets, Type, expand_home};
use wexec_wire::{Limits, Request};

use super::source::{Digests, SourceFiles};
use super::{Module, ModuleOrigin};
use crate::outcome::{CallError, Error};
use crate::support::Cause;

/// A module with checked arguments, made by [`Module::call`]. It is cheap to clone.
#[derive(Clone)]
pub struct Call {
    pub(crate) module: Module,
    pub(crate) checked: Arc<Checked>,
    /// The arguments as they were given. The target checks them again, with its own environment.
    json: Arc<str>,
    pub(crate) check: bool,
    diff: bool,
    pub(crate) is_job: bool,
    job_folder: Option<String>,
    follows_links: bool,
    env: Vec<(String, String)>,
    pub(crate) limits: Limits,
    contents: Vec<(String, Arc<[u8]>)>,
    found_paths: Vec<(String, PathBuf)>,
    input_files: Vec<PathBuf>,
}

/// A call as it goes on the wire.
pub struct Prepared {
    pub request: Request,
    pub files: ControllerFiles,
}

/// What the agent may ask of the controller during a call.
#[derive(Default)]
pub struct ControllerFiles {
    pub sources: SourceFiles,
    pub sinks: Vec<PathBuf>,
}

/// What [`Call::fan_out`] takes many of: a [`Host`](crate::Host).
///
/// A host is made of routes and connections, which a call knows nothing about.
pub trait FanOutTarget: Sized {
    /// The outcomes of the calls, as they come.
    type Outcomes;

    /// Makes the call on each of `targets`, at most `bound` at a time.
    fn call_all(targets: Vec<Self>, call: Call, bound: usize) -> Self::Outcomes;
}

/// Why a call's arguments cannot be sent.
#[derive(Debug, thiserror::Error)]
enum PrepareError {
    #[error("{}", Limits::broken("arguments", &format!("its arguments are larger than {}", Limits::show_size(*.0))))]
    TooLarge(u64),
    #[error("it cannot run as a job, since `{0}` is a file to write on the controller")]
    SinkInJob(String),
}

impl Call {
    pub(crate) fn new(module: Module, args: &Map) -> Result<Call, ArgError> {
        let json = serde_json::to_string(args).expect("JSON values can be written");
        Ok(Call {
            checked: module.manifest().check(args, None)?.into(),
            module,
            json: json.into(),
            check: false,
            diff: false,
            is_job: false,
            job_folder: None,
            follows_links: true,
            env: Vec::new(),
            limits: Limits::default(),
            contents: Vec::new(),
            found_paths: Vec::new(),
            input_files: Vec::new(),
        })
    }

    /// Sets check mode, in which changes are recorded and not made.
    pub fn check(mut self, check: bool) -> Call {
        self.check = check;
        self
    }

    /// Sets whether the result gets a `diff` of each change.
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

    /// Has a job keep its file in this folder of the target's, and not in the private one.
    pub fn job_folder(mut self, folder: Option<String>) -> Call {
        self.job_folder = folder;
        self
    }

    /// Makes the call start a job, which may run for `timeout`. The call's report comes at once,
    /// with the job's id as `ansible_job_id`; [`Host::job`](crate::Host::job) gives the module's result.
    pub fn as_job(mut self, timeout: Duration) -> Call {
        self.is_job = true;
        self.timeout(timeout)
    }

    /// Makes this call on every [`Host`](crate::Host), at most `bound` at a time, logins included.
    /// It returns a [`FanOut`](crate::FanOut).
    pub fn fan_out<H: FanOutTarget>(
        &self,
        hosts: impl IntoIterator<Item = H>,
        bound: usize,
    ) -> H::Outcomes {
        H::call_all(Vec::from_iter(hosts), self.clone(), bound)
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

    /// Sets whether the links in a `source` folder are followed, as they are by default. Otherwise
    /// the module sees each as a link that dangles.
    pub fn follow_source_links(mut self, follow: bool) -> Call {
        self.follows_links = follow;
        self
    }

    /// Names paths of the controller that the call was made from, such as a template. In a
    /// [`Queue`](crate::Queue) on the controller's own machine, it does not start if a call before
    /// it has changed what is there.
    pub fn premises(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Call {
        self.input_files.extend(paths);
        self
    }

    /// Returns the absolute paths of its premises and its `source` arguments.
    pub(crate) fn input_files(&self) -> impl Iterator<Item = PathBuf> {
        let sources = self.paths(&Type::Source).map(|(_, path)| path);
        let all = self.input_files.iter().cloned().chain(sources);
        all.flat_map(std::path::absolute)
    }

    /// Returns the name, type and text of each `source` and `sink` argument.
    pub fn controller_files(&self) -> impl Iterator<Item = (&str, &Type, &str)> {
        [&Type::Source, &Type::Sink].into_iter().flat_map(|kind| {
            let named = self.checked.of_type(self.module.manifest(), kind);
            named.map(move |(argument, path)| (argument, kind, path))
        })
    }

    /// Returns the module that it calls.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Returns its arguments as they were given, in JSON. They may hold secrets.
    pub fn arguments_json(&self) -> &str {
        &self.json
    }

    /// Returns the size of its arguments, as JSON, and of any [`Call::source_content`].
    pub fn arguments_size(&self) -> usize {
        let contents = self.contents.iter().map(|(_, content)| content.len());
        self.json.len() + contents.sum::<usize>()
    }

    /// Returns the values of its secret arguments.
    pub fn secrets(&self) -> &Secrets {
        &self.checked.secrets
    }

    /// Returns whether it may start a program that changes something. An engine should not send
    /// such a call to a whole fleet at once.
    pub fn may_disrupt(&self) -> bool {
        self.module.manifest().may_disrupt(&self.checked)
    }

    pub(crate) fn may_run_programs(&self) -> bool {
        !self.check && !self.module.manifest().grants.run.is_empty() && self.may_disrupt()
    }

    pub(crate) fn names_controller_files(&self) -> bool {
        self.controller_files().next().is_some()
    }

    /// Makes the request. It reads the controller's disk if [`Call::names_controller_files`].
    pub(crate) fn prepare(&self, digests: &Digests) -> Result<Prepared, Error> {
        let failed = |why: Cause| {
            let module = self.secrets().mask(self.module.name()).into();
            Error::Failed(CallError::Prepare(module, why.masked(self.secrets())))
        };
        if self.json.len() as u64 > self.limits.arguments {
            return Err(failed(PrepareError::TooLarge(self.limits.arguments).into()));
        }
        if self.is_job
            && let Some((argument, _)) = self.paths(&Type::Sink).next()
        {
            return Err(failed(PrepareError::SinkInJob(argument.to_owned()).into()));
        }
        let mut files = ControllerFiles::default();
        let (mut sources, mut sinks) = (Vec::new(), Vec::new());
        for (argument, path) in self.paths(&Type::Source) {
            let items = match self.contents.iter().find(|(name, _)| name == argument) {
                Some((_, content)) => vec![files.sources.add_bytes(content.clone())],
                None => (files.sources)
                    .add_path(&path, self.follows_links, digests)
                    .map_err(|error| failed(error.into()))?,
            };
            let argument = argument.to_owned();
            sources.push(wexec_wire::Source { argument, items });
        }
        for (argument, path) in self.paths(&Type::Sink) {
            let (argument, sha1) = (argument.to_owned(), digests.of(&path).ok());
            sinks.push(wexec_wire::Sink { argument, sha1 });
            files.sinks.push(path);
        }
        let request = Request {
            job_folder: self.job_folder.clone(),
            module: self.module.digest(),
            args: (*self.json).to_owned(),
            check: self.check,
            diff: self.diff,
            env: self.env.clone(),
            limits: self.limits.clone(),
            sources,
            sinks,
            is_built_in: self.module.origin() == ModuleOrigin::BuiltIn,
        };
        Ok(Prepared { request, files })
    }

    fn paths<'a>(&'a self, kind: &'a Type) -> impl Iterator<Item = (&'a str, PathBuf)> {
        let named = self.checked.of_type(self.module.manifest(), kind);
        named.map(|(argument, path)| {
            let found = self.found_paths.iter().find(|(name, _)| name == argument);
            let path = found.map_or_else(|| expand_home(path), |(_, path)| path.clone());
            (argument, path)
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

/// This leaves out the arguments, which may be secret.
impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Call({})", self.module.name())
    }
}
