//! `embedder SCENE`: uses the library in a lab as an engine would, and asserts what it sees.
//!
//! It prints nothing unless an assertion fails, and writes the file `finished` as its last act. So
//! the test that starts it can tell that the library neither printed nor exited.

mod calls;
mod questions;
mod transports;

use std::time::Duration;

use wexec_client::{
    Agent, Become, Builder, Call, Client, Error, ErrorKind, Host, Login, Report, Route, Step,
    Value, json,
};

#[tokio::main]
async fn main() {
    wexec_client::serve_if_agent();
    let scene = std::env::args().nth(1).expect("usage: embedder SCENE");
    // Spawning proves that every future which the scenes use is `Send`.
    let played = tokio::spawn(async move {
        match &*scene {
            "agent-file" => calls::agent_file().await,
            "bound" => calls::bound().await,
            "cancel" => calls::cancel().await,
            "errors" => calls::errors().await,
            "events" => calls::events().await,
            "approvals" => questions::approvals().await,
            "become-passwords" => questions::become_passwords().await,
            "logins" => questions::logins().await,
            "broken-transports" => transports::broken().await,
            "transport" => transports::working().await,
            _ => panic!("there is no scene {scene}"),
        }
    });
    played.await.unwrap();
    std::fs::write("finished", "").unwrap();
}

fn builder() -> Builder {
    let agents = Agent::from_environment().unwrap();
    agents.into_iter().fold(Client::builder(), Builder::agent)
}

fn login(user: &str, host: &str) -> Login {
    Login {
        user: Some(user.to_owned()),
        ..Login::new(host)
    }
}

fn ssh(user: &str) -> Route {
    Route::ssh(login(user, "web1"))
}

fn sudo(route: Route) -> Route {
    route.then(Step::Become(Become::default()))
}

fn call(client: &Client, module: &str, args: Value) -> Call {
    client.module(module).unwrap().call_json(args).unwrap()
}

async fn run(host: &Host, call: &Call) -> Result<Report, Error> {
    host.call(call).await?.into_result()
}

async fn shell(client: &Client, host: &Host, line: &str) -> Result<Value, Error> {
    let report = run(host, &call(client, "shell", json!({"cmd": line}))).await?;
    Ok(report.result["stdout"].clone())
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(outcome: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// The test's own time limit ends a wait in vain.
async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
