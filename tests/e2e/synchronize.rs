//! `synchronize`: the real rsync, over wexec's route.

use wexec_tests::{Lab, Outcome, lab};

fn play(lab: &Lab, flags: &str, task: &str) -> Outcome {
    let play = format!("- {{hosts: all, gather_facts: false, tasks: [{{{task}}}]}}");
    lab.write("site.yml", play);
    let flags = format!("play site.yml -i web1, -u deploy --json {flags}");
    lab.wexec(flags.trim_end()).run().result("web1")
}

#[test]
fn it_pushes_and_pulls_as_the_become_user_on_one_login() {
    let lab = lab!();
    lab.sh("mkdir -p 'files/my app' '/srv/a $b'; chmod 700 '/srv/a $b'; touch '/srv/a $b/old'");
    lab.sh("head -c 20M /dev/urandom >'files/my app/big'; ln -s big 'files/my app/link'");
    let push =
        "ansible.posix.synchronize: {src: my app/, dest: '/srv/a $b', delete: true, perms: false}";
    play(&lab, "", push)
        .assert_status("failed")
        .assert_says("Permission denied");
    play(&lab, "-b -C", push)
        .assert_status("changed")
        .assert_says("deleting");
    assert!(lab.exists("/srv/a $b/old"));
    play(&lab, "-b", push)
        .assert_status("changed")
        .assert_says("link -> big");
    play(&lab, "-b", push).assert_status("ok");
    let pull =
        "synchronize: {mode: pull, src: '/srv/a $b/', dest: back, rsync_opts: [--exclude=link]}";
    play(&lab, "-b", pull).assert_status("changed");
    assert_eq!(
        lab.sh("cmp back/big 'files/my app/big'; ls back '/srv/a $b' | xargs")
            .trim(),
        "/srv/a $b: big link back: big"
    );
    assert_eq!(lab.logins(), 5);
}

#[test]
fn it_works_on_one_machine_and_says_why_it_fails() {
    let lab = lab!();
    lab.sh("mkdir /tmp/from; touch /tmp/from/a");
    let within = "synchronize: {src: /tmp/from/, dest: /tmp/to}, delegate_to: web1";
    play(&lab, "", within).assert_status("changed");
    assert_eq!(lab.sh("stat -c %U /tmp/to/a").trim(), "deploy");
    play(
        &lab,
        "-c local",
        "synchronize: {src: /tmp/from, dest: /tmp/here}",
    )
    .assert_status("changed");
    assert!(lab.exists("/tmp/here/from/a"));
    for (arguments, why) in [
        (
            "src: /tmp/from, dest: /tmp/x, rsync_path: nowhere",
            "nowhere: not found",
        ),
        (
            "src: /tmp/from, dest: /tmp/x, rsync_opts: [--bogus]",
            "unknown option",
        ),
        ("src: missing, dest: /tmp/x", "/srv/work/missing"),
    ] {
        let failed = play(&lab, "", &format!("synchronize: {{{arguments}}}"));
        failed.assert_status("failed").assert_says(why);
    }
}

#[test]
fn what_is_deleted_is_what_ansible_would_delete() {
    let lab = lab!();
    lab.sh("mkdir -p s /tmp/out ~/kept; touch s/a s/b.log 's/#c' /tmp/out/server.log ~/kept/file");
    let options = r#"rsync_opts: ["--exclude='*.log'", "--exclude #c"]"#;
    let quoted = format!("synchronize: {{src: s/, dest: /tmp/out, delete: true, {options}}}");
    play(&lab, "-b", &quoted).assert_status("changed");
    assert_eq!(lab.sh("ls /tmp/out | xargs").trim(), "a server.log");
    let dotted = "synchronize: {src: s/., dest: /tmp/out, delete: true}";
    play(&lab, "-b", dotted).assert_status("changed");
    assert_eq!(lab.sh("ls /tmp/out | xargs").trim(), "a s server.log");
    let home = "synchronize: {src: s/, dest: ~/kept/, delete: true}";
    play(&lab, "-b", home).assert_status("changed");
    lab.sh("test -e ~deploy/kept/a -a -e ~/kept/file");
    let empty = "synchronize: {src: '', dest: /tmp/out, delete: true}";
    play(&lab, "-b", empty).assert_status("failed");
}

#[test]
fn rsync_path_replaces_become_and_the_environment_reaches_rsync() {
    let lab = lab!();
    lab.write(
        "wrapper",
        "#!/bin/sh\necho $WORD >/tmp/word; exec rsync \"$@\"",
    );
    lab.sh("chmod +x wrapper; touch file");
    let task = "synchronize: {src: file, dest: /tmp/sent, rsync_path: rsync}, \
        environment: {WORD: sesame}, vars: {ansible_rsync_path: /srv/work/wrapper}";
    play(&lab, "-b", task).assert_status("changed");
    assert_eq!(
        lab.sh("stat -c %U /tmp/sent; cat /tmp/word"),
        "deploy\nsesame\n"
    );
}
