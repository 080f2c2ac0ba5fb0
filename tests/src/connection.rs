//! Several calls on one agent, through the client library in the `caller` binary.

use serde_json::{Value, json};

use crate::{Lab, Outcome, Running, built};

/// One call of a built-in module or a [`built::guest`].
#[derive(Clone)]
pub struct Call(Value);

impl Call {
    pub fn new(module: &str, arguments: Value) -> Call {
        Call(json!({"module": module, "args": arguments}))
    }

    /// Sets one of the further keys that `caller` reads, such as `check`.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Call {
        self.0[key] = value.into();
        self
    }

    /// Sets a limit, as `--limits NAME=VALUE` does.
    pub fn limit(mut self, name: &str, value: &str) -> Call {
        self.0["limits"][name] = value.into();
        self
    }

    /// Sets a variable for the call and its programs.
    pub fn env(mut self, name: &str, value: &str) -> Call {
        self.0["env"][name] = value.into();
        self
    }
}

/// An open connection to one agent.
pub struct Connection {
    caller: Running,
    answered: usize,
}

impl Lab {
    /// `destination` is `USER@HOST`, or `local`.
    pub fn connect(&self, destination: &str) -> Connection {
        let caller = self
            .program(built::binaries().join("caller"))
            .arg(destination);
        Connection {
            caller: caller.env("WEXEC_BUILTINS", built::builtins()).spawn(),
            answered: 0,
        }
    }
}

impl Connection {
    #[track_caller]
    pub fn call(&mut self, call: Call) -> Outcome {
        self.call_at_once([call]).remove(0)
    }

    /// Has all the calls in flight together. Returns their outcomes in the order given.
    #[track_caller]
    pub fn call_at_once(&mut self, calls: impl IntoIterator<Item = Call>) -> Vec<Outcome> {
        let calls: Vec<_> = calls.into_iter().map(|call| call.0).collect();
        let earlier = self.answered;
        self.answered += calls.len();
        self.caller.send(format!("{}\n", Value::from(calls)));
        let done = self
            .caller
            .comes_to(|output| output.stdout.matches('\n').count() == self.answered);
        let output = self.caller.so_far();
        assert!(done, "a call got no answer: {output}");
        output.results().split_off(earlier)
    }
}
