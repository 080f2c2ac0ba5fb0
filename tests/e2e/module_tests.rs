//! `wexec test`: a module's cases, on a folder that stands for `/` and with scripted programs.

use wexec_tests::{Lab, Output, built, lab};

fn test(lab: &Lab, module: &str, cases: &str) -> Output {
    lab.write("tests.yml", cases);
    lab.wexec("test -m").arg(module).run()
}

/// The lines below a failed case's name.
#[track_caller]
fn failure(output: &Output, case: &str) -> String {
    let heading = format!("FAILED  {case} (");
    let mut lines = output.stdout.lines();
    assert!(
        lines.any(|line| line.starts_with(&heading)),
        "{case} must fail: {output}"
    );
    let below = lines.map_while(|line| line.strip_prefix("    "));
    below.collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_failures(output: &Output, expected: &[(&str, &str)]) {
    for (case, text) in expected {
        assert!(
            failure(output, case).contains(text),
            "{case} must say {text:?}: {output}"
        );
    }
    let failed = output
        .stdout
        .lines()
        .filter(|line| line.starts_with("FAILED"));
    let cases: std::collections::HashSet<_> = expected.iter().map(|(case, _)| case).collect();
    assert_eq!(failed.count(), cases.len(), "{output}");
    output.assert_code(2);
}

const MOTD: &str = r#"- name: replaces the message
  files:
    /etc/motd: {mode: "0640", content: "old\n"}
  args:
    path: /etc/motd
    text: |
      {{ one }}
      two
  expect:
    result: {changed: true}
    files:
      /etc/motd: {mode: "0640", content: "{{ one }}\ntwo\n"}
- name: needs its text
  args: {path: /etc/motd}
  expect: {error: text}
"#;

#[test]
fn the_file_gives_one_result_however_it_is_saved_and_cases_can_be_picked() {
    let (lab, motd) = (lab!(), built::guest("motd"));
    let crlf = MOTD.replace('\n', "\r\n");
    for saved in [
        MOTD,
        &crlf,
        &format!("\u{feff}{crlf}"),
        &format!("\n\n{}", MOTD.trim_end()),
    ] {
        let output = test(&lab, &motd, saved);
        let expected =
            "ok      replaces the message\nok      needs its text\n\n2 passed, 0 failed\n";
        assert_eq!(output.assert_code(0).stdout, expected);
    }
    let picked = |text| {
        lab.wexec("test /srv/work -k")
            .args([text, "-m", &motd])
            .current_dir("/")
            .run()
    };
    picked("message")
        .assert_code(0)
        .assert_says("1 passed, 0 failed, 1 filtered out");
    picked("absent")
        .assert_code(2)
        .assert_says("has \"absent\" in its name");
}

#[test]
fn a_failure_names_the_case_and_shows_what_was_expected_and_found() {
    let cases = r#"
- name: wrong
  args: {path: /etc/motd, text: "a\nb\e[2J\n"}
  expect:
    result: {changed: false, count: 1}
    files:
      /etc/motd: {content: "a\nc\n", mode: "0600"}
      /etc/issue: text
- name: no failure
  args: {path: /etc/motd, text: a}
  expect: {error: broken}
- name: a failure
  args: {path: /etc, text: a}
- name: another failure
  args: {path: /etc, text: a}
  expect: {error: broken}
"#;
    let output = test(&lab!(), &built::guest("motd"), cases);
    let expected = r#"result.changed: expected false, found true
result.count: expected 1, found no such key
/etc/issue: expected a file, found nothing
/etc/motd differs:
--- expected
+++ found
@@ -1,2 +1,2 @@
 a
-c
+b\u001b[2J
the mode of /etc/motd: expected 0600, found 0644"#;
    assert_eq!(failure(&output, "wrong"), expected);
    output.assert_says("FAILED  wrong (tests.yml:2)");
    assert_failures(
        &output,
        &[
            ("wrong", "differs"),
            ("no failure", "expected a failure"),
            ("a failure", "the call failed: cannot write /etc"),
            ("another failure", "expected a message with \"broken\""),
        ],
    );
}

#[test]
fn a_mistake_in_the_file_is_refused_with_its_line() {
    let (lab, motd) = (lab!(), built::guest("motd"));
    lab.wexec("test -m")
        .arg(&motd)
        .run()
        .assert_code(2)
        .assert_says("tests.yml: there is no such file");
    test(&lab, &motd, "[]")
        .assert_code(2)
        .assert_says("must be a list of cases");
    for (line, says) in [
        ("  expects: {}", "no key `expects`; did you mean `expect`?"),
        (
            "  expect: {changed: true}",
            "it takes result, error, files, actions",
        ),
        ("  files: {/a: {contents: x}}", "did you mean `content`?"),
        ("  files: {/a: {mode: 644}}", "octal digits in quotes"),
        ("  files: {/../a: x}", "absolute path"),
        (
            "  files: {/a: {state: absent, content: x}}",
            "cannot go with `content`",
        ),
        (
            "  programs: [{command: a, stdot: b}]",
            "did you mean `stdout`?",
        ),
        ("  programs: [{command: a, after: b}]", "`after` must be"),
        ("  programs: [{rc: 1}]", "needs a `command`"),
        ("  http: [{request: /a}]", "a method and a URL"),
        (
            "  http: [{request: GET http://a.test, sent: {status: 1}}]",
            "no key `status`",
        ),
        ("  skip: [all]", "only `second_run` and `check_mode`"),
        ("  name: b", "also on line 1; remove one"),
        ("- name: a", "an earlier case has this name"),
    ] {
        let output = test(&lab, &motd, &format!("- name: a\n{line}\n"));
        output
            .assert_code(2)
            .assert_says("tests.yml:2:")
            .assert_says(says);
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn no_path_or_link_leads_to_a_real_file() {
    let lab = lab!();
    lab.write("real/secret", "real");
    let cases = r#"
- name: sees nothing real
  files:
    /in: {link: /srv/work/real}
    /up: {link: ../../../../../srv/work/real}
  args:
    read: [/]
    steps: [exists /srv/work/real/secret, exists /in/secret, exists /up/secret, exists /../../../../srv, list /]
  expect:
    result: {answers: [false, false, false, false, [etc, in, root, tmp, up]]}
- name: starting files and writes stay inside
  files:
    /in: {link: /srv/work/real}
    /in/secret: start
  args:
    write: [/]
    steps: [write /in/new a, write /../../../../srv/work/real/up b, write relative c]
  expect:
    files: {/srv/work/real/secret: start, /srv/work/real/new: a, /srv/work/real/up: b, /root/relative: c}
- name: a fixed grant
  files: {/srv/work/jobs: {state: directory}}
  args: {job: a, steps: [write /srv/work/jobs/a x, write SCRATCH/a x]}
  expect: {files: {/srv/work/jobs/a: x}}
- name: grants still hold
  args: {write: [/etc/a], steps: [write /etc/b x]}
  expect: {error: "denied: changing /etc/b"}
"#;
    test(&lab, &built::guest("file-script"), cases).assert_code(0);
    let cases = r#"
- name: sends
  files: {/etc/a: text, /out: {link: /srv/work/real}}
  args: {src: /etc/a, dest: /out/secret}
  expect: {result: {changed: true}, files: {/srv/work/real/secret: text}}
"#;
    test(&lab, &built::guest("sender"), cases).assert_code(0);
    let left = lab.sh("find . -type f | sort; cat real/secret; find /tmp -name 'wexec-stage*'");
    assert_eq!(left, "./real/secret\n./tests.yml\nreal");
}

#[test]
fn the_free_checks_catch_careless_modules() {
    let lab = lab!();
    let cases = r#"
- name: swaps
  files: {/a: one, /b: two}
  args: {write: [/], steps: [rename /a /c, rename /b /a, rename /c /b]}
- name: moves
  files: {/a: one}
  args: {write: [/], steps: [rename /a /b]}
- name: reads what it wrote
  args: {write: [/], steps: [write /a x, read /a]}
- name: copies what it wrote
  files: {/a: old, /b: new}
  args: {write: [/], steps: [write /a new, copy /a /b]}
- name: opts out
  args: {write: [/], steps: [write /a x, read /a, remove /a]}
  skip: [check_mode, second_run]
- name: opts out of one
  args: {write: [/], steps: [write /a x, read /a, remove /a]}
  skip: [check_mode]
"#;
    assert_failures(
        &test(&lab, &built::guest("file-script"), cases),
        &[
            ("swaps", "second_run: /a must stay as it was"),
            ("swaps", "add `skip: [second_run]`"),
            ("moves", "second_run: the second run failed"),
            (
                "reads what it wrote",
                "check_mode: the real run succeeded, but check mode failed",
            ),
            (
                "copies what it wrote",
                "check mode would change /b, but the real run did not",
            ),
            (
                "opts out of one",
                "second_run: `changed`: expected false, found true; it changed /a",
            ),
        ],
    );
    let cases = r#"
- name: runs blindly
  args: {argv: [touch, made]}
  programs: [{command: touch made}]
- name: writes in a probe
  args: {argv: [sh, -c, touch /a]}
  programs: [{command: "sh -c 'touch /a'", files: {/a: ""}}]
"#;
    assert_failures(
        &test(&lab, &built::guest("launcher"), cases),
        &[
            ("runs blindly", "check_mode: check mode predicted nothing"),
            (
                "runs blindly",
                "second_run: the second run made the change `touch made`",
            ),
            ("writes in a probe", "check_mode: /a must stay as it was"),
        ],
    );
    let cases = r#"
- name: always says changed
  files: {/etc/a: text}
  args: {path: /etc/a, text: '{"changed": true}'}
"#;
    assert_failures(
        &test(&lab, &built::guest("raw-result"), cases),
        &[(
            "always says changed",
            "second_run: `changed`: expected false, found true",
        )],
    );
    assert!(!lab.exists("made") && !lab.exists("/a"));
}

#[test]
fn programs_answer_from_the_script_once_the_grants_allow_them() {
    let lab = lab!();
    let cases = r#"
- name: answers
  args: {argv: [echo, seen, a b], cwd: /etc}
  programs:
    - {command: echo seen *, stdout: any}
    - {command: [echo, seen, a b], stdout: "last\n"}
    - {command: echo seen *, stdout: later, after: /etc/a}
  expect: {result: {stdout: last}, actions: []}
- name: is not granted
  args: {argv: [rm, a]}
  programs: [{command: rm a}]
  expect: {error: "denied: running rm"}
- name: is not installed
  args: {argv: [echo, seen]}
  programs: [{command: echo, missing: true}]
  expect: {error: No such file}
- name: has no such folder
  args: {argv: [echo, seen], cwd: /usr}
  expect: {error: cannot enter /usr}
- name: unscripted
  args: {argv: [sh, -c, touch /srv/work/made]}
  expect: {error: ""}
- name: other input
  args: {argv: [echo, seen]}
  programs: [{command: echo seen, stdin: "a\n"}]
- name: other actions
  args: {argv: [touch, made]}
  programs: [{command: touch made}]
  expect: {actions: [touch other]}
"#;
    assert_failures(
        &test(&lab, &built::guest("launcher"), cases),
        &[
            (
                "unscripted",
                "programs:\n    - command: \"sh -c 'touch /srv/work/made'\"",
            ),
            ("other input", "does not fit: what was sent differs"),
            ("other actions", "-touch other\n+touch made"),
        ],
    );
    assert!(!lab.exists("made"));
}

#[test]
fn answers_can_differ_after_a_change() {
    let cases = r#"
- name: starts
  args: {name: app, state: started}
  programs:
    - {command: systemctl show -- app, stdout: "LoadState=loaded\nActiveState=inactive\n"}
    - {command: systemctl start -- app}
    - command: systemctl show -- app
      after: systemctl start -- app
      stdout: "LoadState=loaded\nActiveState=active\n"
  expect: {result: {changed: true}, actions: [systemctl start -- app]}
"#;
    let lab = lab!();
    test(&lab, "systemd_service", cases).assert_code(0);
    let output = test(
        &lab,
        "systemd_service",
        &cases.replace("=active", "=inactive"),
    );
    assert_failures(&output, &[("starts", "script that with `after`")]);
    let cases = r#"
- name: fails once it is there
  args: {url: "http://a.test/", dest: /etc/a, force: true}
  http:
    - {request: GET http://a.test, body: text}
    - {request: GET http://a.test, status: 500, after: /etc/a}
  expect: {files: {/etc/a: text}}
"#;
    assert_failures(
        &test(&lab, "get_url", cases),
        &[(
            "fails once it is there",
            "second_run: the second run failed",
        )],
    );
}

#[test]
fn servers_answer_from_the_script_once_the_grants_allow_them() {
    let cases = r#"
- name: follows a redirect
  args: {origin: "https://a.test", url: "https://a.test"}
  http:
    - {request: GET https://a.test, status: 302, headers: {location: "/b?c=d"}}
    - {request: "GET https://a.test/b?*", status: 404, json: {}}
  expect: {result: {status: 404}}
- name: is not granted
  args: {origin: "https://a.test", url: "https://a.test"}
  http: [{request: GET https://a.test, status: 302, headers: {location: "https://b.test"}}]
  expect: {error: "denied: reaching https://b.test"}
- name: is refused
  args: {origin: "https://a.test", url: "https://a.test"}
  http: [{request: GET https://a.test, missing: true}]
  expect: {error: Connection refused}
- name: unscripted
  args: {origin: "https://a.test", url: "https://a.test/b?c"}
- name: posts blindly
  args: {origin: "https://a.test", url: "https://a.test", method: POST}
  http: [{request: POST https://a.test}]
  expect: {actions: [POST https://a.test]}
- name: other header
  args: {origin: "https://a.test", url: "https://a.test"}
  http: [{request: GET https://a.test, sent: {headers: {X-Token: a}}}]
"#;
    assert_failures(
        &test(&lab!(), &built::guest("fetcher"), cases),
        &[
            (
                "unscripted",
                "http:\n    - request: \"GET https://a.test/b?c\"",
            ),
            ("posts blindly", "check mode predicted nothing"),
            ("posts blindly", "made the change `POST https://a.test/`"),
            (
                "other header",
                "the header X-Token: expected \"a\", found no such key",
            ),
        ],
    );
}

#[test]
fn an_ordinary_user_tests_owners_sources_and_validation_with_the_cases_environment() {
    let lab = lab!();
    lab.write("project/app.conf", "port = 80\n");
    let cases = r#"
- name: gives a file away
  env: {FOLDER: /etc}
  files:
    /etc/passwd: "app:x:900:900::/srv/app:/bin/sh\n"
    /etc/app.conf: {content: old, group: 50}
    /etc/shadow: {content: x, mode: "0000"}
  args: {src: app.conf, dest: $FOLDER/app.conf, owner: app, validate: check %s}
  programs: [{command: check /etc/*}]
  expect:
    result: {changed: true, owner: app}
    files:
      /etc/app.conf: {content: "port = 80\n", owner: 900, group: 50}
      /etc/shadow: {content: x, owner: root}
- name: knows no real user
  args: {src: app.conf, dest: /etc/a, owner: deploy}
  expect: {error: deploy}
- name: inherits no variable
  args: {src: app.conf, dest: ~/$MINE}
  expect: {files: {/root/$MINE: {mode: "0644"}}}
"#;
    lab.write("project/tests.yml", cases);
    let as_plain = [
        "--reuid=plain",
        "--regid=plain",
        "--clear-groups",
        "sh",
        "-c",
    ];
    (lab.program("setpriv").args(as_plain))
        .arg(r#"umask 077; exec "$0" test project -m copy"#)
        .arg(built::wexec())
        .env("MINE", "leaked")
        .run()
        .assert_code(0)
        .assert_says("3 passed");
}
