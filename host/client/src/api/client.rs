//! What one run shares among its hosts: modules, compiled code, keys and connections.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wexec_common::Platform;
use wexec_ssh::{Prompter, Ssh};

use super::{Builder, Host};
use crate::agent::{Agent, Agents};
use crate::connection::Disconnect;
use crate::link::{Callbacks, Pool};
use crate::module::{Call, CompileError, Compiler, Digests, Module, ModuleOrigin};
use crate::outcome::{ApprovalError, CallError, Error, Event};
use crate::route::Route;
use crate::support::Phase;
use crate::trust::{Approvals, Approver};

/// The settings for [`Client::new`]. [`Client::builder`] takes closures instead.
#[derive(Default)]
pub struct Options {
    /// The prompter, which is asked about unknown host keys and for passphrases. Without one, those
    /// logins are refused.
    pub prompter: Option<Arc<dyn Prompter>>,
    /// The approver, which is asked when a module that is not built in wants more than its
    /// arguments give it. Without one, such calls are refused. A [`Lock`](crate::Lock) is one, and
    /// so is a closure.
    pub approver: Option<Arc<dyn Approver>>,
    /// The agents to ship. A target gets the first that is for its architecture. If there is none,
    /// this program ships itself: see [`serve_if_agent`](crate::serve_if_agent).
    pub agents: Vec<Agent>,
}

/// What a run shares among its hosts. It is cheap to clone. The default one ships this program as
/// the agent, and answers every question with no.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

/// What the clones of a client share.
pub(crate) struct Shared {
    pub pool: Pool,
    pub approvals: Approvals,
    pub compiler: Arc<Compiler>,
    pub digests: Digests,
    /// The modules that have been resolved, by the names that they were asked for under.
    pub modules: Mutex<HashMap<String, Module>>,
}

impl Default for Client {
    fn default() -> Client {
        Client::new(Options::default())
    }
}

impl Client {
    /// Makes a client. No host is touched.
    pub fn new(options: Options) -> Client {
        Client::with_callbacks(options, Arc::default())
    }

    /// Starts building a client that has callbacks or agent files.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn with_callbacks(options: Options, callbacks: Arc<Callbacks>) -> Client {
        let bundles = options.agents.iter().filter_map(|agent| agent.bundle);
        let compiler = Compiler::new(bundles.collect());
        let pool = Pool {
            ssh: Ssh::new(options.prompter.unwrap_or_else(|| callbacks.clone())),
            agents: Agents::new(options.agents, compiler.stopwatch.clone()),
            callbacks,
            idle_agents: Default::default(),
            links: Mutex::default(),
            changes: Mutex::default(),
        };
        Client(Arc::new(Shared {
            pool,
            approvals: Approvals::new(options.approver),
            compiler: Arc::new(compiler),
            digests: Digests::default(),
            modules: Mutex::default(),
        }))
    }

    /// Calls `listener` as each phase ends, well or not, with the time at which it began. Phases
    /// overlap, and end on any thread, so it must not block. Only the first listener counts.
    pub fn on_phase(&self, listener: impl Fn(Phase, Instant) + Send + Sync + 'static) {
        self.0.compiler.stopwatch.listen(Box::new(listener));
    }

    /// Asks for a call's approval ahead of any login. [`Host::call`] insists on it in any case.
    pub async fn approve(&self, call: &Call) -> Result<(), ApprovalError> {
        self.0.approvals.require(call).await
    }

    /// Starts compiling in the background, on the guess that targets are like this machine.
    pub fn warm_up(&self, modules: impl IntoIterator<Item = Module>) {
        let mut seen = std::collections::HashSet::new();
        let mut modules = Vec::from_iter(modules);
        // A component that may yet be refused is not compiled.
        modules.retain(|module| {
            let is_built_in = module.origin() == ModuleOrigin::BuiltIn;
            seen.insert(module.digest()) && (is_built_in || !module.manifest().may_need_approval())
        });
        let compiler = self.0.compiler.clone();
        let compile = move || {
            for module in &modules {
                compiler.warm_up(module, Platform::here());
            }
        };
        // A task of the runtime would be waited for when the program ends.
        let thread = std::thread::Builder::new().name("compile".into());
        drop(thread.spawn(compile));
    }

    /// Compiles modules for targets of an architecture, into a bundle for [`Agent::with_bundle`].
    /// It blocks, for about a second for each.
    pub fn bundle(&self, modules: &[Module], architecture: &'static str) -> Result<Vec<u8>, Error> {
        let bundle = self.0.compiler.bundle(modules, architecture);
        bundle.map_err(|error| CallError::Compile(CompileError(error.into()).into()).into())
    }

    /// Returns an [`Event::Compiling`] if the module's first call on a machine like this one would
    /// wait for that.
    pub fn compiling(&self, module: &Module) -> Option<Event> {
        self.0.compiler.compiling_event(module, Platform::here())
    }

    /// Returns a host, without connecting yet. Hosts with equal routes share a connection.
    pub fn host(&self, name: &str, route: Route) -> Host {
        Host {
            name: name.into(),
            client: self.0.clone(),
            link: self.0.pool.link(route),
        }
    }

    /// Stops every running call and ends its program. Each still gets its answer.
    pub fn end_programs(&self) {
        let links = self.0.pool.links.lock();
        links.values().for_each(|link| link.end_programs());
    }

    /// Waits for no more answers. Each open call ends at once with [`Error::OutcomeUnknown`].
    pub fn give_up(&self) {
        let links = self.0.pool.links.lock();
        for connection in links.values().flat_map(|link| link.connections()) {
            connection.end(Disconnect::Abandoned);
        }
    }

    /// Closes every connection. Agents wait for their programs, and then exit.
    ///
    /// After [`Client::end_programs`], this first gives those calls ten seconds to answer.
    pub async fn close(&self) {
        let links: Vec<_> = self.0.pool.links.lock().values().cloned().collect();
        // A connection that closes may drop what it has not sent.
        let deadline = Instant::now() + Duration::from_secs(10);
        for connection in links.iter().flat_map(|link| link.connections()) {
            while connection.is_ending_programs() && Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        futures::future::join_all(links.iter().map(|link| link.close())).await;
        self.0.pool.ssh.end_proxies();
    }
}
