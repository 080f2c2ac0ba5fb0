//! Uses of the client library that depend on when a future is polled or dropped.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use wexec_client::{Call, Client, Login, Options, Route, Status};

fn call(client: &Client, module: &str, arguments: Value) -> Result<Call> {
    Ok(client
        .module(module)?
        .call(serde_json::from_value(arguments)?)?)
}

async fn appears(path: &str) {
    while !Path::new(path).exists() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Drops a copy while its `./check` runs, and prints the agent's process id before and after.
pub async fn drop_a_call() -> Result<()> {
    let client = Client::new(Options::default());
    let host = client.host("local", Route::local());
    let agent = call(&client, "shell", json!({"cmd": "echo $PPID"}))?;
    let copy = json!({"content": "new", "dest": "dest/file", "validate": "./check %s"});
    let copy = call(&client, "copy", copy)?;
    println!("{}", host.call(&agent).await?.result["stdout"]);
    tokio::select! {
        report = host.call(&copy) => bail!("the call ended by itself: {report:?}"),
        () = appears("started") => {}
    }
    // The cancellation is ahead of this call on the wire.
    println!("{}", host.call(&agent).await?.result["stdout"]);
    std::fs::write("go", "")?;
    appears("finished").await;
    host.call(&agent).await?;
    Ok(())
}

/// Copies `big` to web1 and prints how many other calls were answered meanwhile.
pub async fn call_beside_a_copy() -> Result<()> {
    let client = Client::new(Options::default());
    let host = client.host("web1", Route::ssh(Login::new("web1")));
    let ping = call(&client, "ping", json!({}))?;
    let copy = call(
        &client,
        "copy",
        json!({"src": "big", "dest": "/srv/work/copy"}),
    )?;
    // After these, nothing is left to compile, ship or hash.
    host.call(&ping).await?;
    host.call(&copy.clone().check(true)).await?;
    let mut answered = 0;
    let pings = async {
        while host.call(&ping).await.is_ok() {
            answered += 1;
        }
    };
    tokio::select! {
        biased;
        report = host.call(&copy) => ensure!(report?.status == Status::Changed, "the copy failed"),
        () = pings => bail!("a ping failed"),
    }
    println!("{answered}");
    Ok(())
}
