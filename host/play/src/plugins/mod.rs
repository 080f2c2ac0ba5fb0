//! Running Ansible's Python plugins, in a helper process on the user's own ansible-core. The other
//! end is `host/play/helper`. See docs/plugins.md.

mod approval;
mod callbacks;
mod inventory;
mod pool;
mod process;
mod templates;
mod values;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use wexec_client::Approver;
use wexec_vars::{Loader, Map, Origin, Value, Variables};

use self::approval::Approvals;
pub(crate) use self::callbacks::{Callbacks, describe_task};
pub(crate) use self::inventory::{
    VarsPlugins, has_vars_plugins, is_native_inventory, parse_source,
};
use self::pool::Pool;
pub(crate) use self::pool::{set_task_timeout, suspended, within_task};
use self::process::Worker;
pub(crate) use self::templates::TemplatePlugins;
pub(crate) use self::values::the_variables;
use crate::model::{Result, Settings, TaskError, TaskErrorKind, fail, map_of};
use crate::report::{Event, Reporter};
use crate::resolve::SharedIndex;

/// The way to a run's plugins. No Python starts before the first request.
pub(crate) struct Helper {
    pub index: SharedIndex,
    approvals: Approvals,
    pool: Pool,
    loader: Arc<Loader>,
    reporter: Arc<Reporter>,
    /// The flags, under the names that Ansible's own command gives them.
    flags: Map,
    config_file: Option<PathBuf>,
    /// Whether a template that needs a plugin fails, since it is going to be rendered again.
    is_paused: AtomicBool,
}

/// Answers a question that is particular to one kind of plugin.
type Answer<'a> = &'a dyn Fn(&str, &[Value]) -> Result<Value>;

/// One request: the name of an operation in `server.py`, and its arguments.
pub(crate) struct Request<'a> {
    message: Vec<Value>,
    /// What [`the_variables`] stands for.
    variables: Option<&'a dyn Variables>,
    answer: Option<Answer<'a>>,
}

impl<'a> Request<'a> {
    pub fn new(operation: &str, arguments: impl IntoIterator<Item = Value>) -> Self {
        Request {
            message: [operation.into()].into_iter().chain(arguments).collect(),
            variables: None,
            answer: None,
        }
    }

    /// Makes it a request of a task. Other hosts then go on while it is slow, so the caller must
    /// hold no lock.
    pub fn with_variables(self, variables: &'a dyn Variables) -> Self {
        let variables = Some(variables);
        Request { variables, ..self }
    }

    pub fn answering(self, answer: Answer<'a>) -> Self {
        let answer = Some(answer);
        Request { answer, ..self }
    }
}

impl Helper {
    pub fn new(
        index: SharedIndex,
        settings: &Settings,
        approver: Option<Arc<dyn Approver>>,
        loader: Arc<Loader>,
        reporter: Arc<Reporter>,
    ) -> Arc<Helper> {
        Arc::new(Helper {
            index,
            approvals: Approvals::new(approver),
            pool: Pool::new(settings.forks),
            loader,
            reporter,
            flags: flags(settings),
            config_file: settings.config.path.clone(),
            is_paused: AtomicBool::new(false),
        })
    }

    /// Has a worker carry out a request. What a plugin finds undefined is an undefined value.
    pub fn call(&self, request: Request) -> Result<Value> {
        let mut lease = self.pool.lease(request.variables.is_some())?;
        let generation = self.index.read_recursive().python.generation();
        let mut worker = match lease.take(generation) {
            Some(worker) => worker,
            None => self.new_worker(self.flags.clone())?,
        };
        let result = self.converse(&mut worker, &request);
        lease.give_back(worker);
        result
    }

    /// Does work in which no filter, test or lookup in Python is called.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.is_paused.swap(true, Relaxed);
        let result = work();
        self.is_paused.store(before, Relaxed);
        result
    }

    fn new_worker(&self, flags: Map) -> Result<Worker> {
        let index = self.index.read_recursive();
        let python = &index.python;
        let installation = python
            .installation_for_plugins()
            .map_err(TaskError::unsupported)?;
        let mut worker = self.pool.fork(installation, self.config_file.as_deref())?;
        worker.generation = python.generation();
        let beside = python.plugin_folders.iter().filter(|it| it.is_beside);
        let folders =
            beside.map(|it| Value::from(vec![(&*it.kind).into(), Value::from_os(&it.path)]));
        let identities = self.loader.keyring().identities().iter();
        let settings = map_of([
            ("folders", folders.collect()),
            (
                "playbook_folders",
                python.playbook_folders().map(Value::from_os).collect(),
            ),
            ("flags", flags.into()),
            ("vault_ids", identities.map(|it| it.label()).collect()),
        ]);
        worker.send(&[settings.into()]).map_err(lost)?;
        Ok(worker)
    }

    /// Sends a request, and answers the worker's questions until its result comes.
    fn converse(&self, worker: &mut Worker, request: &Request) -> Result<Value> {
        worker.is_busy = true;
        worker.send(&request.message).map_err(lost)?;
        let (asked, mut refusal) = (Instant::now(), None);
        loop {
            let message =
                pool::receive(worker, request.variables.is_some(), asked).map_err(lost)?;
            let [kind, first, rest @ ..] = &message[..] else {
                fail!("the plugin has written to wexec's socket");
            };
            let result = match kind.as_str().unwrap_or_default() {
                "ask" => {
                    let reply = match self.answer(worker, request, &first.to_string(), rest) {
                        Ok(value) => ["done".into(), value],
                        Err(error) => {
                            let reply = [outcome_name(&error).into(), error.to_string().into()];
                            refusal =
                                refusal.or((outcome_name(&error) == "refused").then_some(error));
                            reply
                        }
                    };
                    worker.send(&reply).map_err(lost)?;
                    continue;
                }
                "show" => {
                    self.reporter.emit(Event::Notice(first.to_string()));
                    continue;
                }
                "warn" => {
                    self.reporter.warn(first.to_string());
                    continue;
                }
                "done" => Ok(first.clone()),
                "undefined" => Ok(Value::undefined(first.to_string())),
                "unreachable" => {
                    Err(TaskError::new(first.to_string()).with_kind(TaskErrorKind::Unreachable))
                }
                _ => Err(TaskError::new(first.to_string())),
            };
            // An import that was refused may have left a module half made.
            worker.is_busy = refusal.is_some();
            worker.has_state |= rest.first() == Some(&true.into());
            return refusal.map_or(result, Err);
        }
    }

    fn answer(
        &self,
        worker: &Worker,
        request: &Request,
        question: &str,
        arguments: &[Value],
    ) -> Result<Value> {
        match (question, arguments) {
            ("entry", [handle, key]) => {
                let entry = worker
                    .sent
                    .entry(handle, &key.to_string(), request.variables);
                Ok(entry.into_iter().collect())
            }
            ("keys", [handle]) => Ok(worker
                .sent
                .keys(handle, request.variables)
                .into_iter()
                .collect()),
            ("approve", [path, digest]) => {
                self.approve_file(Path::new(&path.to_string()), &digest.to_string())?;
                Ok(Value::Null)
            }
            ("decrypt", [vault]) => {
                let plain =
                    (self.loader).open_vault(vault.to_string().as_bytes(), "a vault".as_ref());
                Ok(Value::Bytes(plain.map_err(TaskError::caused_by)?.into()))
            }
            ("vault_password", [Value::Int(number)])
                if let Some(identity) =
                    self.loader.keyring().identities().get(*number as usize) =>
            {
                Ok(Value::Bytes(
                    identity.password().map_err(TaskError::caused_by)?.into(),
                ))
            }
            _ => match request.answer {
                Some(answer) => answer(question, arguments),
                None => fail!("only an action plugin can reach a host"),
            },
        }
    }
}

/// Returns how a worker is told of an error. A plugin cannot catch one that is `refused`.
fn outcome_name(error: &TaskError) -> &'static str {
    match error.kind {
        TaskErrorKind::Failed | TaskErrorKind::WrongArgument => "failed",
        TaskErrorKind::Unreachable => "unreachable",
        _ => "refused",
    }
}

fn lost(error: io::Error) -> TaskError {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    match error.kind() {
        BrokenPipe | ConnectionReset | UnexpectedEof => TaskError::new("its process has ended"),
        _ => TaskError::caused_by(error),
    }
}

fn flags(settings: &Settings) -> Map {
    let extra_vars = Value::from(settings.extra_vars.clone()).to_json();
    let tuple = |texts: &[String]| Value::tuple(texts.iter().map(String::as_str));
    let tags = if settings.tags.is_empty() {
        Value::tuple(["all"])
    } else {
        tuple(&settings.tags)
    };
    map_of([
        ("args", Value::tuple::<Value>([])),
        ("check", settings.check.into()),
        ("diff", settings.diff.into()),
        ("extra_vars", Value::from_json(&extra_vars, Origin::Data)),
        ("flush_cache", settings.flush_cache.into()),
        ("force_handlers", settings.force_handlers.into()),
        ("forks", settings.ansible_forks().into()),
        ("inventory", tuple(&settings.inventory_sources)),
        ("skip_tags", tuple(&settings.skip_tags)),
        (
            "subset",
            settings
                .limit
                .as_deref()
                .map(Value::from)
                .unwrap_or_default(),
        ),
        ("tags", tags),
        ("verbosity", usize::from(settings.verbosity).into()),
    ])
}
