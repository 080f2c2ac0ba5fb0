//! What one run shares among its hosts: modules, compiled code, keys and connections.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wexec_common::Platform;
use wexec_ssh::{Prompter, Ssh};

use crate::agent::image::{Agent, Agents};
use crate::api::builder::Callbacks;
use crate::link::Link;
use crate::link::idle_agents::IdleAgents;
use crate::module::compiler::Compiler;
use crate::module::source::Digests;
use crate::support::timing::Stopwatch;
use crate::trust::approval::Approvals;
use crate::{ApprovalError, Approver, Call, Host, Module, Route};

/// For [`Client::new`]. [`Client::builder`] takes closures instead.
#[derive(Default)]
pub struct Options {
    /// Asked about unknown host keys and for passphrases. Without one, those logins are refused.
    pub prompter: Option<Arc<dyn Prompter>>,
    /// Asked when a module that is not built in wants more than its arguments give it. Without
    /// one, such calls are refused. A [`Lock`](crate::Lock) is one, and so is a closure.
    pub approver: Option<Arc<dyn Approver>>,
    /// A target gets the first that is for its architecture. If there is none, this program ships
    /// itself: see [`serve_if_agent`](crate::serve_if_agent).
    pub agents: Vec<Agent>,
}

/// What a run shares among its hosts. Cheap to clone. The default one ships this program as the
/// agent, and answers every question with no.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub ssh: Ssh,
    pub agents: Agents,
    pub approvals: Approvals,
    pub callbacks: Arc<Callbacks>,
    pub compiler: Compiler,
    pub digests: Digests,
    pub stopwatch: Stopwatch,
    pub modules: Mutex<HashMap<String, Module>>,
    pub idle_agents: IdleAgents,
    links: Mutex<HashMap<Route, Arc<Link>>>,
    /// How many calls have reported a change, by the name of the machine.
    pub changes: Mutex<HashMap<String, u64>>,
}

pub(crate) struct Unattended;

impl Prompter for Unattended {}

impl Default for Client {
    fn default() -> Client {
        Client::new(Options::default())
    }
}

impl Client {
    /// Touches no host.
    pub fn new(options: Options) -> Client {
        Client::with_callbacks(options, Arc::default())
    }

    pub(crate) fn with_callbacks(options: Options, callbacks: Arc<Callbacks>) -> Client {
        let bundles = options.agents.iter().filter_map(|agent| agent.bundle);
        let compiler = Compiler::new(bundles.collect());
        Client(Arc::new(Shared {
            ssh: Ssh::new(options.prompter.unwrap_or_else(|| Arc::new(Unattended))),
            agents: Agents::new(options.agents),
            approvals: Approvals::new(options.approver),
            callbacks,
            stopwatch: compiler.stopwatch.clone(),
            compiler,
            digests: Digests::default(),
            modules: Mutex::default(),
            idle_agents: IdleAgents::default(),
            links: Mutex::default(),
            changes: Mutex::default(),
        }))
    }

    /// Settles a call's approval ahead of any login. [`Host::call`] insists on it in any case.
    pub async fn approve(&self, call: &Call) -> Result<(), ApprovalError> {
        self.0.approvals.require(call).await
    }

    /// Starts compiling in the background, on the guess that targets are like this machine.
    pub fn warm_up(&self, modules: impl IntoIterator<Item = Module>) {
        let mut seen = std::collections::HashSet::new();
        let modules: Vec<_> = modules
            .into_iter()
            .filter(|module| seen.insert(module.digest()))
            .collect();
        let shared = self.0.clone();
        // A component that may yet be refused is not compiled.
        let is_trusted =
            |module: &&Module| module.path().is_none() || !module.manifest().may_need_approval();
        let compile = move || {
            for module in modules.iter().filter(is_trusted) {
                shared.compiler.warm_up(module, Platform::here());
            }
        };
        // Not a task of the runtime, which would wait for it when the program ends.
        drop(
            std::thread::Builder::new()
                .name("compile".into())
                .spawn(compile),
        );
    }

    /// [`Event::Compiling`](crate::Event::Compiling), if the module's first call on a machine like
    /// this one would wait for that.
    pub fn compiling(&self, module: &Module) -> Option<crate::Event> {
        self.0.compiler.notice(module, Platform::here())
    }

    /// Does not connect yet. Hosts with equal routes share a connection.
    pub fn host(&self, name: &str, route: Route) -> Host {
        Host {
            name: name.into(),
            client: self.0.clone(),
            link: link_for(&mut self.0.links.lock(), route),
        }
    }

    /// Stops every running call and ends its program. Each still gets its answer.
    pub fn end_programs(&self) {
        let links = self.0.links.lock();
        links.values().for_each(|link| link.end_programs());
    }

    /// Waits for no more answers. Each open call ends at once with [`Error::OutcomeUnknown`](crate::Error::OutcomeUnknown).
    pub fn give_up(&self) {
        let links = self.0.links.lock();
        for connection in links.values().flat_map(|link| link.connections()) {
            connection.end("its answer was no longer awaited".to_owned());
        }
    }

    /// Says goodbye on every connection. Agents wait for their programs, and then exit.
    ///
    /// After [`Client::end_programs`], this first gives those calls ten seconds to answer.
    pub async fn close(&self) {
        let links: Vec<_> = self.0.links.lock().values().cloned().collect();
        // A connection that closes may drop what it has not sent.
        let deadline = Instant::now() + Duration::from_secs(10);
        for connection in links.iter().flat_map(|link| link.connections()) {
            while connection.is_ending_programs() && Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        futures::future::join_all(links.iter().map(|link| link.close())).await;
        self.0.ssh.end_proxies();
    }
}

fn link_for(links: &mut HashMap<Route, Arc<Link>>, route: Route) -> Arc<Link> {
    if let Some(link) = links.get(&route) {
        return link.clone();
    }
    let mut prefix = route.clone();
    let outer = prefix.steps.pop().map(|_| link_for(links, prefix));
    let link = Link::new(route.clone(), outer);
    links.insert(route, link.clone());
    link
}

/// Starts `work` at once, on a thread where it may block.
pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let task = tokio::task::spawn_blocking(work);
    async {
        task.await
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}
