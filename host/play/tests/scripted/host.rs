//! An engine whose hosts answer from a script, so that a test needs no target.
//!
//! The script is the `cmd` of each call: `fail`, `fail-on HOST`, `lose HOST`, `slow HOST` and
//! `count` do what they say, and any other line succeeds with itself as its output.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use wexec_client::manifest::Grant;
use wexec_client::{
    Approver, Call, Client, ConnectError, Error, Host, LockError, Module, Options, Report, Status,
};
use wexec_inventory::Inventory;
use wexec_play::{
    CallQueue, Dispatcher, Engine, Event, Observer, OnEvent, Pending, Settings, Summary,
};
use wexec_vars::Loader;

#[derive(Clone, Default)]
struct Script {
    /// The calls that have ended, as `HOST: CMD`.
    calls: Rc<RefCell<Vec<String>>>,
    /// The arguments of those calls.
    arguments: Rc<RefCell<Vec<Value>>>,
    /// The number of calls in each round trip.
    trips: Rc<RefCell<Vec<usize>>>,
}

impl Script {
    async fn answer(&self, host: &str, call: &Call) -> Result<Report, Error> {
        let arguments: Value = serde_json::from_str(call.arguments_json()).unwrap();
        let line = arguments["cmd"].as_str().unwrap_or(call.module().name());
        let names_host = |verb| line.split_once(' ') == Some((verb, host));
        if names_host("lose") {
            return Err(Error::Unreachable(ConnectError::Lost("gone".into())));
        }
        for _ in 0..if names_host("slow") { 200 } else { 1 } {
            tokio::task::yield_now().await;
        }
        let mut calls = self.calls.borrow_mut();
        calls.push(format!("{host}: {line}"));
        self.arguments.borrow_mut().push(arguments.clone());
        let (status, result) = match line {
            _ if line == "fail" || names_host("fail-on") => {
                (Status::Failed, json!({"rc": 1, "msg": "as scripted"}))
            }
            "count" => (Status::Ok, json!({"stdout": calls.len().to_string()})),
            _ => (Status::Changed, json!({"changed": true, "stdout": line})),
        };
        Ok(Report::from_result(
            status,
            result.as_object().unwrap().clone(),
        ))
    }
}

impl Dispatcher for Script {
    fn connect<'a>(&'a self, _: &'a Host, _: OnEvent<'a>) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn call<'a>(&'a self, host: &'a Host, call: &'a Call, _: OnEvent<'a>) -> Pending<'a, Report> {
        self.trips.borrow_mut().push(1);
        Box::pin(self.answer(host.name(), call))
    }

    fn queue<'a>(
        &'a self,
        host: &'a Host,
        calls: Vec<Call>,
        _: OnEvent<'a>,
    ) -> Pending<'a, Box<dyn CallQueue>> {
        self.trips.borrow_mut().push(calls.len());
        let queue = ScriptedQueue {
            script: self.clone(),
            host: host.name().to_owned(),
            calls: calls.into(),
            has_stopped: Rc::default(),
        };
        Box::pin(async { Ok(Box::new(queue) as _) })
    }
}

/// Like an agent, it starts no call after one has failed.
struct ScriptedQueue {
    script: Script,
    host: String,
    calls: VecDeque<Call>,
    has_stopped: Rc<Cell<bool>>,
}

impl CallQueue for ScriptedQueue {
    fn next<'a>(&'a mut self, _: OnEvent<'a>) -> Pending<'a, Option<Report>> {
        Box::pin(async {
            match self.calls.pop_front() {
                Some(call) if !self.has_stopped.get() => {
                    let report = self.script.answer(&self.host, &call).await?;
                    self.has_stopped.set(report.status == Status::Failed);
                    Ok(Some(report))
                }
                _ => Ok(None),
            }
        })
    }

    fn withdrawal(&self) -> Box<dyn Fn()> {
        let has_stopped = self.has_stopped.clone();
        Box::new(move || has_stopped.set(true))
    }
}

#[derive(Default)]
struct Messages(Mutex<Vec<String>>);

impl Observer for Messages {
    fn observe(&self, event: Event) {
        if let Event::HostFinished { outcome, .. } = event
            && let Some(Value::String(message)) = outcome.get("msg")
        {
            self.0.lock().unwrap().push(message);
        }
    }
}

struct ApproveAll;

impl Approver for ApproveAll {
    fn approve(&self, _: &Module, _: &[Grant]) -> Result<bool, LockError> {
        Ok(true)
    }
}

/// What a run did.
pub struct Run {
    pub calls: Vec<String>,
    pub arguments: Vec<Value>,
    pub trips: Vec<usize>,
    /// The `msg` of each result that has one.
    pub messages: Vec<String>,
    pub summary: Summary,
}

pub fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

pub fn loader() -> Arc<Loader> {
    Arc::new(Loader::default())
}

/// Runs a play, given as its keywords, on those of the hosts `a` and `b` that `hosts` names.
pub fn run(hosts: &str, keywords: &str) -> Run {
    run_beside(hosts, keywords, &[])
}

pub fn run_beside(hosts: &str, keywords: &str, files: &[(&str, &[u8])]) -> Run {
    let (folder, loader) = (folder_with(files), loader());
    let path = folder.path().join("site.yml");
    // The connection is local so that no mistake in a test can lead to another machine.
    let play =
        format!("- {{hosts: '{hosts}', connection: local, gather_facts: false, {keywords}}}");
    std::fs::write(&path, play).unwrap();
    let inventory = Inventory::load(&["a,b".to_owned()], &loader).unwrap();
    let (script, messages) = (Script::default(), Arc::new(Messages::default()));
    let engine = Engine::new(
        Client::new(Options {
            approver: Some(Arc::new(ApproveAll)),
            ..Options::default()
        }),
        inventory,
        loader,
        Settings::default(),
        messages.clone(),
    )
    .with_dispatcher(script.clone());
    let playbook = engine.checker().load(&path).unwrap();
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().build().unwrap();
    runtime.block_on(engine.play(&playbook)).unwrap();
    Run {
        calls: script.calls.take(),
        arguments: script.arguments.take(),
        trips: script.trips.take(),
        messages: messages.0.lock().unwrap().clone(),
        summary: engine.summary(),
    }
}
