//! Running a task on many hosts at once.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use wexec_client::{Call, Client, Limits};
use wexec_inventory::{HostId, Inventory};

use crate::route::route;
use crate::slots::Slots;
use crate::{ConnectionDefaults, Event, Observer, Outcome, Status, Task, TaskError};

/// What holds for a whole run.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// The most logins, and the most calls, at one time.
    pub forks: Option<NonZeroUsize>,
    pub check: bool,
    pub diff: bool,
    pub limits: Limits,
    pub connection: ConnectionDefaults,
}

/// On how many hosts a task did not succeed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Summary {
    pub failed: usize,
    pub unreachable: usize,
    /// Hosts whose turn had not come when the engine was stopped.
    pub not_started: usize,
}

/// Runs tasks on the hosts of an inventory.
pub struct Engine {
    client: Client,
    inventory: Inventory,
    settings: Settings,
    observer: Arc<dyn Observer>,
    slots: Slots,
    stopped: watch::Sender<bool>,
}

impl Engine {
    pub fn new(
        client: Client,
        inventory: Inventory,
        settings: Settings,
        observer: Arc<dyn Observer>,
    ) -> Self {
        Self {
            slots: Slots::new(settings.forks),
            stopped: watch::Sender::new(false),
            client,
            inventory,
            settings,
            observer,
        }
    }

    /// Runs a task on each host. Wrong arguments and lack of approval are errors before any login.
    pub async fn run(&self, task: Task, hosts: &[HostId]) -> Result<Summary, TaskError> {
        let call = task.call()?;
        let call = call.check(self.settings.check).diff(self.settings.diff);
        let call = call.limits(self.settings.limits.clone());
        let mut summary = Summary::default();
        if hosts.is_empty() {
            return Ok(summary);
        }
        let Some(approved) = self.unless_stopped(self.client.approve(&call)).await else {
            summary.not_started = hosts.len();
            return Ok(summary);
        };
        approved?;
        self.client.warm_up(&task.module);
        let task = Arc::new(task);
        let name = |host: &HostId| self.inventory.name(*host).clone();
        self.observer.observe(Event::TaskStarted {
            task: task.clone(),
            hosts: hosts.iter().map(name).collect(),
        });
        let mut running: FuturesUnordered<_> = (hosts.iter())
            .map(async |host| (name(host), self.run_on(*host, &task, &call).await))
            .collect();
        while let Some((host, outcome)) = running.next().await {
            let Some(outcome) = outcome else {
                summary.not_started += 1;
                continue;
            };
            summary.failed += usize::from(outcome.status == Status::Failed);
            summary.unreachable += usize::from(outcome.status == Status::Unreachable);
            self.observer.observe(Event::HostFinished {
                task: task.clone(),
                host,
                outcome,
            });
        }
        Ok(summary)
    }

    /// Starts nothing new. Calls that are under way run to their end.
    pub fn stop(&self) {
        self.stopped.send_replace(true);
    }

    /// `None` if the engine was stopped before the call began.
    async fn run_on(&self, host: HostId, task: &Arc<Task>, call: &Call) -> Option<Outcome> {
        let name = self.inventory.name(host);
        let host = match route(&self.inventory, host, &self.settings.connection) {
            Ok(route) => self.client.host(name, route),
            Err(error) => return Some(Outcome::failed(error.to_string())),
        };
        let tell = |news| {
            self.observer.observe(Event::Progress {
                task: task.clone(),
                host: name.clone(),
                news,
            });
        };
        // Boxed, so that a host that waits for its turn takes little memory.
        let login = async {
            let _slot = self.slots.login().await;
            Box::pin(host.connect(tell)).await
        };
        if let Err(error) = self.unless_stopped(login).await? {
            return Some(error.into());
        }
        let _slot = self.unless_stopped(self.slots.call(call)).await?;
        let report = Box::pin(host.call_with(call, tell)).await;
        Some(report.map_or_else(Outcome::from, Outcome::from))
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stopped = self.stopped.subscribe();
        tokio::select! {
            biased;
            _ = stopped.wait_for(|stopped| *stopped) => None,
            done = work => Some(done),
        }
    }
}
