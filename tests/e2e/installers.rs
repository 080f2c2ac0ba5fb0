//! What dnf, git and yum_repository do beyond Ansible's, on the real programs.

use serde_json::json;
use wexec_tests::{Lab, Setup, built, lab};

fn prepare(lab: &Lab, script: &str) {
    let script = built::root().join("tests/cases/fixtures").join(script);
    lab.program("sh").arg(script).run().assert_code(0);
}

#[test]
fn what_dnf_prints_stays_in_the_result_and_a_converged_task_does_not_start_it() {
    let lab = lab!(Setup::default().python());
    prepare(&lab, "rpms.sh");
    lab.write("/srv/plugins/broken.py", "raise Exception('out of order')");
    lab.sh("echo pluginpath=/srv/plugins >> /etc/dnf/dnf.conf");
    let output = lab.wexec("run localhost -m yum -a name=gone --json").run();
    let outcome = output.result("localhost");
    outcome.assert_status("changed");
    assert_eq!(
        outcome["results"],
        json!(["Installed: gone-1-1.noarch", "Installed: needed-1-1.noarch"])
    );
    assert!(outcome["stderr"].as_str().unwrap().contains("out of order"));
    assert!(!output.stderr.contains("out of order"));

    let outcome = lab.module(
        "dnf",
        json!({"name": "gone", "state": "absent", "autoremove": true}),
    );
    assert_eq!(
        outcome["results"],
        json!(["Removed: gone-1-1.noarch", "Removed: needed-1-1.noarch"])
    );
    let outcome = lab.module("dnf", json!({"name": "unheard-of"}));
    assert_eq!(
        outcome["failures"],
        json!(["No package unheard-of available."])
    );

    lab.write(
        "/usr/local/bin/dnf",
        "#!/bin/sh\nexec /usr/bin/dnf \"$@\" >/dev/null\n",
    );
    lab.sh("chmod +x /usr/local/bin/dnf");
    let outcome = lab.module("dnf", json!({"name": "silent"}));
    let results = &outcome.assert_status("changed")["results"];
    assert_eq!(results, &json!(["Installed: silent-1-1.noarch"]));

    lab.sh("rm /usr/bin/dnf /usr/local/bin/dnf");
    lab.module("dnf", json!({"name": ["held", "old-1", "up >= 1"]}))
        .assert_status("ok");
    lab.module("dnf", json!({"name": ["gone", "new"], "state": "absent"}))
        .assert_status("ok");
    lab.module("dnf", json!({"name": "--nogpgcheck"}))
        .assert_says("cannot start with a dash");
}

#[test]
fn dnf_installs_from_a_url_once_and_an_unsigned_file_only_when_told() {
    let lab = lab!(Setup::default().python());
    prepare(&lab, "rpms.sh");
    let serve = built::root().join("tests/web/serve");
    lab.program("sh").arg(serve).run().assert_code(0);
    let install = |unsigned: bool| {
        let url = "http://127.0.0.1:8080/served-1-1.noarch.rpm";
        lab.module("dnf", json!({"name": url, "disable_gpg_check": unsigned}))
    };
    install(false).assert_status("failed").assert_says("GPG");
    install(true).assert_status("changed");
    lab.sh("rpm -q served");
    install(true).assert_status("ok");
}

#[test]
fn dnf_tries_again_while_the_lock_is_held() {
    let lab = lab!();
    lab.write(
        "/usr/local/bin/dnf",
        "#!/bin/sh\n! mkdir /srv/tried || exit 200\n",
    );
    lab.sh("chmod +x /usr/local/bin/dnf");
    lab.module("dnf", json!({"update_cache": true, "lock_timeout": 600}))
        .assert_status("ok");
    lab.sh("rmdir /srv/tried");
    assert_eq!(
        lab.module("dnf", json!({"update_cache": true, "lock_timeout": 0}))["rc"],
        200
    );
}

#[test]
fn git_follows_a_forced_push_but_loses_no_local_work() {
    let lab = lab!();
    prepare(&lab, "repositories.sh");
    let update = |force: bool| {
        lab.module(
            "git",
            json!({"repo": "/srv/git/app", "dest": "co", "force": force}),
        )
    };
    update(false).assert_status("changed");
    lab.sh("git -C /srv/git/app commit -q --amend -m rewritten");
    update(false).assert_status("changed");

    lab.sh("cd /srv/git/app; echo theirs > g; git add g; git commit -qm g");
    lab.write("co/g", "mine");
    update(false).assert_status("failed");
    assert_eq!(lab.read("co/g"), "mine");

    lab.sh("cd co; git add g; git commit -qm mine");
    update(false)
        .assert_status("failed")
        .assert_says("has commits that the remote lacks");
    assert_eq!(lab.read("co/g"), "mine");
    update(true).assert_status("changed");
    assert_eq!(lab.read("co/g"), "theirs\n");
}

#[test]
fn git_takes_a_peeled_tag_and_leaves_no_clone_that_lacks_the_version() {
    let lab = lab!();
    prepare(&lab, "repositories.sh");
    let check_out = |version: &str| {
        let arguments = json!({"repo": "/srv/git/app", "dest": "co", "version": version});
        lab.module("git", arguments)
    };
    check_out("origin/none")
        .assert_status("failed")
        .assert_says("no branch, tag or commit origin/none");
    assert!(!lab.exists("co"));
    check_out("v1^{}").assert_status("changed");
    assert_eq!(lab.read("co/f"), "one\n");
    check_out("refs/remotes/origin/dev").assert_status("changed");
    assert_eq!(lab.read("co/f"), "dev\n");
}

#[test]
fn git_fails_rather_than_ask_about_a_host_key() {
    let lab = lab!();
    let arguments = json!({"repo": "web1:/srv/none", "dest": "co", "ssh_opts": "-o UserKnownHostsFile=/srv/empty"});
    let wexec = lab
        .wexec("run localhost -m git -a")
        .arg(arguments.to_string());
    wexec
        .on_terminal()
        .run()
        .assert_says("Host key verification failed");
}

#[test]
fn yum_repository_leaves_the_rest_of_the_file_alone() {
    let lab = lab!();
    lab.write(
        "a.repo",
        "# Ours.\n[a]\nbaseurl=old\n\n# Theirs.\n[b]\nz=1\nbaseurl=y\n",
    );
    let arguments =
        json!({"name": "a", "reposdir": "/srv/work", "description": "A\n[c]", "baseurl": "new"});
    lab.module("yum_repository", arguments.clone())
        .assert_status("changed");
    lab.module("yum_repository", arguments).assert_status("ok");
    assert_eq!(
        lab.read("a.repo"),
        "# Ours.\n[a]\nbaseurl = new\nname = A\n\t[c]\n\n# Theirs.\n[b]\nz=1\nbaseurl=y\n"
    );
}
