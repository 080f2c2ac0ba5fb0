//! A long-lived agent gives what a new login and a new sudo would, and is in nobody's way.

mod random;

use serde_json::{Value, json};
use wexec_tests::{Call, Lab, Setup, lab};

use crate::r#become::shell;

fn sudo_to(user: &str) -> Value {
    json!([{"by": "sudo", "user": user}])
}

fn login() -> Value {
    json!([])
}

/// Makes sudo note each command that it starts, and returns a way to count them.
fn count_sudos(lab: &Lab) -> impl Fn() -> usize {
    lab.write("/etc/sudoers.d/log", "Defaults logfile=/run/sudo.log\n");
    || lab.read("/run/sudo.log").matches("COMMAND=").count()
}

fn play(lab: &Lab, tasks: &str) {
    let header = "- hosts: all\n  gather_facts: false\n  become: true\n  tasks:";
    lab.write("site.yml", format!("{header}\n{tasks}"));
    let play = lab.wexec("play -i web1, -u deploy site.yml");
    play.run().assert_code(0);
}

#[test]
fn changes_that_concern_no_agent_cost_no_login_and_no_sudo() {
    let lab = lab!();
    let sudos = count_sudos(&lab);
    play(
        &lab,
        "    - {user: {name: 'user{{ item }}', groups: plain}, loop: [1, 2, 3]}
    - {copy: {dest: /etc/motd, content: hello}}
    - {command: id, become_user: plain, loop: [1, 2, 3]}
    - {stat: {path: /etc/motd}}
    - {command: id, become_user: plain}",
    );
    assert_eq!((lab.logins(), sudos()), (1, 2));
}

#[test]
fn a_change_by_somebody_else_is_seen_by_the_next_call() {
    let lab = lab!();
    lab.sh("usermod --shell /bin/bash deploy; groupadd crew");
    let mut deploy = lab.connect("deploy@web1");
    let mut see = |line, steps| deploy.call(shell(line, steps));
    see("true", sudo_to("root"));
    lab.sh("usermod --append --groups crew root");
    assert_eq!(see("id -Gn", sudo_to("root"))["stdout"], "root crew");

    lab.write("/home/deploy/.bashrc", ". ~/.stage\n");
    for stage in ["blue", "green"] {
        lab.write("/home/deploy/.stage", format!("export STAGE={stage}\n"));
        let keeping = json!([{"by": "sudo", "flags": ["-E"]}]);
        assert_eq!(see("echo $STAGE", keeping)["stdout"], stage);
        assert_eq!(see("echo $STAGE", login())["stdout"], stage);
    }
    assert_eq!(lab.logins(), 1);

    see("true", sudo_to("root")).assert_status("changed");
    lab.sh("rm /etc/sudoers.d/lab");
    see("true", sudo_to("root")).assert_status("failed");
}

#[test]
fn a_step_through_a_login_shell_sees_a_new_profile() {
    let lab = lab!();
    let mut deploy = lab.connect("deploy@web1");
    let as_login = json!([{"by": "sudo", "user": "plain", "flags": ["-i"]}]);
    for stage in ["blue", "green"] {
        lab.write("/etc/profile.d/stage.sh", format!("export STAGE={stage}\n"));
        let outcome = deploy.call(shell("echo $STAGE", as_login.clone()));
        assert_eq!(outcome["stdout"], stage);
    }
}

#[test]
fn a_login_that_cannot_be_renewed_serves_on() {
    let lab = lab!(Setup::default().sshd_config("MaxSessions 1"));
    play(
        &lab,
        "    - file: {path: /home/deploy/.ssh/authorized_keys, state: absent}
    - user: {name: deploy, groups: plain}
    - {copy: {dest: /srv/work/done, content: ''}, become: false}",
    );
    assert!(lab.exists("done"));
    assert_eq!(lab.logins(), 1);
}

#[test]
fn a_new_login_that_can_run_nothing_gives_way_to_the_old() {
    let lab = lab!();
    play(
        &lab,
        "    - user: {name: deploy, shell: /usr/sbin/nologin}
    - {raw: touch /srv/work/raw, become: false}
    - {copy: {dest: /srv/work/done, content: ''}, become: false}",
    );
    assert!(lab.exists("raw") && lab.exists("done"));
    assert_eq!(lab.logins(), 2);
}

#[test]
fn calls_that_all_outdate_their_agent_each_run_once() {
    let lab = lab!();
    let add = |n| shell(&format!("echo N{n}=1 >>/etc/environment"), sudo_to("root"));
    lab.write("/etc/environment", "");
    for outcome in lab.connect("deploy@web1").call_at_once((0..30).map(add)) {
        outcome.assert_status("changed");
    }
    assert_eq!(lab.read("/etc/environment").lines().count(), 30);
}

#[test]
fn the_time_zone_is_that_of_the_moment_and_of_the_task() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let facts = Call::new("setup", json!({"gather_subset": "!all,!min,date_time"}));
    let mut zone = |call| {
        let time = &agent.call(call)["ansible_facts"]["ansible_date_time"];
        format!("{} {}", time["tz"], time["tz_offset"]).replace('"', "")
    };
    assert_eq!(zone(facts.clone()), "UTC +0000");
    lab.sh("ln -s /usr/share/zoneinfo/Asia/Tokyo /etc/localtime");
    assert_eq!(zone(facts.clone()), "JST +0900");
    let own = facts.with("env", json!({"TZ": "Pacific/Marquesas"}));
    assert_eq!(zone(own), "-0930 -0930");
}

#[test]
fn an_idle_agent_keeps_neither_its_user_nor_a_home_busy() {
    let lab = lab!();
    lab.sh("mkdir /srv/disk; mount -t tmpfs none /srv/disk");
    play(
        &lab,
        "    - user: {name: app, home: /srv/disk/app}
    - {command: 'true', become_user: app}
    - user: {name: app, uid: 4321}
    - {shell: test $(id -u) = 4321, become_user: app}
    - {shell: umount /srv/disk && mount -t tmpfs none /srv/disk}
    - {ping: {}, become_user: app}
    - {command: sudo usermod --login renamed app, become: false}
    - {ping: {}, become_user: renamed}
    - user: {name: renamed, state: absent}",
    );
    assert_eq!(lab.sh("find /var/tmp -name '.wexec-*'"), "");
}

#[test]
fn the_idle_agent_of_another_login_lets_go_of_its_home() {
    let lab = lab!();
    lab.sh("mount --bind /home/plain /home/plain");
    play(
        &lab,
        "    - {ping: {}, become: false, vars: {ansible_user: plain}}
    - command: umount /home/plain
    - {ping: {}, become: false, vars: {ansible_user: plain}}",
    );
    assert_eq!(lab.logins(), 2);
}

#[test]
fn nothing_lands_in_a_become_users_home_even_where_no_other_folder_allows_programs() {
    let lab = lab!();
    lab.sh("useradd --home-dir /srv/app app; install -d -o app /srv/app");
    let harden =
        "for folder in /var/tmp /tmp /dev/shm; do mount -t tmpfs -o noexec none $folder; done";
    for prepare in ["true", harden] {
        lab.sh(prepare);
        play(
            &lab,
            "    - {shell: 'test -z \"$(ls -A ~)\"', become_user: app}
    - {command: 'true', become_user: app, async: 60}
    - shell: '! ls -d ~/.wexec/*-*'",
        );
        assert_eq!(lab.sh("ls -A /srv/app"), "");
    }
}

#[test]
fn a_task_may_remove_or_cover_the_agents_cache() {
    let lab = lab!();
    play(
        &lab,
        "    - {ping: {}, become_user: plain}
    - command: mount -t tmpfs -o noexec none /var/tmp
    - shell: rm -r /var/cache/.wexec-0 /home/deploy/.wexec
    - {tempfile: {}, become_user: plain}
    - {command: 'true', async: 60}
    - {command: 'true', async: 60, become: false}",
    );
}
