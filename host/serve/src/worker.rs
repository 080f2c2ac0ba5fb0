//! Carrying out operations with the client library.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};
use wexec_client::{Client, Host, Module, ModuleError, Route};

use crate::output::Output;
use crate::reply;
use crate::request::{CallRequest, Operation};

pub struct Worker {
    pub client: Client,
    output: Output,
    modules: Mutex<HashMap<String, Arc<OnceCell<Module>>>>,
    /// A channel for each login. Its calls hold a receiver, so that closing the login can wait for
    /// them.
    in_use: Mutex<HashMap<Route, watch::Sender<()>>>,
}

impl Worker {
    pub fn new(client: Client, output: Output) -> Worker {
        Worker {
            client,
            output,
            modules: Mutex::default(),
            in_use: Mutex::default(),
        }
    }

    /// Starts an operation, and returns the future of its answer. Call it in the order of the
    /// lines, so that a `close` waits for exactly the calls before it.
    pub fn begin(self: Arc<Self>, id: Value, operation: Operation) -> BoxFuture<'static, Value> {
        match operation {
            Operation::Call(target, call) => {
                let host = self.client.host(&target.name, target.route());
                let using = (self.in_use.lock().entry(target.start).or_default()).subscribe();
                async move {
                    let _using = using;
                    self.call(&id, &host, *call).await
                }
                .boxed()
            }
            Operation::Describe(name) => async move {
                match self.module(&name).await {
                    Ok(module) => reply::description(&id, &module),
                    Err(why) => reply::failure(&id, why),
                }
            }
            .boxed(),
            Operation::Close(target) => {
                let earlier_calls = self.in_use.lock().remove(&target.start);
                async move {
                    earlier_calls.unwrap_or_default().closed().await;
                    self.client.host(&target.name, target.start).disconnect();
                    json!({"type": "closed", "id": id})
                }
                .boxed()
            }
        }
    }

    async fn call(&self, id: &Value, host: &Host, request: CallRequest) -> Value {
        let call = match self.module(&request.module).await {
            Ok(module) => module.call(request.args),
            Err(why) => return reply::failure(id, why),
        };
        let mut call = match call {
            Ok(call) => (call.check(request.check).diff(request.diff)).limits(request.limits),
            Err(why) => return reply::failure(id, why),
        };
        for (name, value) in request.environment {
            call = call.env(name, value);
        }
        let mut skipped = 0_u64;
        let on_event = |event| {
            if request.events && !self.output.offer(reply::event(id, &event)) {
                skipped += 1;
            }
        };
        let mut answer = match host.call_with(&call, on_event).await {
            Ok(report) => reply::report(id, report, request.unmasked),
            Err(why) => reply::failure(id, why),
        };
        if skipped > 0 {
            answer["events_skipped"] = skipped.into();
        }
        answer
    }

    /// Finds a module. That may block, so it takes a thread, which all calls that wait for the
    /// module share.
    async fn module(&self, name: &str) -> Result<Module, ModuleError> {
        let cell = self.modules.lock().entry(name.into()).or_default().clone();
        let find = async || {
            let (client, name) = (self.client.clone(), name.to_owned());
            let found = tokio::task::spawn_blocking(move || client.module(&name)).await;
            found.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
        };
        let found = cell.get_or_try_init(find).await.cloned();
        found.inspect_err(|_| drop(self.modules.lock().remove(name)))
    }
}
