//! The `http` capability, through `uri`, `get_url` and a guest with narrow grants.

mod loose;
mod tls;

use serde_json::json;
use wexec_tests::web::{Server, make_certificates};
use wexec_tests::{Call, built, lab, wait_until};

#[test]
fn a_server_is_trusted_only_through_the_trust_store_or_a_named_ca() {
    let lab = lab!();
    make_certificates(&lab);
    let [good, own, misnamed] = ["server", "own", "misnamed"].map(|name| Server::https(&lab, name));
    let mut agent = lab.connect("local");
    let mut get = |arguments| agent.call(Call::new("uri", arguments));

    lab.sh("mkdir -p /etc/ssl/certs; cp client.pem /etc/ssl/certs/ca-certificates.crt");
    let refused = get(json!({"url": good.url}));
    refused.assert_status("failed").assert_says("certificate");
    assert_eq!(refused.result["status"], -1);
    get(json!({"url": misnamed.url, "ca_path": "ca.pem"})).assert_says("not valid for name");
    get(json!({"url": own.url, "ca_path": "ca.pem"})).assert_says("certificate");
    get(json!({"url": good.url, "ca_path": "ca.key"})).assert_says("holds no PEM certificate");
    assert!(
        [&good, &own, &misnamed]
            .iter()
            .all(|server| server.requests().is_empty())
    );

    lab.write(
        "saved.pem",
        format!("\u{feff}{}", lab.read("ca.pem").replace('\n', "\r\n")),
    );
    get(json!({"url": good.url, "ca_path": "saved.pem"})).assert_status("ok");
    get(json!({"url": own.url, "ca_path": "own.pem"})).assert_status("ok");
    get(json!({"url": misnamed.url, "validate_certs": false})).assert_status("ok");
    lab.sh("cat ca.pem >> /etc/ssl/certs/ca-certificates.crt");
    assert_eq!(
        get(json!({"url": good.url, "return_content": true})).result["content"],
        "hello"
    );
    get(json!({"url": good.url, "ca_path": "own.pem"})).assert_status("failed");
}

#[test]
fn credentials_follow_a_redirect_only_within_their_origin() {
    let lab = lab!();
    make_certificates(&lab);
    let [first, other] = ["server"; 2].map(|name| Server::https(&lab, name));
    let request = |status: u16, to: &Server| {
        lab.module(
            "uri",
            json!({
                "url": format!("{}/to/{status}/{}/end", first.url, to.url),
                "method": "POST", "body": "pin=1", "follow_redirects": "all",
                "ca_path": "ca.pem", "client_cert": "client.pem", "client_key": "client.key",
                "user": "ann", "password": "sesame", "force_basic_auth": true,
                "headers": {"X-Token": "t", "Cookie": "a=b", "Accept": "text/plain"},
            }),
        )
    };
    request(307, &first).assert_status("ok");
    request(302, &other).assert_status("ok");
    request(307, &other).assert_says("a body is not sent to another origin");
    let (within, beyond) = (&first.requests()[1], other.requests());
    assert!(
        beyond.len() == 1 && beyond[0].starts_with("get /end") && beyond[0].contains("text/plain")
    );
    for credential in [
        "authorization: basic",
        "x-token",
        "cookie",
        "client-certificate",
        "pin=1",
    ] {
        assert!(within.contains(credential), "{credential}: {within}");
        assert!(!beyond[0].contains(credential), "{credential}: {beyond:?}");
    }
}

#[test]
fn a_module_reaches_only_its_grant_and_only_reads_in_check_mode() {
    let lab = lab!();
    let (granted, other) = (Server::http(&lab), Server::http(&lab));
    let fetch = |method: &str, url: &str, flags: &str| {
        let arguments = json!({"origin": granted.url, "url": url, "method": method}).to_string();
        let wexec = lab.wexec(&format!("run localhost --json {flags} -m"));
        wexec
            .arg(built::guest("fetcher"))
            .args(["-a", &arguments])
            .run()
            .result("localhost")
    };
    let denial = format!("needs the grant net = [\"{}\"]", other.url);
    fetch("GET", &other.url, "").assert_says(&denial);
    fetch("POST", &granted.url, "--check").assert_status("skipped");
    assert!(granted.requests().is_empty());
    fetch("GET", &format!("{}/to/302/{}", granted.url, other.url), "").assert_says(&denial);
    assert!(other.requests().is_empty());

    let url = granted.url.replace("://", "://ann:sesame@") + "/a?token=hidden";
    let got = fetch("GET", &url, "--check");
    let effect =
        json!({"effect": "request", "method": "GET", "url": format!("{}/a?...", granted.url)});
    assert_eq!(got.assert_status("ok").result["effects"], json!([effect]));
}

#[test]
fn logins_come_from_the_url_or_netrc_and_stay_out_of_results() {
    let lab = lab!();
    let server = Server::http(&lab);
    lab.write(
        "/home/root/.netrc",
        "machine other login x password y\r\nmachine localhost\r\n login bob password pw\r\n",
    );
    let url = server.url.replace("://", "://ann:ses%61me@");
    let got = lab.module("uri", json!({"url": url, "force_basic_auth": true}));
    assert!(!got.assert_status("ok").result.to_string().contains("ann:"));
    lab.module("uri", json!({"url": server.url}));
    lab.module("uri", json!({"url": server.url, "use_netrc": false}));
    let requests = server.requests();
    assert!(requests[0].contains(&"basic YW5uOnNlc2FtZQ==".to_lowercase()));
    assert!(
        requests[1].contains(&"basic Ym9iOnB3".to_lowercase()),
        "{requests:?}"
    );
    assert!(!requests[2].contains("authorization"));
    lab.write("logins", "default login eve password pw\n");
    let elsewhere = Call::new("uri", json!({"url": server.url})).env("NETRC", "logins");
    lab.connect("local").call(elsewhere).assert_status("ok");
    assert!(server.requests()[3].contains(&"basic ZXZlOnB3".to_lowercase()));
}

#[test]
fn a_header_cannot_steer_the_engine_and_a_value_cannot_add_a_header() {
    let lab = lab!();
    let server = Server::http(&lab);
    let mut agent = lab.connect("local");
    let injected = json!({"url": server.url, "headers": {"X-A": "1\r\nX-B: 2"}});
    agent
        .call(Call::new("uri", injected))
        .assert_says("holds a character that it may not");
    assert!(server.requests().is_empty());
    for name in ["failed", "skipped", "rc", "ansible_facts"] {
        let got = agent.call(Call::new(
            "uri",
            json!({"url": format!("{}/header/{name}", server.url)}),
        ));
        assert_ne!(got.assert_status("ok").result[name], "1");
    }
}

#[test]
fn the_proxy_of_the_environment_is_used() {
    let lab = lab!();
    make_certificates(&lab);
    let (plain, secure) = (Server::http(&lab), Server::https(&lab, "server"));
    let proxy = Server::proxy(&lab, &secure);
    let mut agent = lab.connect("local");
    let get = |url: &str, use_proxy: bool| {
        Call::new(
            "uri",
            json!({"url": url, "ca_path": "ca.pem", "use_proxy": use_proxy}),
        )
        .env("http_proxy", &proxy.url)
        .env("HTTPS_PROXY", &proxy.url)
    };
    let by_address = plain.url.replace("localhost", "127.0.0.1");
    let socks = proxy.url.replace("http:", "socks5h:");
    let refused = agent.call(get(&plain.url, true).env("http_proxy", &socks));
    refused.assert_says("http_proxy is not the URL of an HTTP proxy");
    for call in [
        get(&plain.url, true),
        get(&secure.url, true),
        get(&plain.url, false),
        get(&plain.url, true).env("no_proxy", "a.test, localhost"),
        get(&by_address, true).env("no_proxy", "10.0.0.0/8,127.0.0.0/8"),
        get(&plain.url, true)
            .env("http_proxy", "")
            .env("all_proxy", &proxy.url),
        get(&plain.url, true)
            .env("http_proxy", "")
            .env("ALL_PROXY", &socks),
    ] {
        agent.call(call).assert_status("ok");
    }
    let seen = proxy.requests();
    assert!(
        seen[0].starts_with(&format!("get {}/ ", plain.url)),
        "{seen:?}"
    );
    assert!(seen[1].starts_with("connect localhost:"), "{seen:?}");
    assert_eq!(
        [seen.len(), plain.requests().len(), secure.requests().len()],
        [2, 5, 1]
    );
}

#[test]
fn an_agent_sees_a_name_move() {
    let lab = lab!();
    let server = Server::http(&lab);
    let url = server.url.replace("localhost", "app.lab.test");
    let (mut agent, hosts) = (lab.connect("deploy@web1"), lab.read("/etc/hosts"));
    for (last, status) in [(1, "ok"), (2, "failed"), (1, "ok")] {
        lab.write(
            "/etc/hosts",
            format!("127.0.0.{last} app.lab.test\n{hosts}"),
        );
        agent
            .call(Call::new("uri", json!({"url": url})))
            .assert_status(status);
    }
}

#[test]
fn a_delete_that_has_moved_is_still_a_delete() {
    let lab = lab!();
    let server = Server::http(&lab);
    let url = format!("{0}/to/301/{0}/end", server.url);
    let task = json!({"url": url, "method": "DELETE", "follow_redirects": "all"});
    lab.module("uri", task).assert_status("ok");
    assert!(server.requests()[1].starts_with("delete /end"));
}

#[test]
fn urllib2_never_posts_twice() {
    let lab = lab!();
    let server = Server::http(&lab);
    let post = |status: u16, follow_redirects: &str| {
        let url = format!("{0}/to/{status}/{0}/to/307/{0}/end", server.url);
        let task = json!({"url": url, "method": "POST", "follow_redirects": follow_redirects});
        let status = lab.module("uri", task)["status"].clone();
        (status, server.requests().pop().unwrap())
    };
    for (status, mode, answered, last) in [
        (307, "urllib2", 307, "post /to/307/"),
        (308, "urllib2", 308, "post /to/308/"),
        (302, "urllib2", 200, "get /end"),
        (307, "all", 200, "post /end"),
    ] {
        let (got, request) = post(status, mode);
        assert_eq!(got, answered);
        assert!(request.starts_with(last), "{request}");
    }
}

#[test]
fn a_group_of_wait_for_keeps_its_bytes() {
    let lab = lab!();
    lab.write("log", b"up caf\xe9\n");
    let got = lab.module(
        "wait_for",
        json!({"path": "log", "search_regex": "up (.+)"}),
    );
    assert_eq!(got["match_groups"], json!(["caf\u{10fee9}"]));
}

#[test]
fn a_silent_or_dripping_server_fails_the_call_and_leaves_no_file() {
    let lab = lab!();
    let server = Server::http(&lab);
    let at = |path: &str| format!("{}/{path}", server.url);
    let outcomes = lab.connect("local").call_at_once([
        Call::new("uri", json!({"url": at("silent"), "timeout": 1})),
        Call::new("uri", json!({"url": at("drip")})).limit("deadline", "2s"),
        Call::new("get_url", json!({"url": at("drip"), "dest": "f"})).limit("deadline", "2s"),
        Call::new("get_url", json!({"url": at("short"), "dest": "f"})),
    ]);
    for (outcome, why) in
        outcomes
            .iter()
            .zip(["timed out", "deadline", "deadline", "cannot request"])
    {
        outcome.assert_status("failed").assert_says(why);
    }
    assert!(!lab.exists("f"));
}

#[test]
fn a_silent_server_delays_no_other_host() {
    let lab = lab!();
    let server = Server::http(&lab);
    lab.write("hosts", "web1 page=silent\nweb2 page=hello\n");
    let arguments = format!("url={}/{{{{ page }}}} timeout=900", server.url);
    let mut run = lab
        .wexec("run all -i hosts -u deploy -m uri --json -a")
        .arg(arguments)
        .spawn();
    wait_until("both hosts have asked", || server.requests().len() == 2);
    run.wait_for("OK (5 bytes)");
    assert!(run.is_running());
}

#[test]
fn a_large_download_stays_out_of_memory_and_is_checked_against_a_list_elsewhere() {
    const SIZE: usize = 128 << 20;
    let lab = lab!();
    let (files, sums) = (Server::http(&lab), Server::http(&lab));
    let digest = lab.sh(&format!("head -c {SIZE} /dev/zero | sha1sum | cut -c-40"));
    let list = format!("\u{feff}00  other\r\n{} *./{SIZE}\r\n", digest.trim());
    let hex: String = list.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut agent = lab.connect("deploy@web1");
    let download = |path: &str, checksum: &str| {
        Call::new(
            "get_url",
            json!({"url": format!("{}/{path}", files.url), "dest": "/srv/work/f", "checksum": checksum}),
        )
    };
    let peak = |agent: &mut wexec_tests::Connection| {
        let call = Call::new(
            "shell",
            json!({"cmd": "awk '/VmHWM/ {print $2}' /proc/$PPID/status"}),
        );
        agent.call(call).result["stdout"]
            .as_str()
            .unwrap()
            .parse::<usize>()
            .unwrap()
            << 10
    };
    agent.call(download("cached", "")).assert_status("changed");
    let again = agent.call(download("cached", ""));
    assert_eq!(again.assert_status("ok").result["status_code"], 304);

    let before = peak(&mut agent);
    let large = || {
        download(
            &format!("zeros/{SIZE}"),
            &format!("sha1:{}/text/{hex}", sums.url),
        )
    };
    assert_eq!(
        agent.call(large()).assert_status("changed").result["size"],
        SIZE
    );
    assert!(peak(&mut agent) < before + SIZE / 4);
    agent.call(large()).assert_status("ok");
    assert_eq!(files.requests().len(), 3);
}
