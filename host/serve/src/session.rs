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
use crate::reply::{self, Kind};
use crate::request::{self, Order, Request};
use crate::work::Worker;
use crate::{PROTOCOL, Settings};

const MAX_LINE_BYTES: usize = 64 << 20;
/// A long line counts as several calls, so that the bound on calls is one on memory too.
const BYTES_PER_PLACE: usize = 1 << 20;
const BETWEEN_ENDINGS: Duration = Duration::from_millis(50);

pub struct Session {
    output: Output,
    questions: Arc<Questions>,
    worker: Arc<Worker>,
    limits: Limits,
    max_calls: usize,
    /// A request keeps its place until the output has room for its answer.
    places: Arc<Semaphore>,
    /// By id. A request without one is not here.
    in_flight: Arc<Mutex<HashMap<Value, AbortHandle>>>,
    tasks: JoinSet<()>,
}

/// Why a line was not obeyed.
type Refusal = (Kind, String);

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
            places: Arc::new(Semaphore::new(max_calls)),
            in_flight: Arc::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Returns when the input has ended and every answer is written.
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
                Ok(Some(line)) => self.take(line, lines.number).await,
                ended => break ended.map(drop),
            }
            std::iter::from_fn(|| self.tasks.try_join_next()).for_each(pass_on_panic);
        };
        self.questions.stop();
        while let Some(joined) = self.tasks.join_next().await {
            pass_on_panic(joined);
        }
        self.output.drained().await;
        ended
    }

    pub fn is_idle(&self) -> bool {
        self.places.available_permits() == self.max_calls
    }

    pub async fn end_programs_and_wait(&mut self) {
        self.questions.stop();
        loop {
            // Again and again, for a call that had not reached its target yet.
            self.worker.client.end_programs();
            let all = async {
                while let Some(joined) = self.tasks.join_next().await {
                    pass_on_panic(joined);
                }
            };
            if tokio::time::timeout(BETWEEN_ENDINGS, all).await.is_ok() {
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

    async fn take(&mut self, line: Line, number: u64) {
        let (size, (mut id, request)) = match line {
            Line::Whole(line) => (line.len(), request::parse(&line, &self.limits)),
            Line::TooLong => {
                let most = Limits::show_size(MAX_LINE_BYTES as u64);
                let why = format!("it is longer than {most}; pass large content as a file");
                (0, (Value::Null, Err(why)))
            }
        };
        let holder = self.in_flight.lock().get(&id).cloned();
        let invalid = |why| (Kind::Invalid, why);
        let obeyed = match (request, &holder) {
            (Ok(Request::Order(order)), None) => self.start(&id, *order, size).await,
            (Ok(Request::Order(_)), Some(_)) => Err(invalid(format!(
                "the id {id} is in flight; use another, or wait for its answer"
            ))),
            (Ok(Request::Cancel), _) => {
                // If there is none, its answer has crossed this line.
                holder.iter().for_each(AbortHandle::abort);
                Ok(())
            }
            (Ok(Request::EndPrograms), _) => {
                self.worker.client.end_programs();
                Ok(())
            }
            (Ok(Request::Answer { question, answer }), _) => {
                self.questions.answer(question, answer).map_err(invalid)
            }
            (Err(why), _) => Err(invalid(why)),
        };
        if let Err((kind, why)) = obeyed {
            if holder.is_some() {
                // With that id, this would pass for the answer to the request in flight.
                id = Value::Null;
            }
            let mut refusal = reply::error(&id, kind, format!("line {number}: {why}"));
            refusal["line"] = number.into();
            self.output.send(refusal).await;
        }
    }

    async fn start(&mut self, id: &Value, order: Order, size: usize) -> Result<(), Refusal> {
        let count = size.div_ceil(BYTES_PER_PLACE).min(self.max_calls);
        let place = tokio::select! {
            biased;
            place = self.places.clone().acquire_many_owned(count as u32) => place,
            // The calls may all wait for an answer that comes after this line.
            () = self.questions.until_one_is_open() => {
                let why = "too many calls are in flight while a question is open; answer it, and send this again";
                return Err((Kind::Busy, why.to_owned()));
            }
        };
        let (work, cancel) = abortable(self.worker.clone().begin(id.clone(), order));
        if !id.is_null() {
            self.in_flight.lock().insert(id.clone(), cancel);
        }
        let (id, in_flight, output) = (id.clone(), self.in_flight.clone(), self.output.clone());
        self.tasks.spawn(async move {
            let cancelled = |_| reply::error(&id, Kind::Cancelled, "it was cancelled");
            let answer = work.await.unwrap_or_else(cancelled);
            in_flight.lock().remove(&id);
            output.send(answer).await;
            drop(place);
        });
        Ok(())
    }
}

/// A request that died would leave its client waiting for ever.
fn pass_on_panic(joined: Result<(), JoinError>) {
    if let Err(error) = joined {
        std::panic::resume_unwind(error.into_panic());
    }
}
