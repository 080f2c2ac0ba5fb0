//! Callback plugins, which one worker keeps for the whole run. They get results masked.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;

use wexec_client::manifest::PluginName;
use wexec_vars::{Config, Map, Origin, Value};

use super::process::Worker;
use super::{Helper, Request};
use crate::model::{Play, Result, Status, Task, map_of};
use crate::report::{Event, MaskedResult, Summary, TaskInfo};

pub struct Callbacks {
    helper: Arc<Helper>,
    /// It is `None` if there is no plugin, or if the worker has been lost.
    worker: RefCell<Option<Worker>>,
    has_started: Cell<bool>,
    /// Whether a plugin shows the run, in place of the observer.
    pub has_stdout_plugin: Cell<bool>,
}

impl Callbacks {
    pub fn new(helper: Arc<Helper>) -> Callbacks {
        Callbacks {
            helper,
            worker: RefCell::default(),
            has_started: Cell::new(false),
            has_stdout_plugin: Cell::new(false),
        }
    }

    /// Returns the plugins that Ansible would load, each once.
    pub fn names(helper: &Helper, config: &Config) -> Vec<String> {
        let index = helper.index.read_recursive();
        let own = index
            .python
            .plugins
            .iter()
            .filter(|it| it.kind == "callback" && it.runs_unasked());
        let named = config
            .stdout_callback
            .iter()
            .chain(&config.callbacks_enabled);
        let all = named.chain(own.map(|plugin| &plugin.name)).cloned();
        all.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// Loads the plugins, once. None can change a result, so one that cannot run is a warning.
    pub fn start(&self, config: &Config) {
        if self.has_started.replace(true) {
            return;
        }
        let reporter = &self.helper.reporter;
        let mut names = Self::names(&self.helper, config);
        names.retain(|name| {
            let skipped = |why: &_| reporter.warn(format!("a callback is skipped: {why}"));
            self.helper
                .require("callback", name)
                .inspect_err(skipped)
                .is_ok()
        });
        if !names.is_empty()
            && let Err(why) = self.load(config, &names)
        {
            reporter.warn(format!("the callbacks are skipped: {why}"));
        }
    }

    fn load(&self, config: &Config, names: &[String]) -> Result<()> {
        let stdout = config
            .stdout_callback
            .as_ref()
            .filter(|it| names.contains(it));
        let texts = |all: &[String]| all.iter().map(String::as_str).collect::<Value>();
        let stdout = stdout.map(|name| name.as_str().into()).unwrap_or_default();
        let arguments = [stdout, texts(&config.callbacks_enabled), texts(names)];
        let mut flags = self.helper.flags.clone();
        (flags.entry("extra_vars".into())).and_modify(|it| *it = self.masked(it));
        let mut worker = self.helper.new_worker(flags)?;
        let loaded = (self.helper).converse(&mut worker, &Request::new("callbacks", arguments))?;
        self.has_stdout_plugin.set(loaded == true.into());
        self.worker.replace(Some(worker));
        Ok(())
    }

    pub fn are_on(&self) -> bool {
        self.worker.borrow().is_some()
    }

    /// Calls the function `_on_NAME` of `callbacks.py`.
    fn send<const N: usize>(&self, name: &str, arguments: impl FnOnce() -> [Value; N]) {
        let Some(mut worker) = self.worker.take() else {
            return;
        };
        let request = Request::new("callback", [name.into()].into_iter().chain(arguments()));
        if let Err(why) = self.helper.converse(&mut worker, &request) {
            self.helper
                .reporter
                .warn(format!("a callback failed: {why}"));
        }
        if worker.is_busy {
            self.has_stdout_plugin.set(false);
        } else {
            self.worker.replace(Some(worker));
        }
    }

    pub fn playbook_started(&self, path: &Path) {
        self.send("playbook", || [Value::from_os(path)]);
    }

    pub fn play_started(&self, play: &Play, name: &str, has_hosts: bool, variables: Value) {
        self.send("play", || {
            let masked = |value: &Value| self.masked(value);
            let place = play.hosts.place.as_ref().map(place);
            let described = map_of([
                ("name", name.into()),
                ("hosts", masked(&play.hosts.value.each().to_vec().into())),
                ("vars", masked(&play.vars.clone().into())),
                ("tags", play.scope.tags.iter().cloned().collect()),
                ("place", place.unwrap_or_default()),
                ("variables", variables),
            ]);
            [described.into(), has_hosts.into()]
        });
    }

    /// Tells of a task. `keywords` are those that only its variables can tell.
    pub fn task_started(
        &self,
        task: &Task,
        info: &Arc<TaskInfo>,
        hosts: &[Arc<str>],
        mut keywords: Map,
    ) {
        self.send("task", || {
            let is_hidden = keywords.get("no_log") == Some(&true.into());
            let arguments = if is_hidden {
                Map::new()
            } else {
                task.arguments.unrendered()
            };
            let arguments = (self.helper.reporter.secrets_of(task))
                .mask_value(&Value::from(arguments).to_json());
            keywords.insert("args".into(), Value::from_json(&arguments, Origin::Data));
            let described = describe_task(task, info, keywords, Vec::new());
            [number(info), described, hosts.iter().cloned().collect()]
        });
    }

    /// Passes on the events that need nothing more.
    pub fn observe(&self, event: &Event) {
        let result = |method: &str, task, host: &Arc<str>, outcome: &MaskedResult, more: Map| {
            self.send("result", || {
                let result = Value::from_json(&outcome.result().into(), Origin::Data);
                let mut result = Arc::unwrap_or_clone(result.as_map().unwrap_or_default());
                result.extend(more);
                result.insert(
                    "_ansible_verbose_always".into(),
                    outcome.is_for_display.into(),
                );
                let delegate = outcome
                    .delegate
                    .clone()
                    .map(Value::from)
                    .unwrap_or_default();
                [
                    method.into(),
                    number(task),
                    host.clone().into(),
                    result.into(),
                    outcome.is_ignored.into(),
                    delegate,
                ]
            })
        };
        match event {
            _ if !self.are_on() => {}
            Event::HostFinished { outcome, .. } if outcome.has_included => {}
            Event::HostFinished {
                task,
                host,
                outcome,
            } => {
                let method = format!("v2_runner_on_{}", outcome_name(outcome.status));
                result(&method, task, host, outcome, Map::new());
            }
            Event::ItemFinished {
                task,
                host,
                label,
                outcome,
            } => {
                let name = outcome_name(outcome.status).replace("unreachable", "failed");
                let label = map_of([("_ansible_item_label", label.as_str().into())]);
                result(
                    &format!("v2_runner_item_on_{name}"),
                    task,
                    host,
                    outcome,
                    label,
                );
            }
            Event::Included { what, hosts, .. } => {
                self.send("include", || {
                    [what.as_str().into(), hosts.iter().cloned().collect()]
                });
            }
            Event::NoHostsLeft => self.send("no_hosts_left", || []),
            _ => {}
        }
    }

    /// Tells of the recap, and lets the plugins finish.
    pub fn finish(&self, summary: &Summary) {
        self.send("stats", || {
            let hosts = summary.hosts.iter().map(|(host, counts)| {
                let counts = map_of([
                    ("ok", counts.ok.into()),
                    ("changed", counts.changed.into()),
                    ("dark", counts.unreachable.into()),
                    ("failures", counts.failed.into()),
                    ("skipped", counts.skipped.into()),
                    ("rescued", counts.rescued.into()),
                    ("ignored", counts.ignored.into()),
                ]);
                ((**host).into(), counts.into())
            });
            [Map::from_iter(hosts).into()]
        });
        self.send("exit", || []);
        self.worker.take();
    }

    fn masked(&self, value: &Value) -> Value {
        let masked = self.helper.reporter.secrets().mask_value(&value.to_json());
        Value::from_json(&masked, Origin::Data)
    }
}

/// Returns a task as `playbook.py` takes it. `keywords` are those that need rendering.
pub fn describe_task(
    task: &Task,
    info: &TaskInfo,
    mut keywords: Map,
    search_path: Vec<Value>,
) -> Value {
    let prefix = task.title(Some(&"".into()));
    let name = info.name.strip_prefix(&prefix).unwrap_or(&info.name);
    keywords.extend(map_of([
        (
            "name",
            task.keywords.name.as_ref().map_or("", |_| name).into(),
        ),
        ("action", task.action_name.clone().into()),
        ("tags", task.scope.tags.iter().cloned().collect()),
        (
            "collections",
            task.scope.collections.iter().cloned().collect(),
        ),
        (
            "register",
            task.keywords
                .register
                .clone()
                .map(Value::from)
                .unwrap_or_default(),
        ),
        (
            "loop",
            task.keywords
                .loop_
                .as_ref()
                .map(|_| "items".into())
                .unwrap_or_default(),
        ),
    ]));
    let role = task.scope.role.as_ref().map(|role| {
        let collection = role.collection.clone().map(Value::from).unwrap_or_default();
        Value::from(vec![
            role.name.clone().into(),
            Value::from_os(&*role.path),
            collection,
        ])
    });
    let short = PluginName::new(&task.action_name).short();
    let resolved = if short.contains('.') {
        short.to_owned()
    } else {
        format!("{}.{short}", PluginName::BUILTIN)
    };
    Value::from(map_of([
        ("role", role.unwrap_or_default()),
        ("is_handler", info.is_handler.into()),
        ("place", task.place().map(place).unwrap_or_default()),
        ("resolved_action", resolved.into()),
        ("search_path", search_path.into()),
        ("keywords", keywords.into()),
    ]))
}

fn place(span: &wexec_vars::yaml::Span) -> Value {
    let path = std::path::absolute(span.path()).unwrap_or_default();
    vec![Value::from_os(path), span.line().into()].into()
}

/// Returns what tells a task from all others that are under way.
fn number(info: &Arc<TaskInfo>) -> Value {
    Arc::as_ptr(info).addr().into()
}

fn outcome_name(status: Status) -> &'static str {
    match status {
        Status::Changed => "ok",
        other => other.name(),
    }
}
