use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread;

use serde_json::{Value, json};
use wexec_tests::hub::beside;
use wexec_tests::kube::definition;
use wexec_tests::{Outcome, Program, lab};

use super::{Cluster, MAPS, assert_fails, config_map, deployment, with};

const RUNS: &str = "/apis/test.example/v1/namespaces/default/runs";

fn run(name: &str, size: u32) -> Value {
    json!({"apiVersion": "test.example/v1", "kind": "Run", "spec": {"size": size},
        "metadata": {"name": name, "namespace": "default"}})
}

/// Does `late` only once the task has said that it found `seen`.
#[track_caller]
fn after_it_waits(task: Program, seen: &str, late: impl FnOnce()) -> Outcome {
    let mut task = task.arg("-vvvv").spawn();
    task.wait_for(seen);
    late();
    task.wait().result("localhost")
}

pub fn a_kind_is_defined_and_used_in_one_task(cluster: &Cluster) {
    let task =
        json!({"definition": [definition("test.example/v1", "Run", "runs", true), run("a", 1)]});
    let predicted = cluster.check(&task);
    assert_eq!(
        predicted.assert_status("changed")["result"]["results"][1]["changed"],
        true
    );
    cluster.converge(&task);
    cluster.converge(&json!({"definition": run("a", 2)}));
    cluster.converge(&json!({"definition": run("a", 3), "force": true}));
    assert_eq!(
        cluster.api.get(&format!("{RUNS}/a")).unwrap()["spec"]["size"],
        3
    );
}

pub fn a_late_status_is_awaited(cluster: &Cluster) {
    let done =
        json!({"wait": true, "wait_condition": {"type": "Done", "status": true, "reason": "Fine"}});
    let task = with(json!({"definition": run("b", 1)}), done.clone());
    let timed_out = cluster.k8s(&with(task.clone(), json!({"wait_timeout": 0})));
    assert_fails(
        &timed_out,
        "Run default/b to have the condition Done=True for the reason Fine; last seen: no status",
    );
    assert_eq!(timed_out["changed"], true);

    let finish = |name: &str, reason: &str| {
        let status = json!({"conditions": [{"type": "Done", "status": "True", "reason": reason}]});
        cluster.api.set_status(&format!("{RUNS}/{name}"), status);
    };
    let awaited = after_it_waits(cluster.task("k8s", &task), "no status", || {
        finish("b", "Fine")
    });
    assert_eq!(
        awaited.assert_status("ok")["result"]["status"]["conditions"][0]["reason"],
        "Fine"
    );

    finish("a", "Other");
    let all = with(
        done,
        json!({"api_version": "test.example/v1", "kind": "Run", "wait_sleep": 0}),
    );
    let awaited = after_it_waits(
        cluster.task("k8s_info", &all),
        "a: Done is True: Other",
        || finish("a", "Fine"),
    );
    assert_eq!(super::names(&awaited["resources"]), ["a", "b"]);
}

pub fn a_rollout_is_awaited(cluster: &Cluster) {
    let task = json!({"definition": deployment("slow", json!([{"name": "a", "image": "i"}])), "wait": true});
    cluster.check(&task).assert_status("changed");
    let awaited = after_it_waits(
        cluster.task("k8s", &task),
        "has not seen the latest change",
        || {
            let status = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1,
            "readyReplicas": 1, "availableReplicas": 1});
            cluster
                .api
                .set_status("/apis/apps/v1/namespaces/default/deployments/slow", status);
        },
    );
    assert_eq!(
        awaited.assert_status("changed")["result"]["status"]["availableReplicas"],
        1
    );
}

pub fn a_deletion_is_awaited(cluster: &Cluster) {
    let mut held = config_map("held", json!({}));
    held["metadata"]["finalizers"] = json!(["test.example/hold"]);
    cluster.api.send("POST", MAPS, &held);
    let task = json!({"definition": held, "state": "absent", "wait": true});
    let awaited = after_it_waits(cluster.task("k8s", &task), "it has the finalizers", || {
        let released = json!({"metadata": {"finalizers": null}});
        cluster
            .api
            .send("PATCH", &format!("{MAPS}/held"), &released);
    });
    awaited.assert_status("changed");
    assert_eq!(cluster.map("held"), None);
}

pub fn an_outage_does_not_end_a_wait(cluster: &Cluster) {
    let lab = cluster.lab;
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:0")).unwrap();
    listener.set_nonblocking(true).unwrap();
    let host = format!("https://{}", listener.local_addr().unwrap());
    let server = cluster.api.url.trim_start_matches("https://");
    // The relay's connections, or `None` during the outage.
    let open = Mutex::new(Some(Vec::new()));
    let relay = || {
        if let Ok((near, _)) = listener.accept()
            && let Some(open) = &mut *open.lock().unwrap()
        {
            let far = lab.inside(|| TcpStream::connect(server)).unwrap();
            for pair in [[&near, &far], [&far, &near]] {
                let [mut from, mut to] = pair.map(|stream| stream.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
            open.push(near);
        }
    };
    let task = json!({"host": host, "kind": "ConfigMap", "namespace": "default", "name": "late", "wait": true});
    let awaited = beside(relay, || {
        let mut task = cluster.task("k8s_info", &task).arg("-vvvv").spawn();
        task.wait_for("no such object");
        for stream in open.lock().unwrap().take().unwrap() {
            stream.shutdown(Shutdown::Both).unwrap();
        }
        task.wait_for("to be ready: cannot request GET");
        cluster
            .api
            .send("POST", MAPS, &config_map("late", json!({})));
        *open.lock().unwrap() = Some(Vec::new());
        task.wait().result("localhost")
    });
    assert_eq!(super::names(&awaited["resources"]), ["late"]);
}

#[test]
fn a_silent_server_does_not_prolong_a_wait() {
    let lab = lab!();
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:0")).unwrap();
    let host = format!("http://{}", listener.local_addr().unwrap());
    // It lists its kinds, and then says no more.
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let mut request = BufReader::new(&stream).lines();
        request.find(|line| line.as_ref().unwrap().is_empty());
        let kinds =
            json!({"kind": "APIResourceList", "resources": [{"name": "nodes", "kind": "Node"}]})
                .to_string();
        let length = kinds.len();
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{kinds}"
        )
        .unwrap();
        (listener, stream)
    });
    let task = json!({"host": host, "api_key": "token-of-the-test", "kind": "Node", "name": "a", "wait": true, "wait_timeout": 1});
    // Outside a wait, the request would end later, with "the server went silent".
    let got = lab.module("k8s_info", task);
    got.assert_says("waiting for Node a");
    got.assert_says("not complete by the deadline");
    server.join().unwrap();
}
