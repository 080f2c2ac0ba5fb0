//! The same calls through `wexec run`, `wexec play`, `wexec serve` and the library.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use wexec_client::{Client, Options, Route, Status};
use wexec_tests::built;

use crate::bulk::{fill, scratch, write_noise};
use crate::connection::{login, prepare};
use crate::measure::{Finding, block_on, median, time};

const TURNS: usize = 5;
const LIBRARY: &str = "library";
/// The last is the yardstick.
const INTERFACES: [&str; 4] = ["run", "play", "serve", LIBRARY];

pub fn against_the_library() -> Result<Finding> {
    let scratch = scratch()?;
    std::env::set_current_dir(&scratch)?;
    let at = |name| scratch.path().join(name);
    write_noise(&at("small"), 1000)?;
    write_noise(&at("medium"), 4 << 20)?;
    write_noise(&at("large"), 32 << 20)?;
    fill(&at("tree"), 5000, 0)?;
    let made = at("made");
    let copy = |name| json!({"src": at(name), "dest": made});
    let fetch = |name| json!({"src": at(name), "dest": made, "flat": true});
    let lines = json!({"cmd": "seq 200000"});
    let files = json!({"paths": at("tree"), "recurse": true});
    let calls = [
        ("command", "nothing", json!({"cmd": "true"})),
        ("command", "200,000 lines", lines),
        ("copy", "1 kB", copy("small")),
        ("copy", "32 MiB", copy("large")),
        ("fetch", "1 kB", fetch("small")),
        ("fetch", "32 MiB", fetch("large")),
        ("slurp", "4 MiB", json!({"src": at("medium")})),
        ("find", "5,000 files", files),
    ];
    let row = |name: &str, cells: [String; 4]| {
        let cells = cells.map(|cell| format!("{cell:>10}"));
        println!("  {name:<24}{}", cells.concat());
    };
    row("", INTERFACES.map(str::to_owned));
    let mut findings = Vec::new();
    for (module, size, arguments) in calls {
        let name = format!("{module}, {size}");
        let times = block_on(medians(module, &arguments)).context(name.clone())?;
        row(&name, times.map(|time| format!("{time:.0?}")));
        let [commands @ .., library] = times;
        findings.extend(INTERFACES.iter().zip(commands).map(|(interface, time)| {
            let ours = format!("{name}: {interface}");
            Finding::ratio((&ours, time), (LIBRARY, library), 3.0)
        }));
    }
    let worst = (findings.into_iter()).max_by(|a, b| a.figure.total_cmp(&b.figure));
    worst.context("there is no call to time")
}

/// The interfaces take turns, each with a new login, after one turn that warms the caches.
async fn medians(module: &str, arguments: &Value) -> Result<[Duration; 4]> {
    let task = json!({module: arguments, "register": "result"});
    let play = json!([{"hosts": "all", "gather_facts": false, "tasks": [task]}]);
    fs::write("play.yml", play.to_string())?;
    let request = json!({"host": "deploy@web1", "module": module, "args": arguments});
    fs::write("request", request.to_string())?;
    let mut times = INTERFACES.map(|_| Vec::new());
    for _ in 0..=TURNS {
        for (interface, times) in INTERFACES.iter().zip(&mut times) {
            times.push(time(&mut async || call(interface, module, arguments).await).await?);
            if arguments.get("dest").is_some() {
                fs::remove_file("made").with_context(|| format!("{interface} made no file"))?;
            }
        }
    }
    Ok(times.map(|mut times| median(&mut times[1..])))
}

async fn call(interface: &str, module: &str, arguments: &Value) -> Result<()> {
    const HOST: [&str; 4] = ["-i", "web1,", "-u", "deploy"];
    if interface == LIBRARY {
        let client = Client::new(Options::default());
        let host = client.host("web1", Route::ssh(login("deploy", 22)));
        let call = prepare(&client, module, arguments.clone())?;
        let status = host.call(&call).await?.status;
        client.close().await;
        ensure!(status != Status::Failed, "the library's call failed");
        return Ok(());
    }
    let mut command = Command::new(built::wexec());
    command.arg(interface);
    let (command, expected) = match interface {
        "run" => {
            let task = ["all", "-m", module, "-a", &arguments.to_string()];
            (command.args(HOST).args(task), "web1 | ")
        }
        "play" => (command.args(HOST).arg("play.yml"), "ok=1"),
        _ => (command.stdin(File::open("request")?), r#""type":"result""#),
    };
    let output = command.output()?;
    ensure!(
        output.status.success() && str::from_utf8(&output.stdout)?.contains(expected),
        "{interface} failed: {output:?}"
    );
    Ok(())
}
