//! Files as they are on real machines, and writes that go wrong.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;
use wexec_tests::{Call, Lab, Outcome, Signal, built, lab};

fn add_line(lab: &Lab, path: &str) -> Outcome {
    lab.module("lineinfile", json!({"path": path, "line": "new"}))
}

#[test]
fn a_link_is_edited_through_and_replaced_by_copy_unless_it_follows() {
    let lab = lab!();
    lab.sh("echo old >/srv/real; ln -s /srv/real link");
    add_line(&lab, "link").assert_status("changed");
    assert_eq!(lab.sh("test -L link; cat /srv/real"), "old\nnew\n");
    lab.module(
        "copy",
        json!({"dest": "link", "content": "a", "follow": true}),
    );
    assert_eq!(lab.sh("test -L link; cat /srv/real"), "a");
    lab.module("copy", json!({"dest": "link", "content": "b"}));
    assert_eq!(lab.sh("test ! -L link; cat link /srv/real"), "ba");
}

#[test]
fn a_bind_mounted_file_is_overwritten_only_with_unsafe_writes() {
    let lab = lab!();
    lab.sh("mkdir d; echo old >real; touch d/f; mount --bind real d/f");
    add_line(&lab, "d/f")
        .assert_status("failed")
        .assert_says("unsafe_writes=true");
    assert_eq!(lab.sh("cat real; ls -A d"), "old\nf\n");
    lab.module(
        "lineinfile",
        json!({"path": "d/f", "line": "new", "unsafe_writes": true}),
    )
    .assert_status("changed");
    assert_eq!(lab.sh("cat real; ls -A d"), "old\nnew\nf\n");
}

#[test]
fn owner_mode_acl_and_xattrs_survive() {
    let lab = lab!();
    lab.sh(
        "mkdir d; echo old | tee d/rich >d/bare; chown deploy:plain d/rich; chmod 2750 d/rich
        setfacl -m u:asker:r d/rich; setfattr -n trusted.note -v kept d/rich
        setfacl -d -m u:plain:rw d",
    );
    let attributes = || lab.sh("stat -c '%a %U %G' d/*; getfacl d/*; getfattr -d -m - d/*");
    let before = attributes();
    assert!(before.contains("user:asker:r") && before.contains("kept"));
    for path in ["d/rich", "d/bare"] {
        add_line(&lab, path).assert_status("changed");
        lab.module("copy", json!({"dest": path, "content": "x"}))
            .assert_status("changed");
    }
    assert_eq!(attributes(), before);
}

#[test]
fn untouched_lines_stay_byte_for_byte() {
    let lab = lab!();
    let around = |line: &[u8]| [b"\xef\xbb\xbfa\r\ncaf\xe9 \xff\r\n\r\n", line, b"no end"].concat();
    lab.write("f", around(b"port=1\n"));
    lab.module(
        "lineinfile",
        json!({"path": "f", "regexp": "^port=", "line": "port=2"}),
    )
    .assert_status("changed");
    assert_eq!(lab.read_bytes("f"), around(b"port=2\n"));
}

#[test]
fn names_need_not_be_utf_8() {
    let lab = lab!();
    lab.write(OsStr::from_bytes(b"from/caf\xe9"), b"\xff");
    for remote in [false, true] {
        lab.module(
            "copy",
            json!({"src": "from/", "dest": "to", "remote_src": remote}),
        )
        .assert_status("changed");
        assert_eq!(lab.read_bytes(OsStr::from_bytes(b"to/caf\xe9")), b"\xff");
        lab.module("file", json!({"path": "to", "state": "absent"}));
        assert!(!lab.exists("to"));
    }
}

#[test]
fn a_full_disk_or_a_failed_validation_leaves_the_old_file_and_no_draft() {
    let lab = lab!();
    lab.sh("mkdir d; mount -t tmpfs -o size=64k none d; echo old >d/f; head -c 1M /dev/zero >big");
    for (arguments, message) in [
        (
            json!({"src": "big", "dest": "d/f", "backup": true}),
            "No space left",
        ),
        (json!({"src": "big", "dest": "d/new"}), "No space left"),
        (
            json!({"content": "bad", "dest": "d/f", "validate": "grep good %s"}),
            "validate",
        ),
    ] {
        let outcome = lab.module("copy", arguments);
        outcome.assert_status("failed").assert_says(message);
        assert_eq!(outcome["changed"], false);
        assert_eq!(lab.sh("cat d/f; ls -A d"), "old\nf\n");
    }
}

#[test]
fn thirty_edits_at_once_give_thirty_lines() {
    let lab = lab!();
    let names = Vec::from_iter((10..40).map(|number| format!("web{number}")));
    let lines = names.join("\n") + "\n";
    let edit = |path, line| {
        Call::new(
            "lineinfile",
            json!({"path": path, "line": line, "create": true}),
        )
    };
    let edits = names.iter().map(|name| edit("/srv/work/one", name));
    for outcome in lab.connect("deploy@web1").call_at_once(edits) {
        outcome.assert_status("changed");
    }
    assert_eq!(lab.sh("sort one"), lines);

    let start = |name| {
        let arguments = format!("path=/srv/work/many line={name} create=true");
        lab.wexec(&format!(
            "run all -i {name}, -u deploy -m lineinfile -a '{arguments}'"
        ))
        .spawn()
    };
    for running in Vec::from_iter(names.iter().map(start)) {
        running.wait().assert_code(0);
    }
    assert_eq!(lab.sh("sort many"), lines);
    assert_eq!(lab.logins(), 31);
}

#[test]
fn calls_that_race_to_create_a_file_lose_no_line() {
    const FILES: usize = 1000;
    let lab = lab!();
    lab.sh("mkdir -m 777 new");
    let edit = |number: usize| {
        let path = format!("/srv/work/new/{}", number / 3);
        let line = number.to_string();
        Call::new(
            "lineinfile",
            json!({"path": path, "line": line, "create": true}),
        )
    };
    lab.connect("local").call_at_once((0..3 * FILES).map(edit));
    assert_eq!(lab.sh("cat new/* | wc -l").trim(), (3 * FILES).to_string());
}

#[test]
fn calls_that_race_to_remove_a_tree_all_succeed() {
    let lab = lab!();
    lab.sh("for n in $(seq 0 299); do echo old/$n/a/b old/$n/c/d; done | xargs mkdir -p");
    let remove = |number: usize| {
        let path = format!("/srv/work/old/{}", number / 3);
        Call::new("file", json!({"path": path, "state": "absent"}))
    };
    for outcome in lab.connect("local").call_at_once((0..900).map(remove)) {
        assert_ne!(outcome.status, "failed", "{}", outcome.msg());
    }
    assert_eq!(lab.sh("ls old"), "");
}

#[test]
fn a_secret_is_never_readable_by_others() {
    let lab = lab!();
    lab.sh(
        "mkdir d; head -c 16M /dev/zero >secret; echo old | tee real d/mounted >d/old
        mount --bind real d/mounted",
    );
    let (done, mut seen) = (AtomicBool::new(false), false);
    let watch = || {
        while !done.load(Ordering::Relaxed) {
            for found in fs::read_dir("d")
                .unwrap()
                .flat_map(|entry| entry?.metadata())
            {
                let holds_secret = found.len() > 4;
                seen |= holds_secret;
                assert!(!holds_secret || found.mode() & 0o077 == 0, "{found:?}");
            }
            thread::sleep(Duration::from_micros(100));
        }
    };
    let outcomes = thread::scope(|scope| {
        scope.spawn(|| lab.inside(watch));
        let copies = scope.spawn(|| {
            ["d/new", "d/old", "d/mounted"].map(|dest| {
                let arguments = json!({
                    "src": "secret", "dest": dest, "mode": "0600", "unsafe_writes": true,
                    "validate": "sh -c 'find $0 -perm 600 | grep .' %s",
                });
                lab.module("copy", arguments)
            })
        });
        let outcomes = copies.join();
        done.store(true, Ordering::Relaxed);
        outcomes.unwrap()
    });
    for outcome in outcomes {
        outcome.assert_status("changed");
    }
    assert!(seen);
}

#[test]
fn a_fifo_or_a_device_is_refused_at_once() {
    let lab = lab!();
    lab.sh("mkfifo fifo; mknod zero c 1 5");
    let mut agent = lab.connect("local");
    for (path, kind) in [("fifo", "FIFO"), ("zero", "device")] {
        for (module, arguments) in [
            ("slurp", json!({"src": path})),
            ("lineinfile", json!({"path": path, "line": "x"})),
            ("copy", json!({"dest": path, "content": "x"})),
            (
                "copy",
                json!({"src": path, "dest": "new", "remote_src": true}),
            ),
        ] {
            let outcome = agent.call(Call::new(module, arguments));
            outcome.assert_status("failed").assert_says(kind);
        }
        agent
            .call(Call::new("stat", json!({"path": path})))
            .assert_status("ok");
    }
    lab.sh("test -p fifo; test -c zero; test ! -e new");
}

#[test]
fn slurp_fails_on_a_file_that_no_result_can_hold() {
    let lab = lab!();
    for (size, message) in [("128M", "`result`"), ("900M", "too large for a result")] {
        lab.sh(&format!("truncate -s {size} big"));
        let outcome = lab.module("slurp", json!({"src": "big"}));
        outcome.assert_status("failed").assert_says(message);
        assert!(outcome["content"].is_null());
    }
}

#[test]
fn a_file_is_sent_to_the_controller_once() {
    let lab = lab!();
    lab.sh("head -c 3000001 /dev/urandom >theirs");
    let arguments = json!({"src": "/srv/work/theirs", "dest": "/srv/work/ours"});
    let send = Call::new(&built::guest("sender"), arguments);
    let mut agent = lab.connect("deploy@web1");
    agent
        .call(send.clone().with("check", true))
        .assert_status("changed");
    assert!(!lab.exists("ours"));
    let sent = agent.call(send.clone());
    assert_eq!(
        sent.assert_status("changed")["effects"][0]["effect"],
        "send"
    );
    lab.sh("cmp theirs ours");
    agent.call(send.clone()).assert_status("ok");
    lab.sh(": >theirs");
    agent.call(send).assert_status("changed");
    assert_eq!(lab.read("ours"), "");
}

/// The agent of `localhost` is the controller's only child.
fn child_of(parent: u32) -> Option<rustix::process::Pid> {
    std::fs::read_dir("/proc")
        .ok()?
        .flatten()
        .find_map(|process| {
            let id: i32 = process.file_name().to_str()?.parse().ok()?;
            let stat = std::fs::read_to_string(process.path().join("stat")).ok()?;
            let its_parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?;
            rustix::process::Pid::from_raw(id).filter(|_| its_parent.parse() == Ok(parent))
        })
}

#[test]
fn a_killed_copy_leaves_the_old_file_or_the_new() {
    let lab = lab!();
    let (old, new) = (vec![b'o'; 1 << 20], vec![b'n'; 2 << 20]);
    lab.write("new", &new);
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let copy = || lab.wexec("run localhost -m copy -a 'src=new dest=d/f'");
    copy().args(["--check"]).run().assert_code(0);
    lab.write("d/f", &old);
    let start = Instant::now();
    copy().run().assert_code(0);
    let mut until_replaced = start.elapsed();
    let (mut replaced, mut agents_killed) = (0, 0);
    for round in 0..400 {
        if agents_killed == 200 {
            break;
        }
        lab.write("d/f", &old);
        let (begun, running) = (Instant::now(), copy().spawn());
        let share = 0.7 + f64::from(random.next_u32() % 600) / 1000.0;
        let mut agent = None;
        while begun.elapsed() < until_replaced.mul_f64(share) {
            agent = agent.or_else(|| child_of(running.id()));
            thread::sleep(std::time::Duration::from_micros(200));
        }
        match agent {
            Some(agent) => drop(rustix::process::kill_process(agent, Signal::KILL)),
            None => running.signal(Signal::KILL),
        }
        agents_killed += u32::from(agent.is_some());
        running.wait();
        let found = lab.read_bytes("d/f");
        assert!(
            found == old || found == new,
            "round {round}: {} bytes",
            found.len()
        );
        replaced += u32::from(found == new);
        // This keeps the kills around the moment of replacement, however busy the machine is.
        until_replaced = until_replaced.mul_f64(if found == new { 0.9 } else { 1.1 });
    }
    assert_eq!(agents_killed, 200);
    assert!((20..=180).contains(&replaced), "{replaced} were replaced");
    copy().run().assert_code(0);
    assert!(lab.read_bytes("d/f") == new);
}

#[test]
fn a_folder_of_many_files_is_copied_and_then_mended() {
    let lab = lab!();
    for index in 0..600 {
        lab.write(
            format!("tree/d{}/f{index}", index % 7),
            format!("{index:05}").repeat(400 + index),
        );
    }
    lab.write("tree/d3/large", vec![b'x'; 3 << 20]);
    let copy = || lab.module("copy", json!({"src": "tree/", "dest": "out"}));
    copy().assert_status("changed");
    lab.sh("diff -r tree out");
    copy().assert_status("ok");

    lab.sh("rm out/d2/f2 out/d6/f6; echo more >> out/d4/f4; sed -i s/5/6/ out/d5/f5");
    let mended = copy();
    lab.sh("diff -r tree out");
    assert_eq!(mended["effects"].as_array().map(Vec::len), Some(4));
}

#[test]
fn files_that_travel_together_keep_their_own_bytes() {
    let lab = lab!();
    // Together they are more than goes with a call.
    let text = |index: usize| format!("{index:04}\n").repeat(4000 + index);
    for index in 10..50 {
        lab.write(format!("tree/f{index}"), text(index));
    }
    let join = json!({"src": "tree", "dest": "joined", "remote_src": false, "regexp": "[^3]$"});
    lab.module("assemble", join).assert_status("changed");
    lab.sh("cat tree/f?[!3] | cmp - joined");

    lab.sh("cp -r tree out; sed -i s/0/x/ out/f?[!3]");
    let rehearsal = lab.wexec("run localhost -m copy -C -D --json");
    let output = rehearsal.args(["-a", "src=tree/ dest=out"]).run();
    let rehearsed = output.assert_code(0).result("localhost");
    let diffs = rehearsed["diff"].as_array().into_iter().flatten();
    let shown = diffs.map(|diff| diff["after"].as_str().map(str::to_owned));
    let differing = (10..50).filter(|index| index % 10 != 3);
    assert!(shown.eq(differing.map(|index| Some(text(index)))));
    lab.sh("grep -q x out/f49");

    let copied = lab.module("copy", json!({"src": "tree/", "dest": "out"}));
    lab.sh("diff -r tree out");
    assert_eq!(copied["effects"].as_array().map(Vec::len), Some(36));
}

/// Runs these tasks on the controller, and expects all to succeed.
fn play(lab: &Lab, tasks: &str) {
    let site = format!("- hosts: localhost\n  gather_facts: false\n  tasks:\n{tasks}\n");
    lab.write("site.yml", site);
    lab.wexec("play site.yml").run().assert_code(0);
}

#[test]
fn a_fifo_or_a_socket_as_a_source_is_refused_before_anything_is_written() {
    let lab = lab!();
    lab.sh("mkdir tree out; echo a >tree/a; mkfifo fifo tree/fifo.yml");
    let _socket =
        lab.inside(|| std::os::unix::net::UnixListener::bind("/srv/work/socket").unwrap());
    for (module, arguments) in [
        ("copy", "src=fifo dest=out/f"),
        ("copy", "src=socket dest=out/f"),
        ("copy", "src=tree dest=out"),
        ("copy", "src=tree dest=out remote_src=true"),
        ("template", "src=fifo dest=out/f"),
        ("script", "fifo"),
        ("unarchive", "src=fifo dest=out"),
        ("unarchive", "src=fifo dest=out remote_src=true"),
        ("assemble", "src=tree dest=out/f remote_src=false"),
        ("fetch", "src=fifo dest=out"),
        ("include_vars", "file=fifo"),
        ("include_vars", "dir=tree"),
        ("debug", "msg={{lookup('file','fifo')}}"),
    ] {
        let wexec = lab
            .wexec("run localhost")
            .args(["-m", module, "-a", arguments]);
        wexec.run().assert_code(2).assert_says("not a regular file");
    }
    assert_eq!(lab.sh("ls -A out"), "");
}

#[test]
fn stat_starts_file_only_if_the_playbook_could_read_the_type() {
    let lab = lab!();
    lab.write(
        "bin/file",
        "#!/bin/sh\ntouch /srv/work/asked; echo 'a/b; charset=c'\n",
    );
    lab.write("plain.j2", "{{ found.stat.size }}");
    lab.write("outer.j2", "{% include 'telling.j2' %}");
    lab.write("telling.j2", "{{ found.stat.charset }}");
    lab.write("more.yml", "- debug: var=found\n");
    lab.write("group_vars/all.yml", "size: '{{ found.stat.size }}'\n");
    lab.sh("chmod +x bin/file");
    let stat = "  - stat: path=/etc/passwd
    register: found
    environment: {PATH: '/srv/work/bin:/usr/bin'}";
    let is_asked = |reader: &str| {
        lab.sh("rm -f asked");
        play(&lab, &format!("{stat}\n  - {reader}"));
        lab.exists("asked")
    };
    for (reader, expected) in [
        (
            "assert: {that: [found.stat.exists, \"found['stat']['isreg']\", size > 0]}",
            false,
        ),
        ("template: src=plain.j2 dest=out", false),
        ("assert: {that: found.stat.mimetype == 'a/b'}", true),
        (
            "assert: {that: \"found.stat['mime' ~ 'type'] == 'a/b'\"}",
            true,
        ),
        (
            "copy: {content: '{{ found.stat | to_json }}', dest: out}",
            true,
        ),
        ("template: src=telling.j2 dest=out", true),
        ("template: src=outer.j2 dest=out", true),
        ("include_tasks: more.yml", true),
        ("include_tasks: \"{{ 'more' }}.yml\"", true),
        ("debug: var=hostvars.localhost", true),
    ] {
        assert_eq!(is_asked(reader), expected, "{reader}");
    }
    lab.write("group_vars/all.yml", "kind: '{{ found.stat.mimetype }}'\n");
    assert!(is_asked("assert: {that: kind == 'a/b'}"));
}

#[test]
fn fetch_spells_out_the_home_folder() {
    let lab = lab!();
    lab.write("/home/deploy/f", "text");
    play(&lab, "  - fetch: src=~deploy/f dest=none/../got");
    assert_eq!(lab.read("got/localhost/home/deploy/f"), "text");
    assert!(!lab.exists("none"));
}

#[test]
fn recurse_ends_in_a_loop_of_links() {
    let lab = lab!();
    lab.sh("mkdir -p d/e; touch d/e/f; ln -s .. d/e/up; ln -s $PWD/d d/top; ln -s self d/self");
    let arguments = json!({"path": "d", "recurse": true, "owner": "deploy"});
    lab.module("file", arguments).assert_status("changed");
    assert_eq!(lab.sh("find d ! -user deploy"), "");
}

#[test]
fn a_tree_that_holds_wexecs_own_folder_is_copied_without_it() {
    let lab = lab!();
    lab.sh("mkdir -p home/.wexec a b; touch home/.wexec/f home/x home/y; tar -cf home.tar home");
    for (module, src, dest) in [("copy", "home", "a"), ("unarchive", "home.tar", "b")] {
        let outcome = lab.module(module, json!({"src": src, "dest": dest}));
        outcome.assert_status("changed");
        assert_eq!(lab.sh(&format!("ls -A {dest}/home")), "x\ny\n");
    }
}

/// No table has this, since Ansible leaves a stray temporary file the second time.
#[test]
fn a_hard_link_to_a_link_is_a_link_unless_it_is_followed() {
    let lab = lab!();
    lab.sh("echo text >f; ln -s f link");
    let arguments = json!({"src": "link", "dest": "other", "state": "hard", "follow": false});
    for status in ["changed", "ok"] {
        lab.module("file", arguments.clone()).assert_status(status);
        assert_eq!(lab.sh("readlink other"), "f\n");
    }
}

#[test]
fn a_copied_link_to_a_special_file_leaves_that_file_alone() {
    let lab = lab!();
    lab.sh("mkdir src; touch src/a; mkfifo -m 666 special; ln -s $PWD/special src/masked");
    let arguments = json!({"src": "src/", "dest": "d", "mode": "0600"});
    for status in ["changed", "ok"] {
        lab.module("copy", arguments.clone()).assert_status(status);
    }
    assert_eq!(lab.sh("stat -Lc %a d/a d/masked"), "600\n666\n");
}

/// The machine's own setting stays as it is.
fn show_protected_symlinks(lab: &Lab, value: u8) {
    lab.sh(&format!(
        "echo {value} > /srv/setting; mount --bind /srv/setting /proc/sys/fs/protected_symlinks"
    ));
}

#[test]
fn protected_symlinks_stops_another_users_link_in_a_sticky_folder_that_is_open_to_all() {
    let lab = lab!();
    for (setting, mode, folder_owner, link_owner, is_followed) in [
        (1, "1777", "root", "plain", false),
        (1, "1777", "deploy", "plain", false),
        (0, "1777", "root", "plain", true),
        (1, "1777", "deploy", "root", true),
        (1, "1777", "plain", "plain", true),
        (1, "0777", "root", "plain", true),
        (1, "1775", "root", "plain", true),
    ] {
        show_protected_symlinks(&lab, setting);
        lab.sh(&format!(
            "rm -rf open real; mkdir -m {mode} open real; ln -s ../real open/link
            chown {folder_owner} open; chown -h {link_owner} open/link"
        ));
        let copied = lab.module("copy", json!({"dest": "open/link/f", "content": "a"}));
        if !is_followed {
            copied
                .assert_status("failed")
                .assert_says("fs.protected_symlinks");
        }
        let case = format!("{setting} {mode} {folder_owner} {link_owner}");
        assert_eq!(lab.exists("real/f"), is_followed, "{case}");
    }
}

#[test]
fn a_planted_link_is_followed_by_no_module_but_can_be_seen_and_removed() {
    let lab = lab!();
    show_protected_symlinks(&lab, 1);
    lab.sh("mkdir -p real tree/d; echo kept > real/f; echo new > tree/d/f; tar -cf a.tar -C tree d/f
        ln -s $PWD/real /tmp/d; ln -s $PWD/real/f /tmp/f; chown -h plain /tmp/d /tmp/f; ln -s /tmp/f mine");
    for (module, arguments) in [
        ("copy", json!({"src": "tree/", "dest": "/tmp"})),
        ("unarchive", json!({"src": "a.tar", "dest": "/tmp"})),
        ("lineinfile", json!({"path": "/tmp/f", "line": "new"})),
        ("file", json!({"path": "/tmp/f", "owner": "plain"})),
        (
            "copy",
            json!({"src": "mine", "dest": "got", "remote_src": true}),
        ),
    ] {
        lab.module(module, arguments)
            .assert_status("failed")
            .assert_says("fs.protected_symlinks");
    }
    lab.module("copy", json!({"dest": "/tmp/d", "content": "a"}))
        .assert_status("changed");
    assert_eq!(lab.sh("stat -c %U real/f; cat real/f"), "root\nkept\n");
    let seen = lab.module("stat", json!({"path": "/tmp/f"}));
    assert_eq!(seen.result["stat"]["lnk_target"], "/srv/work/real/f");
    let link = json!({"path": "/tmp/f", "src": "/srv/work/real/f", "state": "link", "owner": "plain", "follow": false});
    lab.module("file", link).assert_status("ok");
    lab.module("file", json!({"path": "/tmp/f", "state": "absent"}))
        .assert_status("changed");
}
