//! Which worker takes a request, and how the engine waits for it.
//!
//! A quick plugin answers while the engine's thread blocks, so one worker serves all hosts. When one
//! is slow its task is suspended, and the next host gets another worker.

use std::cell::{Cell, RefCell};
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wexec_vars::{Value, interrupt};

use super::process::{Server, Worker};
use crate::model::{Result, TaskError};
use crate::python::Installation;

/// How many tasks may be in a plugin at once, unless `forks` is set.
const MAX_TASKS: usize = 16;
/// How long a plugin may be silent, unless its task has a `timeout`.
const MAX_SILENCE: Duration = Duration::from_secs(600);

tokio::task_local! {
    static TASK: TaskState;
}

/// What one task on one host has of the pool.
#[derive(Default)]
struct TaskState {
    permit: RefCell<Option<OwnedSemaphorePermit>>,
    /// The requests under way. One begins within another when a variable needs a plugin too.
    requests: Cell<usize>,
    /// The workers in which a plugin has kept something. As in Ansible, they end with the task.
    own: RefCell<Vec<Worker>>,
    timeout: Cell<Option<Duration>>,
}

/// Does the work of one task on one host, which may be suspended while a plugin is slow.
pub async fn within_task<T>(work: Pin<&mut impl Future<Output = T>>) -> T {
    (TASK.scope(TaskState::default(), wexec_suspend::suspendable(work))).await
}

/// Sets how long each request of the running task may take.
pub fn set_task_timeout(timeout: Option<Duration>) {
    let _ = TASK.try_with(|task| task.timeout.set(timeout));
}

pub struct Pool {
    idle: Mutex<Vec<Worker>>,
    /// The workers in which a plugin has kept something outside any task.
    of_run: Mutex<Vec<Worker>>,
    server: Mutex<Option<Server>>,
    permits: Arc<Semaphore>,
}

impl Pool {
    pub fn new(forks: Option<NonZeroUsize>) -> Pool {
        let permits = forks.map_or(MAX_TASKS, |it| it.get().min(Semaphore::MAX_PERMITS));
        Pool {
            idle: Mutex::default(),
            of_run: Mutex::default(),
            server: Mutex::default(),
            permits: Semaphore::new(permits).into(),
        }
    }

    /// Waits until a request may be made.
    pub fn lease(&self, is_of_task: bool) -> Result<Lease<'_>> {
        let has_permit = TASK.try_with(|task| task.permit.borrow().is_some());
        let has_permit = has_permit.ok().filter(|_| is_of_task);
        if has_permit == Some(false) {
            let permit = suspended(self.permits.clone().acquire_owned());
            TASK.with(|task| task.permit.replace(permit.ok()));
        }
        interrupt::check().map_err(TaskError::caused_by)?;
        let is_in_task = has_permit.is_some();
        if is_in_task {
            TASK.with(|task| task.requests.update(|count| count + 1));
        }
        let pool = self;
        Ok(Lease { pool, is_in_task })
    }

    /// Returns a new worker. Python is started if it has not been, or if a plugin has killed it.
    pub fn fork(&self, installation: &Installation, config_file: Option<&Path>) -> Result<Worker> {
        let mut server = self.server.lock();
        let forked = server.as_ref().and_then(|server| server.fork().ok());
        let mut start = || {
            server
                .insert(Server::start(installation, config_file)?)
                .fork()
        };
        (forked.map_or_else(&mut start, Ok))
            .map_err(|why| TaskError::unsupported(format!("cannot start Ansible's Python: {why}")))
    }
}

/// The right to make one request.
pub struct Lease<'a> {
    pool: &'a Pool,
    is_in_task: bool,
}

impl Lease<'_> {
    /// Returns a worker that knows this version of the search path, if one is free.
    pub fn take(&mut self, generation: usize) -> Option<Worker> {
        let current = |workers: &mut Vec<Worker>| {
            workers.retain(|worker| worker.generation == generation);
            workers.pop()
        };
        (self.with_own(current)).or_else(|| current(&mut self.pool.idle.lock()))
    }

    pub fn give_back(self, mut worker: Worker) {
        if worker.is_busy {
            return;
        }
        if worker.has_state {
            return self.with_own(|own| own.push(worker));
        }
        worker.sent.clear();
        self.pool.idle.lock().push(worker);
    }

    fn with_own<T>(&self, work: impl FnOnce(&mut Vec<Worker>) -> T) -> T {
        if self.is_in_task {
            TASK.with(|task| work(&mut task.own.borrow_mut()))
        } else {
            work(&mut self.pool.of_run.lock())
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if !self.is_in_task {
            return;
        }
        // The state is gone already if the task is being dropped.
        let _ = TASK.try_with(|task| {
            task.requests.update(|count| count - 1);
            if task.requests.get() == 0 && task.own.borrow().is_empty() {
                task.permit.take();
            }
        });
    }
}

/// Returns a worker's next message about the request that was `asked` then. If the request is a
/// task's, other hosts go on meanwhile.
pub fn receive(worker: &mut Worker, is_of_task: bool, asked: Instant) -> io::Result<Vec<Value>> {
    let timeout = TASK.try_with(|task| task.timeout.get());
    let timeout = timeout.ok().filter(|_| is_of_task);
    // A task's `timeout` bounds the whole request, however much the plugin says meanwhile.
    let (limit, start) = match timeout.flatten() {
        Some(limit) => (limit, asked),
        None => (MAX_SILENCE, Instant::now()),
    };
    let check_time = || {
        if start.elapsed() <= limit {
            return Ok(());
        }
        let seconds = limit.as_secs();
        Err(io::Error::other(format!(
            "it has not answered within {seconds} s; a task's `timeout` sets that limit"
        )))
    };
    check_time()?;
    loop {
        if let Some(message) = worker.receive()? {
            return Ok(message);
        }
        loop {
            // Outside a task it may be a callback, which must still hear of the run's end.
            if is_of_task {
                interrupt::check()?;
            }
            check_time()?;
            if timeout.is_none() {
                break;
            }
            if suspended(worker.speaks_within(interrupt::INTERVAL))? {
                break;
            }
        }
    }
}

/// Waits within a task, from code that is not async.
pub fn suspended<F: Future>(future: F) -> F::Output {
    wexec_template::set_nesting_aside(|| wexec_suspend::wait(future))
}
