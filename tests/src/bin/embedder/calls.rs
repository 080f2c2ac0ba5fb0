//! Calls, and what comes of them.

use std::fs;
use std::path::Path;

use futures::StreamExt;
use wexec_client::{Agent, Client, Error, ErrorKind, Event, Login, Route, Shipment, Status, json};
use wexec_tests::built;

use crate::{assert_error, builder, call, login, run, shell, ssh, sudo, until};

pub async fn errors() {
    let client = builder().build();
    let host = client.host("web1", ssh("plain"));

    let failed = shell(&client, &host, "echo why >&2; exit 3").await;
    let report = failed.as_ref().unwrap_err().report().unwrap();
    assert_eq!(report.result["rc"], 3);
    assert_eq!(report.result["stderr"], "why");
    assert_error(failed, ErrorKind::Failed, "non-zero");
    let escaping = call(&client, "shell", json!({"cmd": "id", "chdir": "/\x1b[2J"}));
    let message = run(&host, &escaping).await.unwrap_err().to_string();
    assert!(message.contains("[2J") && !message.contains('\x1b'));

    let unknown = client.module("pign").map_err(Error::from);
    assert_error(unknown, ErrorKind::Failed, "no module `pign`");
    let ping = client.module("ping").unwrap();
    for (args, words) in [(json!([]), "JSON object"), (json!({"dta": 1}), "dta")] {
        let checked = ping.call_json(args).map_err(Error::from);
        assert_error(checked, ErrorKind::Failed, words);
    }

    let args = json!({"granted": "/srv/work", "opened": "/etc/passwd"});
    let trespass = call(&client, &built::guest("trespasser"), args);
    assert_error(run(&host, &trespass).await, ErrorKind::Denied, "denied");
    let root = client.host("web1", sudo(ssh("plain")));
    assert_error(root.connect(drop).await, ErrorKind::Denied, "become root");

    let closed = Login {
        port: Some(23),
        ..login("plain", "web1")
    };
    let closed = client.host("web1", Route::ssh(closed));
    let unsent = shell(&client, &closed, "id").await;
    assert_error(unsent, ErrorKind::Unreachable, "cannot connect");

    let lost = shell(&client, &host, "echo ran >>runs; kill -KILL $PPID").await;
    assert_error(lost, ErrorKind::OutcomeUnknown, "outcome unknown");
    assert_eq!(shell(&client, &host, "cat runs").await.unwrap(), "ran");
}

/// On the local route the module runs in this very process.
pub async fn events() {
    let client = builder().on_approval(|_, _| true).build();
    for route in [Route::local(), ssh("deploy")] {
        let host = client.host("noisy", route);
        for (ending, status) in [("result", Status::Changed), ("panic", Status::Failed)] {
            let script = "echo to stdout; echo to stderr >&2";
            let args = json!({"token": "hunter22", "script": script, "ending": ending});
            let (call, mut heard) = (call(&client, &built::guest("blabber"), args), String::new());
            let report = host.call_with(&call, |event| match event {
                Event::Log { message: text, .. } | Event::Output { text, .. } => heard += &text,
                _ => {}
            });
            assert_eq!(report.await.unwrap().status, status);
            for words in ["logged ********", "to stdout", "to stderr"] {
                assert!(heard.contains(words), "{heard}");
            }
        }
    }
    client.close().await;
}

/// Each call notes how many are running. The first cannot end before a second has begun.
pub async fn bound() {
    let client = builder().build();
    let line = "cd /srv/work; touch running.$$; ls running.* | wc -l >>counts; \
        until [ $(wc -l <counts) -ge 2 ]; do sleep 0.01; done; sleep 0.1; rm running.$$";
    let names = ["nowhere", "web1", "web2", "web3", "web4", "web5"];
    let hosts = names.map(|name| {
        let port = (name == "nowhere").then_some(23);
        let login = login("deploy", port.map_or(name, |_| "web1"));
        client.host(name, Route::ssh(Login { port, ..login }))
    });
    let outcomes = call(&client, "shell", json!({"cmd": line})).fan_out(hosts, 2);
    let mut outcomes: Vec<_> = outcomes.collect().await;
    outcomes.sort_by_key(|(host, _)| host.name().to_owned());
    assert_eq!(outcomes.len(), names.len());
    for ((host, outcome), name) in outcomes.into_iter().zip(names) {
        assert_eq!(host.name(), name);
        match name {
            "nowhere" => assert_error(outcome, ErrorKind::Unreachable, "port 23"),
            _ => assert_eq!(outcome.unwrap().status, Status::Changed),
        }
    }
    let counts = fs::read_to_string("counts").unwrap();
    assert_eq!(counts.lines().max(), Some("2"), "{counts}");
}

/// The call is dropped while `validate` holds it, just before it would put its draft in place.
pub async fn cancel() {
    let client = builder().build();
    let host = client.host("web1", ssh("deploy"));
    let gate = "cd /srv/work; printf %s \"$1\" >new; mv new draft\n\
        until [ -e go ]; do sleep 0.01; done; touch validated";
    fs::write("gate", gate).unwrap();
    let args = json!({"dest": "/srv/work/f", "content": "x", "validate": "sh /srv/work/gate %s"});
    let copy = call(&client, "copy", args);
    tokio::select! {
        outcome = host.call(&copy) => panic!("{outcome:?}"),
        () = until(|| Path::new("draft").exists()) => {}
    }
    // This follows the cancellation on the same connection.
    assert!(host.is_connected());
    shell(&client, &host, "touch /srv/work/go").await.unwrap();
    let draft = fs::read_to_string("draft").unwrap();
    until(|| !Path::new(&draft).exists()).await;
    assert!(Path::new("validated").exists() && !Path::new("f").exists());

    run(&host, &copy).await.unwrap();
    assert_eq!(fs::read_to_string("f").unwrap(), "x");
}

pub async fn agent_file() {
    let error = Agent::file("/etc/passwd").err().unwrap().to_string();
    assert!(error.contains("not a Linux program"), "{error}");

    let file = built::binaries().join("caller");
    let client = Client::builder().agent(Agent::file(&file).unwrap()).build();
    let (host, mut shipped) = (client.host("web1", ssh("plain")), Vec::new());
    host.connect(|event| shipped.push(event)).await.unwrap();
    let (what, bytes) = (Shipment::Agent, file.metadata().unwrap().len());
    assert_eq!(shipped, [Event::Shipped { what, bytes }]);
    let size = shell(&client, &host, "wc -c </proc/$PPID/exe").await;
    assert_eq!(size.unwrap(), bytes.to_string());
}
