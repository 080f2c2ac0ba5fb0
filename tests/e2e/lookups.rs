//! Lookups that the engine answers, and the controller's files in a form.

use serde_json::json;
use wexec_tests::web::{Server, make_certificates};
use wexec_tests::{Lab, Output, lab};

fn play(lab: &Lab, flags: &str, tasks: &[serde_json::Value]) -> Output {
    let play =
        json!([{"hosts": "web1", "gather_facts": false, "ignore_errors": true, "tasks": tasks}]);
    lab.write("play.yml", play.to_string());
    lab.wexec(&format!("play play.yml -i web1,web2 -u deploy {flags}"))
        .run()
}

fn show(expression: &str) -> serde_json::Value {
    json!({"debug": {"msg": format!("{{{{ {expression} }}}}")}})
}

#[test]
fn url_fetches_on_the_controller_and_gives_data() {
    let lab = lab!();
    make_certificates(&lab);
    let server = Server::https(&lab, "server");
    let text = "a\r\n{{ 1 }}\n\nsesame\rd\n";
    let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    let tasks = [
        "query('url', u ~ '/text/' ~ hex, u, ca_path='ca.pem')",
        "lookup('url', u ~ '/text/' ~ hex, split_lines=false, validate_certs=false)",
        "lookup('url', u ~ '/to/302/' ~ u, ca_path='ca.pem', use_proxy=false)",
        "'sesame' in query('url', u ~ '/text/' ~ hex, ca_path='ca.pem', username='ann', \
         password='sesame', force_basic_auth=true, headers={'X-Token': 't'})",
        "lookup('url', u)",
        "lookup('url', u ~ '/to/302/' ~ u, ca_path='ca.pem', follow_redirects='none')",
        "lookup('url', u ~ '/silent', ca_path='ca.pem', timeout=0.5)",
        "lookup('url', u ~ '/short', ca_path='ca.pem')",
        "lookup('url', u, unix_socket='s')",
    ];
    let mut tasks = Vec::from(tasks.map(show));
    tasks.push(show("lookup('url', u)"));
    tasks[9]["vars"] = json!({"ansible_lookup_url_ca_path": "ca.pem"});
    let flags = format!("-e u={} -e hex={hex}", server.url);

    play(&lab, &format!("--syntax-check {flags}"), &tasks).assert_code(0);
    assert!(server.requests().is_empty());
    let results = play(&lab, &format!("--json --check {flags}"), &tasks).results();
    let lines = json!(["a", "{{ 1 }}", "", "sesame", "d", "hello"]);
    for (result, wanted) in (results.iter()).zip([lines, json!(text), json!("hello"), json!(true)])
    {
        assert_eq!(result.assert_status("ok")["msg"], wanted);
    }
    let login = &server.requests()[5];
    assert!(login.contains("x-token: t") && login.contains("authorization: basic"));
    let failures = [
        "certificate",
        "answered with the status 302",
        "no answer from",
        "no answer from",
        "no argument 'unix_socket'",
        "ansible_lookup_url_ca_path is not supported",
    ];
    assert_eq!(results.len(), tasks.len());
    for (result, why) in results[4..].iter().zip(failures) {
        result.assert_says(why);
    }
}

#[test]
fn url_takes_its_defaults_from_the_configuration() {
    let lab = lab!();
    make_certificates(&lab);
    let server = Server::https(&lab, "server");
    lab.sh("chmod o-w .");
    lab.write(
        "ansible.cfg",
        "[url_lookup]\nca_path = ca.pem\nagent = ours\nfollow_redirects = none\ntimeout = 30\n\
         force = yes\nforce_basic_auth = True\nuse_netrc = no",
    );
    let tasks = [
        "lookup('url', u, username='ann', password='sesame')",
        "lookup('url', u ~ '/to/302/' ~ u)",
        "lookup('url', u ~ '/to/302/' ~ u, follow_redirects='all')",
    ];
    let results = play(
        &lab,
        &format!("--json -e u={}", server.url),
        &tasks.map(show),
    )
    .results();
    assert_eq!(results[0].assert_status("ok")["msg"], "hello");
    results[1].assert_says("answered with the status 302");
    assert_eq!(results[2].assert_status("ok")["msg"], "hello");
    let first = &server.requests()[0];
    for header in [
        "user-agent: ours",
        "authorization: basic",
        "cache-control: no-cache",
    ] {
        assert!(first.contains(header), "{first}");
    }
}

#[test]
fn url_keeps_bytes_that_are_not_utf8() {
    let lab = lab!();
    make_certificates(&lab);
    let server = Server::https(&lab, "server");
    let task = show("lookup('url', u ~ '/text/ff0061', ca_path='ca.pem') | b64encode");
    let results = play(&lab, &format!("--json -e u={}", server.url), &[task]).results();
    assert_eq!(results[0].assert_status("ok")["msg"], "/wBh");
}

#[test]
fn inventory_hostnames_matches_patterns() {
    let lab = lab!();
    let task = show(
        "[q('inventory_hostnames', 'all', '!web1'), q('inventory_hostnames', 'db'), hostvars.web2.all]",
    );
    lab.write(
        "vars.yml",
        "all: \"{{ lookup('inventory_hostnames', 'all') }}\"",
    );
    let result = play(&lab, "--json -e @vars.yml", &[task]).result("web1");
    assert_eq!(result["msg"], json!([["web2"], [], "web1,web2"]));
}

#[test]
fn a_multipart_form_carries_files_of_the_controller_only() {
    let lab = lab!();
    let server = Server::http(&lab);
    lab.sh("mkdir files; printf 'one\\ntwo' > files/a.txt");
    let post = |name: &str, remote_src: bool| {
        let body = json!({name: {"filename": "a.txt", "multipart_encoding": "7or8bit"}});
        json!({"uri": {"url": server.url, "method": "POST", "body_format": "form-multipart",
            "body": body, "remote_src": remote_src}})
    };
    let tasks = [post("f", false), post("f", true), post("f\r\nX: 1", false)];
    let results = play(&lab, "--json", &tasks).results();
    results[0].assert_status("ok");
    results[1].assert_says("`filename` on the target is not supported");
    results[2].assert_says("no control character");
    let requests = server.requests();
    assert_eq!(requests.len(), 1);
    assert!(requests[0].contains("name=\"f\"; filename=\"a.txt\"\r\n\r\none\ntwo\r\n--"));
}

#[test]
fn config_gives_the_settings_and_refuses_a_name_that_wexec_does_not_know() {
    let lab = lab!();
    lab.sh("chmod o-w .");
    lab.write("ansible.cfg", "[defaults]\nroles_path = a:b\nforks = 9\n");
    let tasks = [
        "q('config', 'DEFAULT_ROLES_PATH', 'DEFAULT_FORKS', 'DEFAULT_BECOME_USER', 'DEFAULT_LOG_PATH')",
        "lookup('config', 'COLOR_OK', on_missing='skip')",
    ];
    let results = play(&lab, "--json", &tasks.map(show)).results();
    let wanted = json!([["/srv/work/a", "/srv/work/b"], 9, "root", null]);
    assert_eq!(results[0]["msg"], wanted);
    (results[1].assert_status("failed")).assert_says("no setting 'COLOR_OK'");
}

#[test]
fn filetree_lists_folders_before_their_content_and_keeps_the_first_of_a_name() {
    let lab = lab!();
    lab.sh("mkdir -p files/one/z two/z; cd files/one; echo hi >f; chmod 640 f; ln -s z link");
    lab.sh("touch files/one/z/.g two/f two/z/h; mkfifo two/pipe");
    let tasks = [show(
        "q('community.general.filetree', 'one/', 'none', 'two')",
    )];
    let results = play(&lab, "--json", &tasks).results();
    let entries = results[0]["msg"].as_array().unwrap();
    let brief = |entry: &serde_json::Value| json!([entry["path"], entry["state"], entry["src"]]);
    let wanted = json!([
        ["link", "link", "z"],
        ["z", "directory", null],
        ["f", "file", "/srv/work/files/one/f"],
        ["z/.g", "file", "/srv/work/files/one/z/.g"],
        ["z/h", "file", "/srv/work/two/z/h"],
    ]);
    assert_eq!(json!(Vec::from_iter(entries.iter().map(brief))), wanted);
    let about = ["root", "mode", "size", "owner"].map(|key| &entries[2][key]);
    let owner = lab.sh("stat -c %U files/one/f");
    let wanted = json!(["/srv/work/files/one/", "0640", 3, owner.trim()]);
    assert_eq!(json!(about), wanted);
}
