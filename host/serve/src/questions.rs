//! Questions for a client that has said that it will answer them.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use wexec_client::manifest::Grant;
use wexec_client::{Approver, Builder, Client, Lock, LockError, Module};

use crate::output::Output;
use crate::refusal::{Parsed, invalid};
use crate::reply;

/// A kind of question.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Whether to trust a host's unknown key.
    HostKey,
    /// A password, a key's passphrase, or whatever else a login or a become step asks for.
    Password,
    /// Whether a module may have its grants.
    Approval,
}

/// A name that is not one of a [`Topic`].
#[derive(Debug, thiserror::Error)]
#[error("use host_key, password or approval")]
pub struct UnknownTopic;

impl Topic {
    fn name(self) -> &'static str {
        match self {
            Topic::HostKey => "host_key",
            Topic::Password => "password",
            Topic::Approval => "approval",
        }
    }
}

impl FromStr for Topic {
    type Err = UnknownTopic;

    fn from_str(name: &str) -> Result<Topic, UnknownTopic> {
        let mut all = [Topic::HostKey, Topic::Password, Topic::Approval].into_iter();
        all.find(|topic| topic.name() == name).ok_or(UnknownTopic)
    }
}

pub struct Questions {
    output: Output,
    state: Mutex<State>,
    asked: Notify,
}

struct State {
    /// The kinds that the client answers. It is emptied once no answer can come.
    topics: Vec<Topic>,
    last: u64,
    open: HashMap<u64, (Topic, Sender<Value>)>,
}

impl Questions {
    pub fn new(output: Output, topics: Vec<Topic>) -> Questions {
        Questions {
            output,
            state: Mutex::new(State {
                topics,
                last: 0,
                open: HashMap::new(),
            }),
            asked: Notify::new(),
        }
    }

    /// Passes an answer to the call that waits for it. One of the wrong type leaves the question
    /// open.
    pub fn answer(&self, question: u64, answer: Value) -> Parsed<()> {
        let open = &mut self.state.lock().open;
        let unknown = || invalid!("question {question} is not open");
        let (topic, asker) = open.get(&question).ok_or_else(unknown)?;
        let (is_fit, form) = match topic {
            Topic::Password => (answer.is_string() || answer.is_null(), "a string or null"),
            Topic::HostKey | Topic::Approval => (answer.is_boolean(), "true or false"),
        };
        if !is_fit {
            return Err(invalid!(
                "the `answer` to question {question} must be {form}"
            ));
        }
        let _ = asker.send(answer);
        open.remove(&question);
        Ok(())
    }

    /// Refuses the open questions, and all later ones.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.topics.clear();
        state.open.clear();
    }

    pub async fn until_one_is_open(&self) {
        while self.state.lock().open.is_empty() {
            self.asked.notified().await;
        }
    }

    /// Returns the builder of a client that puts its questions here.
    pub fn client(self: &Arc<Self>) -> Builder {
        let [keys, logins, steps] = [(); 3].map(|()| self.clone());
        Client::builder()
            .on_host_key(move |key| {
                let details = json!({
                    "host": key.host, "algorithm": key.algorithm, "fingerprint": key.fingerprint,
                });
                keys.ask(Topic::HostKey, details) == true
            })
            .on_password(move |prompt| logins.password(json!({"prompt": prompt})))
            .on_become_password(move |step| {
                let (host, user, method) = (&step.host, &step.user, step.method.to_string());
                let prompt = format!("{method} password to become {user} on {host}: ");
                steps.password(json!({
                    "prompt": prompt, "host": host, "become": user, "method": method,
                }))
            })
            .approver(LockThenAsk(self.clone()))
    }

    fn password(&self, details: Value) -> Option<String> {
        let answer = self.ask(Topic::Password, details);
        answer.as_str().map(str::to_owned)
    }

    /// Asks, and blocks until the answer comes. Null means that it was refused.
    fn ask(&self, topic: Topic, details: Value) -> Value {
        let (asker, answer) = channel();
        let mut state = self.state.lock();
        if !state.topics.contains(&topic) {
            return Value::Null;
        }
        state.last += 1;
        let number = state.last;
        state.open.insert(number, (topic, asker));
        drop(state);
        self.asked.notify_one();
        let head = json!({"type": "question", "question": number, "kind": topic.name()});
        futures::executor::block_on(self.output.send(reply::joined(head, details)));
        answer.recv().unwrap_or_default()
    }
}

struct LockThenAsk(Arc<Questions>);

impl Approver for LockThenAsk {
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        Ok(self.0.ask(Topic::Approval, reply::module(module, grants)) == true)
    }

    fn has_approved(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        Ok(Lock::find(".")?.approves(module, grants))
    }

    fn lock(&self) -> Result<Option<Lock>, LockError> {
        Lock::find(".").map(Some)
    }
}
