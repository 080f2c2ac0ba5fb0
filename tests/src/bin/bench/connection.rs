//! Calls on a connection that is already open.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, sleep_until};
use wexec_client::{Become, Call, Client, Host, Login, Options, Route, Status, Step};
use wexec_ssh::{Channel, Prompter, Ssh};
use wexec_tests::Lab;

use crate::measure::{Finding, block_on, race, status_kib};

pub const PROXY_PORT: u16 = 2200;
const PROXY_DELAY: Duration = Duration::from_millis(25);

pub struct Nobody;

impl Prompter for Nobody {}

pub fn call() -> Result<Finding> {
    block_on(stat_against_echo(22, None, 2001, 3.0))
}

pub fn round_trips() -> Result<Finding> {
    behind_delay(None)
}

pub fn round_trips_as_root() -> Result<Finding> {
    behind_delay(Some(Step::Become(Become::default())))
}

pub fn call_as_root() -> Result<Finding> {
    let sudo = Step::Become(Become::default());
    block_on(stat_against_echo(22, Some(sudo), 2001, 4.0))
}

/// Behind the delay an echo takes one round trip, and little else counts.
fn behind_delay(step: Option<Step>) -> Result<Finding> {
    block_on(async {
        tokio::spawn(delaying_proxy(
            TcpListener::bind(("web1", PROXY_PORT)).await?,
        ));
        stat_against_echo(PROXY_PORT, step, 21, 1.25).await
    })
}

pub fn memory() -> Result<Finding> {
    block_on(async {
        let client = Client::new(Options::default());
        let host = client.host("web1", Route::ssh(login("plain", 22)));
        for call in [prepare(&client, "ping", json!({}))?, stat(&client)?] {
            ensure!(
                host.call(&call).await?.status == Status::Ok,
                "a call failed"
            );
        }
        sleep(Duration::from_secs(1)).await;
        let figure = agents_kib("/home/plain/.wexec", "VmRSS")? as f64 / 1024.0;
        client.close().await;
        Ok(Finding {
            figure,
            goal: 15.0,
            detail: "MiB resident in an idle agent".to_owned(),
        })
    })
}

async fn stat_against_echo(
    port: u16,
    step: Option<Step>,
    turns: usize,
    goal: f64,
) -> Result<Finding> {
    let login = login("deploy", port);
    let session = Ssh::new(Arc::new(Nobody)).login(&login).await?;
    let mut cat = session.exec("cat").await?;
    let echo = async || echo(&mut cat).await;

    let client = Client::new(Options::default());
    let route = step.into_iter().fold(Route::ssh(login), Route::then);
    let host = client.host("web1", route);
    let call = stat(&client)?;
    let stat = async || stat_once(&host, &call).await;
    let (stat, echo) = race(turns, stat, echo).await?;
    client.close().await;
    Ok(Finding::ratio(("stat", stat), ("echo", echo), goal))
}

pub async fn echo(cat: &mut Channel) -> Result<()> {
    let mut answer = [0; 5];
    cat.stdin.write_all(b"echo\n").await?;
    cat.stdin.flush().await?;
    cat.stdout.read_exact(&mut answer).await?;
    ensure!(&answer == b"echo\n", "cat answered {answer:?}");
    Ok(())
}

pub fn login(user: &str, port: u16) -> Login {
    Login {
        user: Some(user.to_owned()),
        port: Some(port),
        ..Login::new("web1")
    }
}

pub async fn stat_once(host: &Host, call: &Call) -> Result<()> {
    let result = host.call(call).await?.result;
    ensure!(
        result.get("stat").is_some_and(|stat| stat["isreg"] == true),
        "stat gave {result:?}"
    );
    Ok(())
}

pub fn stat(client: &Client) -> Result<Call> {
    prepare(client, "stat", json!({"path": "/etc/passwd"}))
}

pub fn prepare(client: &Client, module: &str, arguments: Value) -> Result<Call> {
    Ok(client
        .module(module)?
        .call(serde_json::from_value(arguments)?)?)
}

/// Of all the processes whose program is in `folder`.
pub fn agents_kib(folder: &str, field: &str) -> Result<u64> {
    let mut total = 0;
    for process in fs::read_dir("/proc")? {
        let process = process?.path();
        if fs::read_link(process.join("exe")).is_ok_and(|program| program.starts_with(folder)) {
            total += status_kib(&process, field)?;
        }
    }
    ensure!(total > 0, "no agent runs from {folder}");
    Ok(total)
}

pub fn trust_proxy(lab: &Lab) {
    let line = format!("[web1]:{PROXY_PORT} {}", lab.host_key());
    lab.sh(&format!("echo '{line}' >> ~/.ssh/known_hosts"));
}

pub async fn delaying_proxy(listener: TcpListener) -> Result<()> {
    loop {
        let (near, _) = listener.accept().await?;
        let far = TcpStream::connect("web1:22").await?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        let ((near_in, near_out), (far_in, far_out)) = (near.into_split(), far.into_split());
        tokio::spawn(relay_late(near_in, far_out));
        tokio::spawn(relay_late(far_in, near_out));
    }
}

/// Delays bytes without slowing their flow, as distance does.
async fn relay_late(mut from: OwnedReadHalf, mut to: OwnedWriteHalf) -> Result<()> {
    let (sender, mut in_flight) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer).await
            && sender
                .send((Instant::now() + PROXY_DELAY, buffer[..count].to_vec()))
                .is_ok()
        {}
    });
    while let Some((due, bytes)) = in_flight.recv().await {
        sleep_until(due).await;
        to.write_all(&bytes).await?;
    }
    Ok(())
}
