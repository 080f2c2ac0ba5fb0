//! One client: its lines, and the requests that it has in flight.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{AbortHandle, abortable};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::AsyncRead;
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinSet};
use wexec_client::{Builder, Limits};

use crate::lines::{Line, Lines};
use crate::output::Output;
use crate::questions::Questions;
use crate::refusal::{Refusal, invalid};
use crate::reply::{self, Kind};
use crate::request::{self, Operation, Request};
use crate::worker::Worker;
use crate::{PROTOCOL, Settings};

const MAX_LINE_BYTES: usize = 64 << 20;
/// The bytes of a line that count as one call, so that the bound on calls is one on memory too.
const BYTES_PER_SLOT: usize = 1 << 20;
const END_PROGRAMS_INTERVAL: Duration = Duration::from_millis(50);

pub struct Session {
    output: Output,
    questions: Arc<Questions>,
    worker: Arc<Worker>,
    limits: Limits,
    max_calls: usize,
    /// The slots for requests in flight. A request keeps its slot until the output has room for its
    /// answer.
    slots: Arc<Semaphore>,
    /// The handles that cancel requests, by id. A request without an id is not here.
    in_flight: Arc<Mutex<HashMap<Value, AbortHandle>>>,
    tasks: JoinSet<()>,
}

impl Session {
    pub fn new(output: Output, settings: Settings) -> Session {
        let questions = Arc::new(Questions::new(output.clone(), settings.topics));
        let agents = settings.agents.into_iter();
        let client = agents.fold(questions.client(), Builder::agent).build();
        let max_calls = settings.max_calls.get().into();
        Session {
            worker: Arc::new(Worker::new(client, output.clone())),
            output,
            questions,
            limits: settings.limits,
            max_calls,
            slots: Arc::new(Semaphore::new(max_calls)),
            in_flight: Arc::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Handles each line, and returns when the input has ended and every answer is written.
    pub async fn follow(&mut self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let greeting = json!({
            "type": "hello",
            "protocol": PROTOCOL,
            "version": env!("CARGO_PKG_VERSION"),
            "max_calls": self.max_calls,
        });
        self.output.send(greeting).await;
        let mut lines = Lines::new(input, MAX_LINE_BYTES);
        let ended = loop {
            match lines.next().await {
                Ok(Some(line)) => self.handle(line, lines.number).await,
                ended => break ended.map(drop),
            }
            std::iter::from_fn(|| self.tasks.try_join_next()).for_each(pass_on_panic);
        };
        self.questions.stop();
        self.join_all().await;
        self.output.drained().await;
        ended
    }

    async fn join_all(&mut self) {
        while let Some(joined) = self.tasks.join_next().await {
            pass_on_panic(joined);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.slots.available_permits() == self.max_calls
    }

    pub async fn end_programs_and_wait(&mut self) {
        self.questions.stop();
        loop {
            // This is repeated, since a call may not have reached its target yet.
            self.worker.client.end_programs();
            let all = self.join_all();
            if tokio::time::timeout(END_PROGRAMS_INTERVAL, all)
                .await
                .is_ok()
            {
                return self.output.drained().await;
            }
        }
    }

    /// Cancels what is still in flight.
    pub async fn end(mut self) {
        self.questions.stop();
        self.tasks.shutdown().await;
        self.worker.client.close().await;
    }

    async fn handle(&mut self, line: Line, number: u64) {
        let (size, (mut id, request)) = match line {
            Line::Whole(line) => (line.len(), request::parse(&line, &self.limits)),
            Line::TooLong => {
                let max = Limits::show_size(MAX_LINE_BYTES as u64);
                let why = invalid!("it is longer than {max}; pass large content as a file");
                (0, (Value::Null, Err(why)))
            }
        };
        let same_id = self.in_flight.lock().get(&id).cloned();
        let handled = match (request, &same_id) {
            (Ok(Request::Operation(operation)), None) => self.start(&id, *operation, size).await,
            (Ok(Request::Operation(_)), Some(_)) => Err(invalid!(
                "the id {id} is in flight; use another, or wait for its answer"
            )),
            (Ok(Request::Cancel), _) => {
                // If no request has the id, its answer is already on the way.
                same_id.iter().for_each(AbortHandle::abort);
                Ok(())
            }
            (Ok(Request::EndPrograms), _) => {
                self.worker.client.end_programs();
                Ok(())
            }
            (Ok(Request::Answer { question, answer }), _) => {
                self.questions.answer(question, answer)
            }
            (Err(why), _) => Err(why),
        };
        if let Err(why) = handled {
            let kind = match why {
                Refusal::Busy => Kind::Busy,
                _ => Kind::Invalid,
            };
            if same_id.is_some() {
                // With that id, this would pass for the answer to the request in flight.
                id = Value::Null;
            }
            let mut refusal = reply::error(&id, kind, format!("line {number}: {why}"));
            refusal["line"] = number.into();
            self.output.send(refusal).await;
        }
    }

    async fn start(
        &mut self,
        id: &Value,
        operation: Operation,
        size: usize,
    ) -> Result<(), Refusal> {
        let count = size.div_ceil(BYTES_PER_SLOT).min(self.max_calls);
        let slot = tokio::select! {
            biased;
            slot = self.slots.clone().acquire_many_owned(count as u32) => slot,
            // The calls may all wait for an answer that comes after this line.
            () = self.questions.until_one_is_open() => return Err(Refusal::Busy),
        };
        let (work, cancel) = abortable(self.worker.clone().begin(id.clone(), operation));
        if !id.is_null() {
            self.in_flight.lock().insert(id.clone(), cancel);
        }
        let (id, in_flight, output) = (id.clone(), self.in_flight.clone(), self.output.clone());
        self.tasks.spawn(async move {
            let cancelled = |_| reply::error(&id, Kind::Cancelled, "it was cancelled");
            let answer = work.await.unwrap_or_else(cancelled);
            in_flight.lock().remove(&id);
            output.send(answer).await;
            drop(slot);
        });
        Ok(())
    }
}

/// Panics if a request's task did, which would otherwise leave the client waiting for ever.
fn pass_on_panic(joined: Result<(), JoinError>) {
    if let Err(error) = joined {
        std::panic::resume_unwind(error.into_panic());
    }
}
