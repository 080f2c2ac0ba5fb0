//! The messages of both directions, and the data that they carry.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use wexec_manifest::{Digest, Secrets};

use crate::{HopEvent, Launch, Limits, Stale, Watch};

/// The number of a call, a hop or a stream. The controller picks even ones and the agent odd ones.
pub type Id = u64;

/// A message from the controller.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
// Most messages are calls, and none is kept.
#[allow(clippy::large_enum_variant)]
pub enum ToAgent {
    /// Introduces a module. It comes once, before the module's first call.
    Declare {
        /// The digest of the component.
        module: Digest,
        /// The module's manifest, as JSON.
        manifest: String,
    },
    /// Runs a module.
    Call {
        /// The id that the answers will carry.
        call: Id,
        /// The module and its arguments.
        request: Request,
        /// Whether a stale agent must answer with `NotRun`.
        if_fresh: bool,
    },
    /// Stops a call at its next host call.
    Cancel {
        /// The call to stop.
        call: Id,
        /// Whether a running program is ended, rather than left to finish.
        end_programs: bool,
    },
    /// Carries traffic on a stream, or credit for a call's events.
    Flow(Id, Flow),
    /// Asks for a sign of life.
    Ping,
    /// Starts the next hop of a route, such as sudo.
    Enter {
        /// The id that the hop's messages will carry.
        hop: Id,
        /// The program to start.
        launch: Launch,
        /// Whether a stale agent must answer with `Ending::Stale`.
        if_fresh: bool,
    },
    /// Carries a hop's stdin, and credit for its stdout.
    Hop(Id, Flow),
    /// Removes what wexec has left for this user. The result in its [`Done`] is three lists: the
    /// folders removed, those in use, and errors.
    Clean {
        /// The id that the answer will carry.
        call: Id,
    },
    /// Runs a module as a job, which outlives the agent. Its [`Done`] names the job.
    StartJob {
        /// The id that the answer will carry.
        call: Id,
        /// The module and its arguments.
        request: Request,
        /// Whether a stale agent must answer with `NotRun`.
        if_fresh: bool,
    },
    /// Looks at a job, waits for it or forgets it.
    QueryJob {
        /// The id that the answer will carry.
        call: Id,
        /// The job's `ansible_job_id`.
        job: String,
        /// The folder of its file, if that is not the private one.
        folder: Option<String>,
        /// What to do about the job.
        query: JobQuery,
    },
    /// Runs calls in turn. Each gets a `Done` or a `NotRun`. None starts after one that failed,
    /// returned facts or was cancelled, nor when the controller has been silent for some seconds,
    /// nor on a stale agent.
    Queue {
        /// The calls, in order. The first one's id names the queue.
        calls: Vec<Queued>,
        /// The controller's [`kernel_id`](crate::kernel_id), if a call has input files.
        kernel: Option<String>,
    },
    /// Starts no more calls of the queue that began with this one.
    Withdraw(Id),
    /// Makes the agent notice when it has become stale. It comes first of all.
    Watch(Watch),
}

/// A call that is sent ahead, in a queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    /// The id that the answers will carry.
    pub call: Id,
    /// The module and its arguments.
    pub request: Request,
    /// The controller's files that the request was made from. On the controller's own machine, the
    /// queue ends here if an earlier call has changed one.
    pub input_files: Vec<ByteBuf>,
}

/// What to do about a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobQuery {
    /// Reports its state.
    Look,
    /// Answers when it has ended.
    Wait,
    /// Forgets it. A running job goes on, and leaves no result.
    Remove,
}

/// A message from an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToController {
    /// Reports the progress of a running call.
    Event {
        /// The call that is running.
        call: Id,
        /// What happened.
        event: Event,
    },
    /// Ends a call and its streams.
    Done {
        /// The call that has ended.
        call: Id,
        /// Its outcome.
        done: Done,
    },
    /// Opens a stream from the controller.
    Want {
        /// The call that needs the bytes.
        call: Id,
        /// The new stream's id.
        stream: Id,
        /// The bytes that it needs.
        what: Wanted,
    },
    /// Opens a stream to one of the call's sinks, by index. The controller answers its end with
    /// an end of its own, which says whether the file was stored.
    Give {
        /// The call that sends the file.
        call: Id,
        /// The new stream's id.
        stream: Id,
        /// An index into [`Request::sinks`].
        sink: u32,
    },
    /// Carries traffic on a stream.
    Flow(Id, Flow),
    /// Answers a `Ping`.
    Pong,
    /// Carries a hop's output, or its end.
    Hop(Id, HopEvent),
    /// Ends a call that never started, because its queue was cut or the agent is stale.
    NotRun(Id),
    /// Says that the agent is stale. It precedes the end of the call or hop that found this out.
    Stale(Stale),
}

/// Traffic on a stream. Credit for a call's id refills its window for events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Flow {
    /// The next bytes, at most [`CHUNK`](crate::CHUNK) of them.
    Data(ByteBuf),
    /// Allows the sender this many more bytes.
    Credit(u32),
    /// The end of the stream, with the reason if it is incomplete.
    End(Option<String>),
}

/// The bytes that an agent asks the controller for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wanted {
    /// The call's module, compiled and gzipped.
    Component,
    /// An item of the call's sources, counted through all of them in order.
    Item(u32),
    /// Several items, one after another with nothing between.
    Items(Vec<u32>),
}

/// All that an agent needs in order to run one call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The digest of a module that has been declared.
    pub module: Digest,
    /// The arguments as a JSON object, as the operator gave them.
    pub args: String,
    /// Whether this is check mode.
    pub check: bool,
    /// Whether the result shows diffs.
    pub diff: bool,
    /// The task's `environment`.
    pub env: Vec<(String, String)>,
    /// The folder of a job's file, if that is not the private one.
    pub job_folder: Option<String>,
    /// The bounds on the call.
    pub limits: Limits,
    /// The controller's files that the call may read.
    pub sources: Vec<Source>,
    /// The controller's files that the call may write.
    pub sinks: Vec<Sink>,
    /// Whether the module is built in, and so follows links out of its grants. No manifest can
    /// claim that.
    pub is_built_in: bool,
}

/// The controller's file or folder that an argument names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The argument's name.
    pub argument: String,
    /// The file, or all that the folder holds.
    pub items: Vec<Item>,
}

/// One file, folder or link of a [`Source`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The path, relative to the source.
    pub name: ByteBuf,
    /// The kind of the item, or of what its link leads to.
    pub kind: ItemKind,
    /// The link's text, if the item is a link.
    pub link: Option<ByteBuf>,
    /// The permission bits.
    pub mode: u32,
    /// A file's length in bytes.
    pub size: u64,
    /// The digest of a file's content.
    pub sha1: [u8; 20],
    /// The content of a file that is small enough to travel with the call.
    pub bytes: Option<ByteBuf>,
}

/// The kind of an [`Item`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemKind {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A link that dangles or loops.
    BrokenLink,
}

/// The controller's file that an argument allows the call to send.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sink {
    /// The argument's name.
    pub argument: String,
    /// The digest of the file that is there now, if there is one.
    pub sha1: Option<[u8; 20]>,
}

/// The progress of a running call. Secrets are already masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// The module logged a message.
    Log {
        /// How important the message is.
        level: Level,
        /// The message, or a piece of a long one.
        message: String,
    },
    /// The module started a program.
    Started {
        /// The command line.
        program: String,
    },
    /// A program printed something.
    Output {
        /// Where it printed.
        stream: Stream,
        /// What it printed.
        text: String,
    },
}

impl Event {
    /// Returns what the event takes from [`EVENT_WINDOW`](crate::EVENT_WINDOW).
    pub fn cost(&self) -> usize {
        let (Event::Log { message: text, .. }
        | Event::Started { program: text }
        | Event::Output { text, .. }) = self;
        text.len() + 64
    }
}

/// The importance of a log message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// A detail for the module's author.
    Debug,
    /// A note of progress for the operator.
    Info,
    /// A warning, which also goes into the result.
    Warning,
}

/// An output stream of a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// It changed nothing.
    Ok,
    /// It changed something or, in check mode, would have.
    Changed,
    /// It failed, perhaps after a change.
    Failed,
    /// It was skipped, as one that runs a program is in check mode.
    Skipped,
}

/// The outcome of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Done {
    /// How the call ended.
    pub status: Status,
    /// The result, as a JSON object. It is not masked, since later tasks may need its values.
    pub result: String,
    /// The values to mask, including those that came from the target's environment.
    pub secrets: Secrets,
    /// Whether the call failed after asking for something that it was not granted.
    pub denied: bool,
    /// Whether the result has an `rc` other than 0 or null, which fails a task.
    pub has_nonzero_rc: bool,
    /// Whether the result has `ansible_facts`.
    pub has_facts: bool,
    /// The streams on which a program's output was cut at the limit `output`.
    pub cut_streams: Vec<Stream>,
}

impl Done {
    /// Returns an outcome that the agent made up itself, with no secrets, code, facts or output.
    pub fn new(status: Status, result: &serde_json::Value) -> Done {
        Done {
            status,
            result: result.to_string(),
            secrets: Secrets::default(),
            denied: false,
            has_nonzero_rc: false,
            has_facts: false,
            cut_streams: Vec::new(),
        }
    }

    /// Returns the outcome of a call that failed before its module ran.
    pub fn failed(message: &str) -> Done {
        let result =
            serde_json::json!({"changed": false, "failed": true, "msg": message, "effects": []});
        Done::new(Status::Failed, &result)
    }
}
