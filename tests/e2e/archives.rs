//! What the tables of `unarchive`, `fetch`, `find` and `script` cannot compare with Ansible.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;
use wexec_tests::lab;

use self::Kind::{Directory, Link, Regular, Symlink};

#[test]
fn no_entry_lands_outside_dest() {
    let lab = lab!();
    lab.sh("mkdir -p /srv/outside /srv/in; cd /srv/in; echo kept > /srv/outside/f
        echo new > f; ln f hard; ln -s /srv/outside link; ln -s ../outside near; ln -s /srv/outside/f last
        pack() { name=$1; rule=$2; shift 2; tar -Pcf $name.tar --transform \"$rule\" \"$@\"; }
        pack climbs 's,^f,../outside/f,' f
        pack absolute 's,^f,/srv/outside/f,' f
        pack through 's,^f,link/f,' link f
        pack through-near 's,^f,near/new/f,' near f
        pack onto 's,^f,last,' last f
        pack hard 's,^f,link/f,' link f hard; tar --delete -f hard.tar link/f
        mkdir d; ln -s . here; ln -s d inner
        pack aliased 's,^f,here/link/f,' here link f
        pack turned 's,^link,inner,;s,^last,inner/f,' d inner link last
        ln -s /srv/outside a; ln -s a to-a; ln -s /none evil
        pack revived 's,^f,inner/f,;s,^to-a,inner,;s,^evil,inner/f,' d inner f to-a evil a
        tar -Pcf itself.tar --owner=deploy --transform 's,^here,f,;s,^link,f/f,' here link
        pack hollow 's,^evil,a/f,' evil a
        pack emptied 's,^d,here/link,' here d link
        zip -q climbs.zip ../outside/f; echo again > /srv/outside/f");
    let outside = || lab.sh("cd /srv/outside; stat -c '%n %a %h %Y %U' . *; cat f");
    let before = outside();
    for (name, status) in [
        ("climbs.tar", "failed"),
        ("climbs.zip", "failed"),
        ("through.tar", "failed"),
        ("through-near.tar", "failed"),
        ("hard.tar", "failed"),
        ("aliased.tar", "failed"),
        ("turned.tar", "failed"),
        ("revived.tar", "failed"),
        ("itself.tar", "failed"),
        ("hollow.tar", "failed"),
        ("emptied.tar", "failed"),
        ("absolute.tar", "changed"),
        ("onto.tar", "changed"),
    ] {
        lab.sh(&format!("mkdir /srv/{name}"));
        let arguments = json!({"src": format!("/srv/in/{name}"), "dest": format!("/srv/{name}"), "mode": "0777"});
        lab.module("unarchive", arguments.clone())
            .assert_status(status);
        // By now the archive's links may be there from the start.
        lab.module("unarchive", arguments);
        assert_eq!(outside(), before, "{name}");
    }
    assert_eq!(lab.read("/srv/absolute.tar/srv/outside/f"), "new\n");
    assert_eq!(lab.read("/srv/onto.tar/last"), "new\n");
    assert!(!lab.exists("/srv/hard.tar/hard"));
}

/// The type flags of a tar header.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Regular = 0,
    Link = 1,
    Symlink = 2,
    Directory = 5,
}

/// A tar file of these names, kinds and link texts, even one that tar would not pack. Its entries
/// are empty, and older than anything in a lab.
fn pack(entries: &[(&str, Kind, &str)]) -> Vec<u8> {
    let mut archive = String::new();
    for (name, kind, text) in entries {
        let (mode, id, size, time) = (0o700, 0, 0, 1_000_000_000);
        let start =
            format!("{name:\0<100}{mode:07o}\0{id:07o}\0{id:07o}\0{size:011o}\0{time:011o}\0");
        let end = format!("{}{text:\0<355}", *kind as u8);
        let checksum: u32 = format!("{start}{:8}{end}", "").bytes().map(u32::from).sum();
        archive += &format!("{start}{checksum:07o}\0{end}");
    }
    (archive + &"\0".repeat(1024)).into_bytes()
}

#[test]
fn an_archive_that_could_climb_out_is_refused_before_anything_is_written() {
    let lab = lab!();
    let (out, first) = ("/srv/outside", ("first", Regular, ""));
    lab.sh("mkdir /srv/outside; touch /srv/outside/f");
    for (setup, entries) in [
        // With `keep_newer`, the link that an earlier run made would stay.
        (
            "ln -s /srv/outside a",
            &[
                ("a", Symlink, out),
                ("a", Directory, ""),
                ("a/new", Regular, ""),
            ][..],
        ),
        (
            "",
            &[
                ("a", Symlink, out),
                ("a", Link, ".wexec/f"),
                ("a/new", Regular, ""),
            ],
        ),
        ("", &[("a/new", Regular, ""), ("a", Symlink, out)]),
        (
            "",
            &[
                ("a", Symlink, out),
                ("b", Link, "a"),
                ("b/new", Regular, ""),
            ],
        ),
        ("", &[("b", Link, "a/f"), ("a", Symlink, out)]),
        // The operator's links give the archive's link a second name.
        (
            "mkdir a; ln -s a b",
            &[("b/c", Symlink, out), ("a/c/new", Regular, "")],
        ),
        (
            "mkdir a; ln -s $PWD/a b",
            &[("a/c", Symlink, out), ("b/c/new", Regular, "")],
        ),
        (
            "mkdir a; ln -s a b; ln -s b c",
            &[("b", Symlink, out), ("c/new", Regular, "")],
        ),
    ] {
        lab.sh(&format!("rm -rf dest; mkdir dest; cd dest; {setup}"));
        lab.write("a.tar", pack(&[&[first], entries].concat()));
        let state = || lab.sh("find dest /srv/outside -printf '%p %l %n %C@\n'");
        let before = state();
        lab.module(
            "unarchive",
            json!({"src": "a.tar", "dest": "dest", "keep_newer": true}),
        )
        .assert_status("failed")
        .assert_says("a link that may lead out");
        assert_eq!(state(), before, "{entries:?}");
    }
}

#[test]
fn an_entry_may_lie_behind_a_link_that_stays_inside() {
    let lab = lab!();
    lab.sh("mkdir dest");
    let entries = [
        ("usr/lib", Directory, ""),
        ("lib", Symlink, "usr/lib"),
        ("lib/f", Regular, ""),
        ("lib/out", Symlink, "/etc"),
        ("copy", Link, "usr/lib/out"),
    ];
    lab.write("a.tar", pack(&entries));
    for status in ["changed", "ok"] {
        lab.module("unarchive", json!({"src": "a.tar", "dest": "dest"}))
            .assert_status(status);
    }
    assert_eq!(
        lab.sh("cd dest; ls usr/lib; readlink copy"),
        "f\nout\n/etc\n"
    );
}

#[test]
fn no_random_archive_reaches_outside_dest_on_either_of_two_runs() {
    const ARCHIVES: usize = 400;
    let lab = lab!();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut pick = |count: usize| random.next_u32() as usize % count;
    let names = [
        "a", "a", "a", "b", "b", "c", "a/a", "a/b", "b/a", "b/b", "c/a", "c/b", "a/a/b", ".wexec/a",
    ];
    let texts = [
        "/srv/outside",
        "/srv/outside",
        "/srv/outside/b",
        "../../outside",
        ".",
        "a",
        "b",
    ];
    let setups = ["true", "true", "ln -s . c", "mkdir a; ln -s a c"];
    let options = [
        "--overwrite",
        "--skip-old-files",
        "--keep-directory-symlink",
    ];
    let mut script = "mkdir -p /srv/outside/a; cd /srv/outside; echo kept | tee a/b > b".to_owned();
    let mut runs = Vec::new();
    for number in 0..ARCHIVES {
        let entries = Vec::from_iter((0..2 + pick(4)).map(|_| {
            let name = names[pick(names.len())];
            match pick(6) {
                0 => (name, Directory, ""),
                1 | 2 => (name, Regular, ""),
                3 => (name, Link, names[pick(names.len())]),
                _ => (name, Symlink, texts[pick(texts.len())]),
            }
        }));
        let (src, dest) = (
            format!("/srv/in/{number}.tar"),
            format!("/srv/dests/{number}"),
        );
        lab.write(&src, pack(&entries));
        script += &format!(
            "\nmkdir -p {dest}; cd {dest}; {}",
            setups[pick(setups.len())]
        );
        let run = json!({"src": src, "dest": dest, "newer": pick(2) == 0, "option": options[pick(options.len())]});
        runs.extend([run.clone(), run]);
    }
    lab.sh(&script);
    let task = json!({"loop": runs, "ignore_errors": true, "unarchive": {
        "src": "{{ item.src }}", "dest": "{{ item.dest }}", "keep_newer": "{{ item.newer }}",
        "extra_opts": ["{{ item.option }}"], "remote_src": true, "owner": "plain",
    }});
    let play = json!([{"hosts": "localhost", "gather_facts": false, "tasks": [task]}]);
    lab.write("site.yml", play.to_string());
    let outside = || lab.sh("find /srv/outside -printf '%p %y %m %n %u %s %C@\n'");
    let before = outside();
    let output = lab.wexec("play site.yml").run();
    assert_eq!(outside(), before);
    output
        .assert_code(0)
        .assert_says("a link that may lead out");
    // The test would prove nothing if all archives with outward links were refused.
    let made = lab.sh("find /srv/dests -lname '*outside*'");
    assert!(made.lines().count() > ARCHIVES / 10, "{made}");
}

#[test]
fn an_entry_may_be_larger_than_the_memory_and_a_cut_one_is_not_written() {
    let lab = lab!();
    lab.sh("cd /srv; mkdir cut; seq 4000000 > big; tar -cf a.tar big; zip -q0 a.zip big
        head -c 9000000 a.tar > cut.tar; (zstd -1 < cut.tar; tail -c +9000001 a.tar | zstd -1) > a.zst");
    for name in ["a.zip", "a.zst"] {
        lab.sh("rm -rf /srv/out; mkdir /srv/out");
        let wexec = lab.wexec("run localhost -m unarchive --limits memory=24M -a");
        wexec
            .arg(format!("src=/srv/{name} dest=/srv/out remote_src=true"))
            .run()
            .assert_code(0);
        lab.sh("cmp /srv/big /srv/out/big");
    }
    let cut = lab.module(
        "unarchive",
        json!({"src": "/srv/cut.tar", "dest": "/srv/cut"}),
    );
    cut.assert_status("failed").assert_says("cut short");
    assert!(!lab.exists("/srv/cut/big"));
}

#[test]
fn an_archive_is_downloaded() {
    let lab = lab!();
    lab.sh("cd /srv; mkdir out; echo text > f; tar -czf a.tgz f");
    let body = lab.read_bytes("/srv/a.tgz");
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:8080")).unwrap();
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .find(String::is_empty);
        write!(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n",
            body.len()
        )
        .unwrap();
        stream.write_all(&body).unwrap();
    });
    let arguments =
        json!({"src": "http://127.0.0.1:8080/a.tgz", "dest": "/srv/out", "remote_src": true});
    lab.module("unarchive", arguments).assert_status("changed");
    assert_eq!(lab.read("/srv/out/f"), "text\n");
}

#[test]
fn a_role_has_its_script_and_fetches_only_into_dest() {
    let lab = lab!();
    lab.write(
        "/srv/book/roles/r/files/my script",
        "echo \"$1\" > /srv/made\n",
    );
    lab.write(
        "/srv/book/roles/r/tasks/main.yml",
        "- script: '\"my script\" \"a b\"'\n- fetch: src=/../../../srv/made dest=got\n",
    );
    lab.write(
        "/srv/book/site.yml",
        "- {hosts: all, gather_facts: false, roles: [r]}\n",
    );
    let play = |hosts| {
        lab.wexec("play /srv/book/site.yml -c local -i")
            .arg(hosts)
            .run()
    };
    play("web1,").assert_code(0);
    play("..,")
        .assert_code(2)
        .assert_says("cannot name a folder");
    assert_eq!(lab.read("/srv/book/got/web1/srv/made"), "a b\n");
    assert_eq!(lab.sh("find /srv -name made | wc -l").trim(), "2");
}

#[test]
fn find_describes_each_match_and_ends_in_a_loop_of_links() {
    let lab = lab!();
    lab.sh("mkdir -p /srv/t/d; cd /srv/t; printf a > d/f; chown deploy d/f; chmod 4641 d/f; ln -s .. d/up");
    let arguments =
        json!({"paths": "/srv/t/", "recurse": true, "follow": true, "get_checksum": true});
    let found = lab.module("find", arguments).result;
    assert_eq!(found["matched"], 1);
    let expected = json!({
        "path": "/srv/t/d/f", "mode": "4641", "pw_name": "deploy", "size": 1, "isreg": true, "isuid": true,
        "isgid": false, "wusr": true, "xusr": false, "rgrp": true, "roth": false, "xoth": true,
        "checksum": "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&found["files"][0][key], value, "{key}");
    }
}

#[test]
fn no_link_leads_a_fetched_file_out_of_its_hosts_folder() {
    let lab = lab!();
    lab.write("/home/deploy/f", "text");
    lab.write(
        "site.yml",
        "- {hosts: localhost, gather_facts: false, tasks: [fetch: src=~deploy/f dest=got]}\n",
    );
    lab.sh(
        "mkdir -p got/web1/deploy real; echo kept > got/web1/deploy/f; ln -s ../real got/localhost",
    );
    let play = |links: &str| {
        lab.sh(&format!("cd real; rm -rf home; {links}"));
        lab.wexec("play site.yml").run()
    };
    for links in [
        "ln -s ../got/web1 home",
        "mkdir -p home/deploy; ln -s /srv/work/got/web1/deploy/f home/deploy",
        "mkdir -p home/deploy; ln -s /srv/work/got/web1/new home/deploy/f",
    ] {
        play(links).assert_code(2).assert_says("through a link");
    }
    assert_eq!(lab.sh("find got/web1 -type f -exec cat {} +"), "kept\n");
    play("mkdir users; ln -s users home").assert_code(0);
    assert_eq!(lab.read("real/users/deploy/f"), "text");
}
