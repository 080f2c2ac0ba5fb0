//! `graph HOST...`: a small engine. On each host a task starts as soon as those that it needs have
//! succeeded, so tasks that do not need each other run at once. It works in `~/graph-example`.

use std::process::ExitCode;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use wexec_client::{Call, Client, Error, Host, Login, Report, Route, fan_out, json};

const HOSTS_AT_ONCE: usize = 10;

struct Task {
    name: &'static str,
    needs: &'static [&'static str],
    call: Call,
}

/// A mistake in any task's arguments shows here, before a host is touched.
fn tasks(client: &Client) -> Result<Vec<Task>, Error> {
    let task = |name, needs, module, args| {
        let call = client.module(module)?.call_json(args)?;
        Ok(Task { name, needs, call })
    };
    let folder = json!({"path": "~/graph-example", "state": "directory"});
    let page = json!({"dest": "~/graph-example/page", "content": "hello\n"});
    let config = json!({"dest": "~/graph-example/config", "content": "port=80\n"});
    let bundle = json!({
        "cmd": "cat page config >bundle", "chdir": "~/graph-example", "creates": "bundle",
    });
    let graph = [
        task("bundle", &["page", "config"], "shell", bundle),
        task("page", &["folder"], "copy", page),
        task("config", &["folder"], "copy", config),
        task("folder", &[], "file", folder),
    ];
    graph.into_iter().collect()
}

/// Returns whether every task succeeded. A failure holds back only the tasks that depend on it.
async fn converge(host: Host, tasks: Arc<[Task]>) -> Result<bool, Error> {
    host.connect(drop).await?;
    let host = &host;
    let mut waiting = Vec::from_iter(tasks.iter());
    let (mut running, mut succeeded) = (FuturesUnordered::new(), Vec::new());
    loop {
        for task in std::mem::take(&mut waiting) {
            if task.needs.iter().all(|need| succeeded.contains(need)) {
                running.push(async move { (task.name, host.call(&task.call).await) });
            } else {
                waiting.push(task);
            }
        }
        let Some((name, outcome)) = running.next().await else {
            break;
        };
        match outcome.and_then(Report::into_result) {
            Ok(report) => {
                println!("{} {name}: {:?}", host.name(), report.status);
                succeeded.push(name);
            }
            Err(error) => println!("{} {name}: {:?}: {error}", host.name(), error.kind()),
        }
    }
    for task in waiting {
        println!("{} {}: not started", host.name(), task.name);
    }
    Ok(succeeded.len() == tasks.len())
}

#[tokio::main]
async fn main() -> Result<ExitCode, Error> {
    wexec_client::serve_if_agent();
    let client = Client::default();
    let tasks: Arc<[Task]> = tasks(&client)?.into();
    let names = std::env::args().skip(1);
    let hosts = names.map(|name| client.host(&name, Route::ssh(Login::new(&name))));

    let mut exit = ExitCode::SUCCESS;
    let work = move |host| converge(host, tasks.clone());
    let mut outcomes = fan_out(hosts, HOSTS_AT_ONCE, work);
    while let Some((host, outcome)) = outcomes.next().await {
        if let Err(error) = &outcome {
            println!("{}: {:?}: {error}", host.name(), error.kind());
        }
        if outcome != Ok(true) {
            exit = ExitCode::FAILURE;
        }
    }
    client.close().await;
    Ok(exit)
}
