use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::{Value, json};
use wexec_tests::kube::{ADMIN_TOKEN, WEAK_TOKEN};
use wexec_tests::{HOME, Outcome, Program, web};

use super::{Cluster, assert_fails, outcome, with};

/// The server answers it with the name of whoever asks.
fn who_am_i<'a>(cluster: &'a Cluster, login: Value) -> Program<'a> {
    let review = json!({"api_version": "authentication.k8s.io/v1", "kind": "SelfSubjectReview",
        "generate_name": "me-"});
    cluster.bare("k8s", &with(review, login))
}

#[track_caller]
fn assert_is(program: Program, user: &str) {
    let outcome = outcome(program);
    let known = &outcome.assert_status("changed")["result"]["status"]["userInfo"];
    assert_eq!(known["username"], user);
}

fn attempt(cluster: &Cluster, login: Value) -> Outcome {
    outcome(who_am_i(cluster, login))
}

fn kubeconfig(cluster: &Cluster, user: Value) -> Value {
    let authority = cluster.lab.sh("base64 -w0 one/ca.crt");
    json!({"current-context": "c",
        "clusters": [{"name": "k", "cluster": {"server": cluster.api.url, "certificate-authority-data": authority}}],
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "users": [{"name": "u", "user": user}]})
}

pub fn parameters_and_variables_log_in(cluster: &Cluster) {
    let (url, stored) = (&cluster.api.url, &cluster.api.kubeconfig);
    let ask = |login| who_am_i(cluster, login);
    let server = || json!({"host": url, "ca_cert": "one/ca.crt"});
    assert_is(ask(with(server(), json!({"api_key": WEAK_TOKEN}))), "eve");
    let bob = json!({"client_cert": "one/bob.crt", "client_key": "one/bob.key"});
    assert_is(ask(with(server(), bob)), "bob");
    let variables = ask(json!({})).env("K8S_AUTH_HOST", url);
    let variables = variables.env("K8S_AUTH_API_KEY", WEAK_TOKEN);
    assert_is(variables.env("K8S_AUTH_VERIFY_SSL", "false"), "eve");
    assert_is(
        ask(json!({"kubeconfig": stored, "impersonate_user": "zed"})),
        "zed",
    );

    let plain = web::Server::http(cluster.lab);
    let basic = json!({"host": plain.url, "username": "ann", "password": "sesame"});
    assert_fails(&attempt(cluster, basic), "answered 200, not in JSON");
    assert!(plain.requests()[0].contains(&"Basic YW5uOnNlc2FtZQ==".to_lowercase()));
}

pub fn kubeconfigs_log_in(cluster: &Cluster) {
    let (lab, url) = (cluster.lab, &cluster.api.url);
    let ask = |login| who_am_i(cluster, login);
    let [certificate, key] = ["crt", "key"].map(|end| lab.sh(&format!("base64 -w0 one/bob.{end}")));
    let bob = kubeconfig(
        cluster,
        json!({"client-certificate-data": certificate, "client-key-data": key}),
    );
    assert_is(ask(json!({"kubeconfig": bob})), "bob");
    assert_is(
        ask(json!({"kubeconfig": bob, "api_key": WEAK_TOKEN})),
        "eve",
    );

    lab.write("more/token", format!("{WEAK_TOKEN}\n"));
    let more = "\u{feff}current-context: eve\r\ncontexts:\r\n\
        - {name: eve, context: {cluster: one, user: eve}}\r\n\
        - {name: bob, context: {cluster: one, user: bob}}\r\nusers:\r\n\
        - {name: eve, user: {tokenFile: token}}\r\n\
        - {name: bob, user: {client-certificate: ../one/bob.crt, client-key: ../one/bob.key}}\r\n";
    lab.write("more/config", more);
    let list = "missing:more/config:one/kubeconfig";
    assert_is(ask(json!({})).env("KUBECONFIG", list), "eve");
    assert_is(ask(json!({"kubeconfig": list, "context": "bob"})), "bob");

    assert_fails(&attempt(cluster, json!({})), "no cluster is named");
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    lab.sh(&format!(
        "mkdir -p {account}; cp more/token one/ca.crt {account}"
    ));
    lab.write(format!("{HOME}/.kube/config"), bob.to_string());
    let in_pod = ask(json!({})).env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    assert_is(
        in_pod.env("KUBERNETES_SERVICE_PORT", url.rsplit(':').next().unwrap()),
        "eve",
    );
    assert_is(ask(json!({})), "bob");
    let as_group = ask(json!({})).env("K8S_AUTH_IMPERSONATE_GROUPS", "viewers");
    assert_fails(&super::outcome(as_group), "K8S_AUTH_IMPERSONATE_GROUPS");
    assert_fails(
        &attempt(cluster, json!({"api_key": ""})),
        "api_key is empty",
    );
    assert_fails(
        &attempt(cluster, json!({"kubeconfig": "typo"})),
        "typo does not exist",
    );
    lab.sh("rm ~/.kube/config");
}

pub fn credential_plugins_log_in(cluster: &Cluster) {
    let lab = cluster.lab;
    lab.write(
        "plugin/get",
        "#!/bin/sh\necho \"$1 $KUBERNETES_EXEC_INFO\" > plugin/asked\ncat \"$ANSWER\"\n",
    );
    lab.sh("chmod +x plugin/get");
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./get",
        "args": ["a b"], "env": [{"name": "ANSWER", "value": "plugin/answer"}], "provideClusterInfo": true});
    lab.write(
        "plugin/config",
        kubeconfig(cluster, json!({"exec": exec})).to_string(),
    );
    let login = || json!({"kubeconfig": "plugin/config"});
    assert_fails(
        &attempt(cluster, login()),
        "./get failed with status 1: cat: plugin/answer",
    );

    let answer = |status: Value| lab.write("plugin/answer", json!({"status": status}).to_string());
    answer(json!({}));
    assert_fails(&attempt(cluster, login()), "printed no ExecCredential");
    answer(
        json!({"clientCertificateData": lab.read("one/bob.crt"), "clientKeyData": lab.read("one/bob.key")}),
    );
    assert_is(who_am_i(cluster, login()), "bob");
    answer(json!({"token": ADMIN_TOKEN}));
    assert_is(who_am_i(cluster, login()).arg("--check"), "alice");
    let asked = lab.read("plugin/asked");
    let question: Value = serde_json::from_str(asked.strip_prefix("a b ").unwrap()).unwrap();
    assert_eq!(question["spec"]["cluster"]["server"], cluster.api.url);
}

/// Signed with the server's own key, and over since 2001.
fn expired_token(cluster: &Cluster) -> String {
    cluster.lab.sh(r#"
        encode() { basenc --base64url -w0 | tr -d =; }
        text=$(printf '{"alg":"ES256"}' | encode).$(printf '{"iss":"test","aud":["test"],"exp":1000000000}' | encode)
        printf %s $text.
        printf %s $text | openssl dgst -sha256 -sign one/api.key | openssl asn1parse -inform DER |
            sed -n 's/.*INTEGER *://p' | xargs printf %64s | tr ' ' 0 | basenc --base16 -d | encode"#)
}

fn serve_error_page(cluster: &Cluster) -> String {
    let listener = cluster
        .lab
        .inside(|| TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let mut lines = BufReader::new(&stream).lines();
        while !lines.next().unwrap().unwrap().is_empty() {}
        let page = "<html>\n<title>No such route</title>\n<body>Sorry.</body></html>";
        write!(
            stream,
            "HTTP/1.1 404 No\r\nContent-Length: {}\r\n\r\n{page}",
            page.len()
        )
        .unwrap();
    });
    url
}

pub fn each_failure_is_one_line(cluster: &Cluster) {
    let (url, stored) = (&cluster.api.url, &cluster.api.kubeconfig);
    let fails = |login, words| assert_fails(&attempt(cluster, login), words);
    fails(
        json!({"kubeconfig": stored, "api_key": expired_token(cluster)}),
        "wrong or has expired",
    );
    wexec_tests::wait_until("the server logs the token as expired", || {
        cluster
            .lab
            .read("one/kube-apiserver.log")
            .contains("token has expired")
    });
    fails(json!({"host": url, "api_key": ADMIN_TOKEN}), "certificate");
    fails(
        json!({"kubeconfig": stored, "ca_cert": "one/bob.crt"}),
        "certificate",
    );
    fails(
        json!({"host": serve_error_page(cluster), "api_key": ADMIN_TOKEN}),
        "404, not in JSON: No such route",
    );
    fails(
        json!({"kubeconfig": stored, "context": "two"}),
        r#"no context "two"; it has ["one"]"#,
    );
    let provider = kubeconfig(cluster, json!({"auth-provider": {"name": "oidc"}}));
    fails(
        json!({"kubeconfig": provider}),
        "has auth-provider, which is not supported",
    );

    let unknown = json!({"api_version": "none.example/v1", "kind": "Gadget", "name": "a"});
    assert_fails(
        &cluster.k8s(&unknown),
        "has no kind Gadget in none.example/v1",
    );
    assert_eq!(
        cluster.info(&unknown).assert_status("ok")["api_found"],
        false
    );
    let forbidden = cluster.info(&json!({"kind": "Secret", "api_key": WEAK_TOKEN}));
    assert_fails(
        &forbidden,
        r#"403: secrets is forbidden: User "eve" cannot list"#,
    );
}

pub fn no_credential_shows(cluster: &Cluster) {
    let key = cluster.lab.read("one/bob.key");
    let logins = [
        (json!({"kubeconfig": "one/kubeconfig"}), ADMIN_TOKEN),
        (json!({"kubeconfig": "plugin/config"}), ADMIN_TOKEN),
        (
            json!({"kubeconfig": kubeconfig(cluster, json!({"token": WEAK_TOKEN}))}),
            WEAK_TOKEN,
        ),
        (
            json!({"kubeconfig": "more/config:one/kubeconfig", "context": "bob"}),
            key.lines().nth(1).unwrap(),
        ),
    ];
    for (login, secret) in logins {
        // The server quotes a bad label in its refusal.
        let task = with(
            login,
            json!({"kind": "ConfigMap", "name": "a", "namespace": "default",
            "definition": {"metadata": {"labels": {"a": format!("{secret} ")}}}}),
        );
        for flags in ["-vvvv", "-vvvv --json"] {
            let run = cluster.lab.wexec(&format!("run localhost -m k8s {flags}"));
            let output = run.args(["-a", &task.to_string()]).run();
            output.assert_says("answered 4");
            assert!(
                !output.stdout.contains(secret) && !output.stderr.contains(secret),
                "{output}"
            );
        }
    }
}

pub fn a_role_brings_its_objects_and_a_vaulted_kubeconfig(cluster: &Cluster) {
    let lab = cluster.lab;
    let login = kubeconfig(cluster, json!({"token": ADMIN_TOKEN}));
    lab.write("roles/shop/files/login", login.to_string());
    lab.write("vault-password", "sesame");
    let flag = "--vault-password-file vault-password";
    lab.wexec(&format!("vault encrypt {flag} roles/shop/files/login"))
        .run()
        .assert_code(0);
    for (folder, value) in [("roles/shop/files", "role"), (".", "playbook")] {
        let map = super::config_map("brought", json!({"from": value}));
        lab.write(format!("{folder}/map.yml"), map.to_string());
    }
    lab.write(
        "roles/shop/tasks/main.yml",
        "- k8s: {src: map.yml, kubeconfig: login}\n",
    );
    lab.write(
        "shop.yml",
        "- {hosts: localhost, gather_facts: false, roles: [shop]}\n",
    );
    let output = lab.wexec(&format!("play shop.yml -vvvv {flag}")).run();
    output.assert_code(0);
    assert!(!output.to_string().contains(ADMIN_TOKEN), "{output}");
    assert_eq!(cluster.map("brought").unwrap()["data"]["from"], "role");
    cluster
        .api
        .send("DELETE", &format!("{}/brought", super::MAPS), &json!({}));
}
