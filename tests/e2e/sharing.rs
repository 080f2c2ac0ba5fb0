//! Pushing to registries, and running what they hold.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};
use wexec_manifest::Digest;
use wexec_tests::registry::{
    self, AUTH, PASSWORD, REFRESH_TOKEN, TOKEN_REGISTRY, TokenRegistry, USER,
};
use wexec_tests::{Call, HOME, Lab, Output, Signal, built, cannot_run, kube, lab, wait_until, web};

const NAME: &str = "oci://127.0.0.1:5000/ops/motd:1";

/// Puts the guest there as `NAME.wasm`.
fn guest(lab: &Lab, name: &str) -> Vec<u8> {
    let bytes = fs::read(built::guest(name)).unwrap();
    lab.write(format!("{name}.wasm"), &bytes);
    bytes
}

#[track_caller]
fn wexec(lab: &Lab, arguments: &str, code: i32) -> Output {
    let output = lab.wexec(arguments).run();
    let said = output.assert_code(code).to_string();
    assert!(!said.contains(PASSWORD) && !said.contains(AUTH), "{said}");
    output
}

fn forget_pulled(lab: &Lab) {
    lab.sh("rm -r ~/.wexec/pulled");
}

#[test]
fn a_pushed_module_runs_over_ssh_stays_pinned_and_works_offline() {
    let lab = lab!();
    let server = registry::start(&lab, false);
    let (motd, _) = (guest(&lab, "motd"), guest(&lab, "launcher"));
    let push = format!("push motd.wasm {NAME}");
    wexec(&lab, &push, 1)
        .assert_says("no credentials are stored, so run `docker login 127.0.0.1:5000`");
    registry::log_in(&lab, "127.0.0.1:5000");
    let pushed = wexec(&lab, &push, 0).stdout;
    assert_eq!(wexec(&lab, &push, 0).stdout, pushed);
    let digest = pushed.trim().rsplit_once('@').unwrap().1;

    let old_lock = "# ours\r\nformat = 1\r\n";
    lab.write("wexec.lock", old_lock);
    lab.write(
        "site.yml",
        format!(
            "- hosts: all\n  gather_facts: false\n  tasks:\n  - {NAME}:\n      path: a\n      text: key\n  \
             - action: {NAME} path=b text=action\n"
        ),
    );
    let play = || {
        lab.sh("rm -f /home/deploy/[ab]");
        wexec(&lab, "play site.yml -i web1, -u deploy", 0);
        assert_eq!(lab.sh("cat /home/deploy/[ab]"), "keyaction");
    };
    play();
    let lock = lab.read("wexec.lock");
    assert!(
        lock.starts_with(old_lock) && lock.contains(digest),
        "{lock}"
    );
    assert!(lock.contains(&Digest::of(&motd).to_string()), "{lock}");
    let by_digest = format!("oci://127.0.0.1:5000/ops/motd@{digest}");
    let call = Call::new(&by_digest, json!({"path": "c", "text": "library"}));
    lab.connect("local").call(call).assert_status("changed");

    wexec(&lab, &format!("push launcher.wasm {NAME}"), 0);
    forget_pulled(&lab);
    wexec(&lab, "pull", 0).assert_says("stays pinned");
    drop(server);
    play();
    wexec(&lab, "pull --update", 1).assert_says("cannot reach http://127.0.0.1:5000");
    assert_eq!(lab.read("wexec.lock"), lock);

    let _server = registry::start(&lab, false);
    lab.sh("for file in ~/.wexec/pulled/*; do echo damage >> $file; done");
    wexec(&lab, &format!("pull {NAME} -o got.wasm"), 0);
    assert!(lab.read_bytes("got.wasm") == motd);
    wexec(&lab, "pull --update", 0).assert_says(&format!("has moved from {digest}"));
    let launch = format!("run localhost -m {NAME} -a argv=echo,seen");
    wexec(&lab, &launch, 2).assert_says(&format!("wexec trust {NAME}"));
    wexec(&lab, &format!("trust {NAME}"), 0);
    wexec(&lab, &launch, 0);
}

#[test]
fn oras_and_wexec_read_what_the_other_pushed() {
    let oras = kube::program("oras");
    if !oras.exists() {
        return cannot_run("oras is not installed; install micromamba, and run `cargo xtask test`");
    }
    let lab = lab!();
    let _server = registry::start(&lab, false);
    registry::log_in(&lab, "127.0.0.1:5000");
    let motd = guest(&lab, "motd");
    let oras = |arguments| lab.sh(&format!("{} {arguments} --plain-http", oras.display()));
    wexec(&lab, &format!("push motd.wasm {NAME}"), 0);
    oras("pull 127.0.0.1:5000/ops/motd:1 -o out");
    assert!(lab.read_bytes("out/motd.wasm") == motd);
    let document = |arguments| serde_json::from_str::<Value>(&oras(arguments)).unwrap();
    let manifest = document("manifest fetch 127.0.0.1:5000/ops/motd:1");
    assert_eq!(
        manifest["config"]["mediaType"],
        "application/vnd.wasm.config.v0+json"
    );
    let config = document("manifest fetch-config 127.0.0.1:5000/ops/motd:1");
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"][0], Digest::of(&motd).to_string());
    assert!(
        config["component"]["exports"]
            .to_string()
            .contains("wexec:module/entry")
    );

    wexec(&lab, "doc oci://127.0.0.1:5000/theirs:other", 1).assert_says("404");
    oras("push 127.0.0.1:5000/theirs:latest motd.wasm:application/wasm");
    wexec(&lab, "pull oci://127.0.0.1:5000/theirs -o got.wasm", 0);
    assert!(lab.read_bytes("got.wasm") == motd);
    oras("push 127.0.0.1:5000/theirs:tar motd.wasm");
    wexec(&lab, "pull oci://127.0.0.1:5000/theirs:tar", 1).assert_says("not a Wasm artifact");
}

#[test]
fn tls_is_checked_and_plain_http_is_for_loopback_unless_asked() {
    let lab = lab!();
    guest(&lab, "motd");
    let server = registry::start(&lab, false);
    registry::log_in(&lab, "http://web1:5000/v2/");
    let push = "push motd.wasm oci://web1:5000/m";
    wexec(&lab, push, 1).assert_says("set WEXEC_PLAIN_HTTP=web1:5000");
    let allowed = lab.wexec(push).env("WEXEC_PLAIN_HTTP", "web2, web1:5000");
    allowed.run().assert_code(0);
    drop(server);

    web::make_certificates(&lab);
    let _server = registry::start(&lab, true);
    registry::log_in(&lab, "localhost:5000");
    let pull = "pull oci://localhost:5000/m";
    wexec(&lab, pull, 1).assert_says("SSL_CERT_FILE");
    let trusting = lab.wexec(pull).env("SSL_CERT_FILE", "ca.pem");
    trusting.run().assert_code(0);
    let typed = format!("pull oci://{USER}:{PASSWORD}@localhost:5000/m");
    let output = lab.wexec(&typed).run();
    assert!(!output.assert_code(2).stderr.contains(PASSWORD), "{output}");
}

#[test]
fn tokens_come_from_each_kind_of_credential_and_reach_no_other_origin() {
    let lab = lab!();
    let registry = TokenRegistry::start(&lab);
    guest(&lab, "motd");
    let push = format!("push motd.wasm oci://{TOKEN_REGISTRY}/m");
    let pull = format!("pull --update oci://{TOKEN_REGISTRY}/m");
    wexec(&lab, &push, 1).assert_says("docker login");
    for (name, script) in [
        (
            "good",
            format!(
                r#"[ "$1 $(cat)" = "get {TOKEN_REGISTRY}" ] && echo '{{"Username":"{USER}","Secret":"{PASSWORD}"}}'"#
            ),
        ),
        (
            "token",
            format!(r#"echo '{{"Username":"<token>","Secret":"{REFRESH_TOKEN}"}}'"#),
        ),
        (
            "empty",
            "echo credentials not found in native keychain; exit 1".into(),
        ),
        (
            "broken",
            format!("echo {PASSWORD}; echo {PASSWORD} >&2; exit 1"),
        ),
    ] {
        lab.write(
            format!("/usr/bin/docker-credential-{name}"),
            format!("#!/bin/sh\n{script}\n"),
        );
    }
    lab.sh("chmod +x /usr/bin/docker-credential-*");
    let configure = |config: &Value| {
        lab.write(
            format!("{HOME}/.docker/config.json"),
            format!("\u{feff}{config:#}\r\n"),
        );
    };
    for config in [
        json!({"auths": {TOKEN_REGISTRY: {"auth": AUTH}}}),
        json!({"auths": {TOKEN_REGISTRY: {"identitytoken": REFRESH_TOKEN}}}),
        json!({"credsStore": "good", "auths": {TOKEN_REGISTRY: {}}}),
        json!({"credsStore": "broken", "credHelpers": {TOKEN_REGISTRY: "token"}}),
    ] {
        configure(&config);
        registry.state().content.clear();
        wexec(&lab, &push, 0);
        assert_eq!(registry.state().content.len(), 4, "{config}");
    }
    lab.sh("mv ~/.docker moved");
    let moved = lab.wexec(&push).env("DOCKER_CONFIG", "moved");
    moved.run().assert_code(0);

    configure(&json!({"credsStore": "empty"}));
    wexec(&lab, &pull, 0);
    registry.state().is_private = true;
    wexec(&lab, &pull, 1).assert_says("no credentials are stored");
    configure(&json!({"credsStore": "broken"}));
    wexec(&lab, &pull, 1).assert_says("docker-credential-broken");
    configure(&json!({"auths": {TOKEN_REGISTRY: {"username": "abc", "password": "de"}}}));
    let refused = wexec(&lab, &pull, 1);
    let said = &refused.assert_says("no such login").stderr;
    assert!(
        !said.contains("YWJjOmRl") && !said.contains('\u{1b}'),
        "{said}"
    );
    let seen = &registry.state().seen_by_storage;
    assert!(!seen.is_empty() && seen.concat().is_empty(), "{seen:?}");
}

#[test]
fn what_a_registry_gets_wrong_is_refused_and_not_pinned() {
    let lab = lab!();
    let registry = TokenRegistry::start(&lab);
    let motd = guest(&lab, "motd");
    let digest = Digest::of(&motd).to_string();
    let manifest = |size: usize| {
        let layer = json!({"mediaType": "application/wasm", "digest": digest, "size": size});
        json!({"layers": [layer]}).to_string().into_bytes()
    };
    let pull = |name: &str, manifest: Vec<u8>, blob: &[u8], complaint: &str| {
        let key = name[1..].to_owned();
        registry.state().content = [(key, manifest), (digest.clone(), blob.to_vec())].into();
        wexec(&lab, &format!("pull oci://{TOKEN_REGISTRY}/m{name}"), 1).assert_says(complaint);
        assert!(!lab.exists("wexec.lock"));
    };
    let size = motd.len();
    pull(":1", manifest(size), &motd[1..], "has another digest");
    pull(":1", manifest(10), &motd, "sent over 10 bytes");
    pull(":1", manifest(1 << 30), &motd, "larger than 256 MiB");
    pull(":1", vec![b' '; 5 << 20], &motd, "sent over 4194304 bytes");
    pull(":1", b"<html>".to_vec(), &motd, "not JSON");
    pull(
        &format!("@{}", Digest::of(b"")),
        manifest(size),
        &motd,
        "has another digest",
    );
    registry.state().redirect = Some("web1:5003".into());
    pull(":1", manifest(size), &motd, "http://web1:5003, without TLS");
}

#[test]
fn one_ctrl_c_ends_the_wait_for_a_silent_registry() {
    let lab = lab!();
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:5000")).unwrap();
    listener.set_nonblocking(true).unwrap();
    lab.write(
        "site.yml",
        format!("- hosts: localhost\n  tasks:\n  - {NAME}:\n"),
    );
    for command in ["play site.yml", &format!("run localhost -m {NAME}")] {
        let (running, mut held) = (lab.wexec(command).spawn(), None);
        wait_until("wexec connects", || {
            held = listener.accept().ok();
            held.is_some()
        });
        running.signal(Signal::INT);
        running.wait().assert_code(130);
    }
}
