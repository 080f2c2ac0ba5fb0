//! The modules that edit text, where comparing them with Ansible's would not show enough.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;
use wexec_tests::{Call, lab};

#[test]
fn edits_at_once_lose_nothing() {
    let lab = lab!();
    lab.write("replace", "0\n1\n2\n3\n4\n5\n");
    let calls = (0..6).flat_map(|number| {
        let word = format!("word{number}");
        [
            ("blockinfile", json!({"path": "block", "marker": format!("{{mark}} {number}"), "block": word, "create": true})),
            ("replace", json!({"path": "replace", "regexp": format!("^{number}"), "replace": word})),
            ("ini_file", json!({"path": "ini", "section": "s", "option": word, "value": "1"})),
            ("cron", json!({"cron_file": "many", "user": "root", "name": number, "job": word})),
            ("authorized_key", json!({"user": "plain", "path": "/srv/work/keys", "manage_dir": false, "key": format!("ssh-rsa {word}")})),
            ("pam_limits", json!({"dest": "limits", "domain": word, "limit_type": "-", "limit_item": "core", "value": "0"})),
        ]
    });
    let mut by_module = BTreeMap::<_, Vec<_>>::new();
    for (module, arguments) in calls {
        by_module
            .entry(module)
            .or_default()
            .push(Call::new(module, arguments));
    }
    let mut agent = lab.connect("local");
    for calls in by_module.into_values() {
        for outcome in agent.call_at_once(calls) {
            outcome.assert_status("changed");
        }
    }
    for file in [
        "block",
        "replace",
        "ini",
        "/etc/cron.d/many",
        "keys",
        "limits",
    ] {
        assert_eq!(lab.read(file).matches("word").count(), 6, "{file}");
    }
}

#[test]
fn a_file_saved_on_windows_is_understood_and_keeps_its_other_bytes() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let saved = |text: &str| {
        [
            b"\xef\xbb\xbf",
            text.replace('\n', "\r\n").as_bytes(),
            b"# \xff",
        ]
        .concat()
    };
    for (module, arguments, old, new) in [
        (
            "ini_file",
            json!({"path": "f", "section": "s", "option": "a", "value": "2"}),
            "[s]\na=1\n",
            "[s]\na = 2\n",
        ),
        (
            "blockinfile",
            json!({"path": "f", "marker": "{mark}", "block": "b"}),
            "BEGIN\na\nEND\n",
            "BEGIN\nb\nEND\n",
        ),
        (
            "replace",
            json!({"path": "f", "regexp": "^a", "replace": "b"}),
            "a\na\n",
            "b\nb\n",
        ),
        (
            "lineinfile",
            json!({"path": "f", "regexp": r"^a\s*$", "state": "absent"}),
            "a\nab\n",
            "ab\n",
        ),
    ] {
        lab.write("f", saved(old));
        for status in ["changed", "ok"] {
            agent
                .call(Call::new(module, arguments.clone()))
                .assert_status(status);
            assert_eq!(lab.read_bytes("f"), saved(new), "{module}");
        }
    }
}

#[test]
fn a_value_never_becomes_a_second_entry() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let key = |name: &str, value: &str| json!({"user": "plain", "path": "f", "key": "ssh-rsa AAAA", name: value});
    for (module, arguments, message) in [
        (
            "cron",
            json!({"name": "a", "job": "a\n* * * * * b"}),
            "one line",
        ),
        (
            "cron",
            json!({"name": "a", "job": "a", "hour": "1 2"}),
            "one word",
        ),
        (
            "ini_file",
            json!({"path": "f", "option": "a", "value": "1\nb=2"}),
            "indented",
        ),
        (
            "blockinfile",
            json!({"path": "f", "marker": "{mark}", "block": "END", "create": true}),
            "another `marker`",
        ),
        (
            "authorized_key",
            key("comment", "a\nssh-rsa BBBB"),
            "one line",
        ),
        (
            "authorized_key",
            key("key_options", "no-pty ssh-rsa BBBB"),
            "double quotes",
        ),
    ] {
        agent
            .call(Call::new(module, arguments))
            .assert_status("failed")
            .assert_says(message);
    }
    assert!(!lab.exists("f"));
    for status in ["changed", "ok"] {
        let continued = json!({"path": "f", "section": "s", "option": "a", "value": "1\n  2"});
        agent
            .call(Call::new("ini_file", continued))
            .assert_status(status);
        assert_eq!(lab.read("f"), "\n[s]\na = 1\n  2\n");
    }
}

#[test]
fn a_users_link_does_not_steer_authorized_key() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let mut add = |follow: bool| {
        let arguments = json!({"user": "plain", "key": "ssh-rsa AAAA a", "follow": follow});
        agent.call(Call::new("authorized_key", arguments))
    };
    lab.write("other/authorized_keys", "private\n");
    let state = || lab.sh("stat -c '%a %U' other other/*; cat other/*");
    let before = state();
    for (target, link) in [
        ("other", ".ssh"),
        ("other/authorized_keys", ".ssh/authorized_keys"),
    ] {
        lab.sh(&format!("cd ~plain; rm -rf .ssh; mkdir -p $(dirname {link}); ln -s /srv/work/{target} {link}; chown -h plain {link}"));
        add(false)
            .assert_status("failed")
            .assert_says("follow=true");
        assert_eq!(state(), before);
    }
    add(true).assert_status("changed");
    assert_eq!(
        lab.read("other/authorized_keys"),
        "private\nssh-rsa AAAA a\n"
    );
}

#[test]
fn keys_come_from_a_url_and_an_error_page_removes_none() {
    let lab = lab!();
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/keys", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (status, body) in [(200, "ssh-rsa AAAA a\r\nssh-rsa BBBB b\r\n"), (404, "")] {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            write!(
                stream,
                "HTTP/1.1 {status} Some\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    for status in ["changed", "failed"] {
        lab.module(
            "authorized_key",
            json!({"user": "plain", "key": url, "exclusive": true}),
        )
        .assert_status(status);
        assert_eq!(
            lab.sh("cat ~plain/.ssh/authorized_keys"),
            "ssh-rsa AAAA a\nssh-rsa BBBB b\n"
        );
    }
}

#[test]
fn a_crontab_is_backed_up_and_one_that_cannot_be_listed_is_left_alone() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    lab.sh("echo '1 * * * * old' | crontab -");
    let add = |name: &str| Call::new("cron", json!({"name": name, "job": "new", "backup": true}));
    let added = agent.call(add("a"));
    assert_eq!(
        lab.read(added["backup_file"].as_str().unwrap()),
        "1 * * * * old\n"
    );

    lab.write(
        "bin/crontab",
        "#!/bin/sh\n[ $1 = -l ] || touch /srv/work/written\necho 'I/O error' >&2; exit 1\n",
    );
    lab.sh("chmod +x bin/crontab");
    agent
        .call(add("b").env("PATH", "/srv/work/bin:/usr/bin"))
        .assert_status("failed")
        .assert_says("I/O error");
    assert!(!lab.exists("written"));
}

#[test]
fn replace_looks_around_in_a_large_file() {
    let lab = lab!();
    lab.sh("seq 300000 > f");
    lab.module(
        "replace",
        json!({"path": "f", "regexp": r"(?<=30000)0\b(?=\n\Z)", "replace": "x"}),
    )
    .assert_status("changed");
    assert_eq!(lab.sh("tail -n 2 f"), "299999\n30000x\n");
}

#[test]
fn edits_at_once_of_a_crontab_or_through_a_link_lose_nothing() {
    let lab = lab!();
    lab.sh("touch real; ln -s real link.ini");
    let names = Vec::from_iter((10..22).map(|number| format!("n{number}")));
    let job = |name| Call::new("cron", json!({"name": name, "job": name}));
    let option = |name| {
        let args = json!({"path": "/srv/work/link.ini", "option": name, "value": "1"});
        Call::new("ini_file", args)
    };
    let calls = names.iter().flat_map(|name| [job(name), option(name)]);
    for outcome in lab.connect("local").call_at_once(calls) {
        outcome.assert_status("changed");
    }
    for text in [lab.sh("crontab -l"), lab.read("link.ini")] {
        assert!(names.iter().all(|name| text.contains(name)), "{text}");
    }
}
