//! What the two sides say.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use wexec_manifest::{Digest, Secrets};

use crate::{Launch, Limits, News, Stale, Watch};

/// Names a call, a step or a stream. The controller picks even numbers and the agent odd ones.
pub type Id = u64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
// Most messages are calls, and none is kept.
#[allow(clippy::large_enum_variant)]
pub enum ToAgent {
    /// Comes once, before the first call of a module.
    Declare {
        module: Digest,
        manifest: String,
    },
    Call {
        call: Id,
        request: Request,
        /// A stale agent is to answer with `NotRun`.
        if_fresh: bool,
    },
    /// Stops the call at its next step. A running program finishes unless `end_programs` is set.
    Cancel {
        call: Id,
        end_programs: bool,
    },
    Flow(Id, Flow),
    /// Asks for a sign of life.
    Ping,
    /// Starts a step inward.
    Enter {
        step: Id,
        launch: Launch,
        if_fresh: bool,
    },
    /// A step's stdin, and credit for its stdout.
    Step(Id, Flow),
    /// Remove what wexec has left for this user. The result in its [`Done`] is three lists: the
    /// folders removed, those in use, and errors.
    Clean {
        call: Id,
    },
    /// Like `Call`, but it runs as a job that outlives the agent. Its [`Done`] names the job.
    StartJob {
        call: Id,
        request: Request,
        if_fresh: bool,
    },
    QueryJob {
        call: Id,
        job: String,
        query: JobQuery,
    },
    /// Calls to run in turn. Each gets a `Done` or a `NotRun`. None starts after one that failed,
    /// returned facts or was cancelled, nor when the controller has been silent for some seconds,
    /// nor on a stale agent.
    Chain {
        calls: Vec<Queued>,
        /// The controller's [`kernel_id`](crate::kernel_id), if a call has premises.
        kernel: Option<String>,
    },
    /// Starts no more calls of the chain that began with this one.
    Withdraw(Id),
    /// Comes first of all. From then on the agent notices when it has become stale.
    Watch(Watch),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub call: Id,
    pub request: Request,
    /// Paths of the controller that the request was made from. On the controller's own machine, the
    /// chain ends here if a call before this one has changed what is there.
    pub premises: Vec<ByteBuf>,
}

/// What to do about a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobQuery {
    /// Say how it stands.
    Look,
    /// Answer when it has ended.
    Wait,
    /// Forget it. If it is running it goes on, and leaves no result.
    Remove,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToController {
    Event {
        call: Id,
        event: Event,
    },
    /// The last word on a call and its streams.
    Done {
        call: Id,
        done: Done,
    },
    /// Opens a stream from the controller.
    Want {
        call: Id,
        stream: Id,
        what: Wanted,
    },
    /// Opens a stream to one of the call's sinks, by index. The controller answers its end with
    /// an end of its own, which says whether the file was stored.
    Give {
        call: Id,
        stream: Id,
        sink: u32,
    },
    Flow(Id, Flow),
    Pong,
    Step(Id, News),
    /// The last word on a call of a chain that has been cut, or on one that a stale agent refuses.
    NotRun(Id),
    /// Comes before the last word on the call or step at which the agent found this out.
    Stale(Stale),
}

/// Traffic on a stream. Credit for a call's id refills its window for events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Flow {
    Data(ByteBuf),
    Credit(u32),
    /// With the reason, if the stream is incomplete.
    End(Option<String>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wanted {
    /// The call's module, compiled and gzipped.
    Component,
    /// An item of the call's sources, counted through all of them in order.
    Item(u32),
    /// Several items, one after another with nothing between.
    Items(Vec<u32>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub module: Digest,
    /// A JSON object, as the operator gave it.
    pub args: String,
    pub check: bool,
    pub diff: bool,
    pub env: Vec<(String, String)>,
    pub limits: Limits,
    pub sources: Vec<Source>,
    pub sinks: Vec<Sink>,
    /// A built-in module follows links out of its grants. No manifest can claim that.
    pub is_built_in: bool,
}

/// The controller's file or folder that an argument names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub argument: String,
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Relative to the source.
    pub name: ByteBuf,
    pub kind: ItemKind,
    pub link: Option<ByteBuf>,
    pub mode: u32,
    pub size: u64,
    pub sha1: [u8; 20],
    /// A small file travels with the call.
    pub bytes: Option<ByteBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemKind {
    File,
    Directory,
    /// A link that dangles or loops.
    BrokenLink,
}

/// The controller's file that an argument allows the call to send.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sink {
    pub argument: String,
    /// Of what is there now.
    pub sha1: Option<[u8; 20]>,
}

/// News of a running call. Secrets are already masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Log { level: Level, message: String },
    Started { program: String },
    Output { stream: Stream, text: String },
}

impl Event {
    /// What the event takes from [`EVENT_WINDOW`](crate::EVENT_WINDOW).
    pub fn cost(&self) -> usize {
        let (Event::Log { message: text, .. }
        | Event::Started { program: text }
        | Event::Output { text, .. }) = self;
        text.len() + 64
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Debug,
    Info,
    Warning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Ok,
    Changed,
    Failed,
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Done {
    pub status: Status,
    /// A JSON object. It is not masked, since later tasks may need its values.
    pub result: String,
    /// Includes those that came from the target's environment.
    pub secrets: Secrets,
    /// Whether the call failed after asking for something that it was not granted.
    pub denied: bool,
}

impl Done {
    /// A call that failed before its module ran.
    pub fn failed(message: &str) -> Done {
        let result =
            serde_json::json!({"changed": false, "failed": true, "msg": message, "effects": []});
        Done {
            status: Status::Failed,
            result: result.to_string(),
            secrets: Secrets::default(),
            denied: false,
        }
    }
}
