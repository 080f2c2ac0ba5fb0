//! One channel to one agent, shared by many calls. Nothing that the agent says is trusted: a breach
//! of the protocol ends this connection and harms no other.

mod error;
pub mod exchange;
mod open_call;
mod pipe;
mod sink;
mod table;
mod tunnel;

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use wexec_ssh::Channel;
use wexec_wire::{
    CHUNK, Done, Id, JobQuery, Launch, Limits, Queued, Request, Stale, ToAgent, ToController, Watch,
};

pub use self::error::{Breach, Disconnect, OUT_OF_TURN};
pub use self::open_call::OpenCall;
use self::pipe::Pipe;
use self::table::CallTable;
use self::tunnel::Tunnel;
use crate::agent::{Identity, Started};
use crate::module::{Call, Module};
use crate::support::Excerpt;

/// Room in a frame for all but the module's own result: effects, diffs and warnings.
const FRAME_ALLOWANCE: usize = 64 << 20;

/// A connection to a running agent. Dropping it ends the agent's input.
pub struct Connection {
    pub identity: Identity,
    /// A token that is cancelled once the agent has exited, or is no longer waited for.
    pub exit: CancellationToken,
    pipe: Arc<Pipe>,
    task: AbortHandle,
    /// The least that is replaced when the agent reports that it is stale: the agent itself.
    least_stale: Stale,
}

impl Connection {
    /// Starts serving a connection. `carrier` is whatever must live as long as the channel.
    pub fn new(agent: Started, watch: Watch, carrier: impl Send + 'static) -> Connection {
        let (pipe, frames) = Pipe::new();
        pipe.send(&ToAgent::Watch(watch));
        let (state, exit) = (pipe.clone(), CancellationToken::new());
        let running = exit.clone().drop_guard();
        let task = tokio::spawn(async move {
            // These drop in this order, so that whoever awaits the exit finds the carrier released.
            let _held = (carrier, running);
            let why = tokio::select! {
                why = state.read_frames(agent.input) => why,
                why = state.write_frames(agent.output, frames) => why,
                why = state.watch_for_silence() => why,
                why = state.give_time_to_exit() => why,
            };
            let said = Excerpt::of(&agent.stderr.text());
            state.end(Disconnect::WithStderr(why.into(), said));
        });
        Connection {
            identity: agent.identity,
            pipe,
            task: task.abort_handle(),
            exit,
            least_stale: if watch.is_hop {
                Stale::Hop
            } else {
                Stale::Shell
            },
        }
    }

    /// Returns whether the agent has answered every call, the cancelled ones too.
    pub fn is_idle(&self) -> bool {
        self.pipe.table.lock().calls.is_empty()
    }

    pub fn has_reported_stale(&self) -> bool {
        self.pipe.table.lock().stale.is_some()
    }

    /// Returns what the agent has reported as stale since this was last asked.
    pub fn take_stale(&self) -> Option<Stale> {
        let mut table = self.pipe.table.lock();
        let (stale, is_taken) = table.stale.as_mut()?;
        (!std::mem::replace(is_taken, true)).then_some(self.least_stale.max(*stale))
    }

    pub fn is_open(&self) -> bool {
        self.pipe.table.lock().ended.is_none()
    }

    /// Sends a call. After an error, the call has not been sent.
    pub fn open_call(
        &self,
        module: &Module,
        request: Request,
        is_job: bool,
        if_fresh: bool,
    ) -> Result<OpenCall, Disconnect> {
        self.allow_result(&request.limits);
        self.open(Some(module), |call| {
            if is_job {
                ToAgent::StartJob {
                    call,
                    request,
                    if_fresh,
                }
            } else {
                ToAgent::Call {
                    call,
                    request,
                    if_fresh,
                }
            }
        })
    }

    /// Sends calls that the agent is to run in turn. After an error, none has been sent.
    pub fn open_queue(&self, calls: Vec<(&Call, Request)>) -> Result<Vec<OpenCall>, Disconnect> {
        let mut table = self.pipe.table.lock();
        let (mut queue, mut opened) = (Vec::new(), Vec::new());
        for (call, request) in calls {
            let id = table.next_id()?;
            self.allow_result(&request.limits);
            self.declare(&mut table, call.module());
            opened.push(OpenCall::new(&self.pipe, &mut table, id));
            let bytes = |path: PathBuf| path.into_os_string().into_vec().into();
            queue.push(Queued {
                call: id,
                request,
                input_files: call.input_files().map(bytes).collect(),
            });
        }
        let has_input_files = (queue.iter().skip(1)).any(|call| !call.input_files.is_empty());
        self.pipe.send(&ToAgent::Queue {
            calls: queue,
            kernel: has_input_files.then(wexec_wire::kernel_id).flatten(),
        });
        Ok(opened)
    }

    pub fn withdraw(&self, first_of_queue: Id) {
        self.pipe.send(&ToAgent::Withdraw(first_of_queue));
    }

    fn declare(&self, table: &mut CallTable, module: &Module) {
        let (manifest, module) = (module.manifest(), module.digest());
        if table.declared.insert(module) {
            let manifest = serde_json::to_string(manifest).expect("a manifest can be written");
            self.pipe.send(&ToAgent::Declare { module, manifest });
        }
    }

    /// Asks about a job.
    pub async fn query_job(
        &self,
        job: String,
        folder: Option<String>,
        query: JobQuery,
        limits: &Limits,
    ) -> Result<Done, Disconnect> {
        self.allow_result(limits);
        (self.ask(|call| ToAgent::QueryJob {
            call,
            job,
            folder,
            query,
        }))
        .await
    }

    fn allow_result(&self, limits: &Limits) {
        let limit = FRAME_ALLOWANCE + limits.result as usize;
        self.pipe.frame_limit.fetch_max(limit, Ordering::Relaxed);
    }

    /// Sends a message that runs no module, and returns its one answer.
    pub async fn ask(&self, message: impl FnOnce(Id) -> ToAgent) -> Result<Done, Disconnect> {
        match self.open(None, message)?.next().await? {
            ToController::Done { done, .. } => Ok(done),
            _ => Err(self.breach(OUT_OF_TURN)),
        }
    }

    /// Sends the message that starts a call, after the manifest of its module if that is new.
    fn open(
        &self,
        module: Option<&Module>,
        message: impl FnOnce(Id) -> ToAgent,
    ) -> Result<OpenCall, Disconnect> {
        let mut table = self.pipe.table.lock();
        let id = table.next_id()?;
        if let Some(module) = module {
            self.declare(&mut table, module);
        }
        self.pipe.send(&message(id));
        Ok(OpenCall::new(&self.pipe, &mut table, id))
    }

    /// Has the agent start a hop's program, and returns the streams that lead to it.
    pub fn open_hop(
        &self,
        launch: Launch,
        if_fresh: bool,
    ) -> Result<(Arc<Tunnel>, Channel), Disconnect> {
        let limit = &self.pipe.frame_limit;
        limit.fetch_max(2 * CHUNK, Ordering::Relaxed);
        let mut table = self.pipe.table.lock();
        let (hop, tunnel) = (table.next_id()?, Arc::<Tunnel>::default());
        table.hops.insert(hop, tunnel.clone());
        self.pipe.send(&ToAgent::Enter {
            hop,
            launch,
            if_fresh,
        });
        let channel = tunnel.channel(self.pipe.clone(), hop);
        Ok((tunnel, channel))
    }

    /// Stops every open call and ends its program. Each still gets its answer.
    pub fn end_programs(&self) {
        let mut table = self.pipe.table.lock();
        table.last_ended = table.last_id;
        for &call in table.calls.keys() {
            self.pipe.cancel(call, true);
        }
    }

    /// Returns whether a call has yet to answer [`Connection::end_programs`].
    pub fn is_ending_programs(&self) -> bool {
        let table = self.pipe.table.lock();
        table.calls.keys().any(|call| *call <= table.last_ended)
    }

    /// Ends the connection because of a breach, and returns that as the reason.
    pub fn breach(&self, what: Breach) -> Disconnect {
        self.end(what.into());
        what.into()
    }

    pub fn end(&self, why: Disconnect) {
        self.pipe.end(why);
        self.task.abort();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.pipe.close();
    }
}
