//! `caller local|USER@HOST`: the smallest engine on the client library, behind `Lab::connect`.
//!
//! Each line of stdin is a JSON list of calls, each a [`Request`], which are
//! made at once over the one login. A line for each, in order, follows on stdout as with `--json`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use wexec_client::{Become, Client, Limits, Login, Map, Options, Route, Runtime, Step};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    module: String,
    args: Map,
    #[serde(default)]
    check: bool,
    #[serde(default)]
    diff: bool,
    /// As `--limits` takes them.
    #[serde(default)]
    limits: BTreeMap<String, String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Adds the result as the module gave it, under `unmasked`.
    #[serde(default)]
    unmasked: bool,
    /// Where the call goes from the login.
    #[serde(default)]
    steps: Vec<StepRequest>,
    /// Disconnects first.
    #[serde(default)]
    disconnect: bool,
    /// Ends all programs, and closes at once, when this file exists.
    end_programs_at: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepRequest {
    /// A become method or a container runtime.
    by: String,
    #[serde(default)]
    container: String,
    user: Option<String>,
    password: Option<String>,
    program: Option<String>,
    flags: Option<Vec<String>>,
}

impl StepRequest {
    fn step(self) -> Result<Step> {
        let (container, user) = (self.container, self.user);
        let runtime = match &*self.by {
            "lxc" => return Ok(Step::Lxc { container, user }),
            "docker" => Runtime::Docker,
            "podman" => Runtime::Podman,
            method => {
                return Ok(Step::Become(Become {
                    method: method.parse()?,
                    user: user.unwrap_or_default(),
                    password: self.password.map(Into::into),
                    program: self.program,
                    flags: self.flags,
                }));
            }
        };
        Ok(Step::Container {
            runtime,
            name: container,
            user,
            extra_args: self.flags.unwrap_or_default(),
        })
    }
}

fn main() -> Result<()> {
    wexec_client::serve_if_agent();
    let destination = std::env::args()
        .nth(1)
        .context("usage: caller local|USER@HOST")?;
    tokio::runtime::Runtime::new()?.block_on(serve(&destination))
}

async fn serve(destination: &str) -> Result<()> {
    let route = match destination.split_once('@') {
        Some((user, host)) => Route::ssh(Login {
            user: Some(user.to_owned()),
            ..Login::new(host)
        }),
        None => Route::local(),
    };
    let client = Client::new(Options {
        approver: Some(std::sync::Arc::new(
            |_: &wexec_client::Module, _: &[wexec_manifest::Grant]| true,
        )),
        agents: wexec_client::Agent::from_environment()?,
        ..Options::default()
    });
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let requests: Vec<Request> = serde_json::from_str(&line)?;
        let calls = requests
            .into_iter()
            .map(|request| call(&client, route.clone(), request));
        for (status, result) in futures::future::try_join_all(calls).await? {
            println!(
                "{}",
                json!({"host": destination, "status": status, "result": result})
            );
        }
    }
    client.close().await;
    Ok(())
}

async fn call(client: &Client, mut route: Route, request: Request) -> Result<(String, Value)> {
    for step in request.steps {
        route = route.then(step.step()?);
    }
    let host = client.host("target", route);
    if request.disconnect {
        host.disconnect();
    }
    if let Some(path) = request.end_programs_at {
        let client = client.clone();
        tokio::spawn(async move {
            while !path.exists() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            client.end_programs();
            client.close().await;
        });
    }
    let call = client.module(&request.module)?.call(request.args)?;
    let mut limits = Limits::default();
    for (name, value) in &request.limits {
        limits.set(name, value)?;
    }
    let call = call.check(request.check).diff(request.diff).limits(limits);
    let call = (request.env.iter()).fold(call, |call, (name, value)| call.env(name, value));
    Ok(match host.call(&call).await {
        Ok(mut report) => {
            if request.unmasked {
                let unmasked = report.clone().into_unmasked();
                report.result.insert("unmasked".to_owned(), unmasked.into());
            }
            (
                format!("{:?}", report.status).to_lowercase(),
                report.result.into(),
            )
        }
        Err(error) => {
            let status = match error {
                wexec_client::Error::Unreachable(_) | wexec_client::Error::OutcomeUnknown(_) => {
                    "unreachable"
                }
                _ => "failed",
            };
            (
                status.to_owned(),
                json!({"changed": false, status: true, "msg": error.to_string()}),
            )
        }
    })
}
