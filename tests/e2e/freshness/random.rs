//! Random plays that change accounts, files and settings between their tasks. One run of each must
//! see what the same tasks see when each is a run of its own, with a new login and no cache.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use wexec_tests::{Lab, Setup, cannot_run};

const SEEDS: [u64; 2] = [1, 2];
const ROUNDS: usize = 12;
/// All that a process inherits from its login and from sudo.
const LOOK: &str = "echo $(id) $(ulimit -n) $(umask) $HOME $SHELL $(pwd) \
    $FROM_PAM/$FROM_RC/$FROM_SOURCED/$FROM_SUDO/$FROM_SSH";

fn write(path: &str, content: String) -> Value {
    json!({"copy": {"dest": path, "content": content + "\n", "mode": "0644"}})
}

/// A task of root's that changes one thing.
fn change() -> impl Strategy<Value = Value> {
    let choices = (0..11, select(&["deploy", "app", "root"][..]), 1..4usize);
    choices.prop_map(|(kind, user, n)| match kind {
        0 => json!({"user": {"name": user, "groups": format!("crew{n}")}}),
        1 => json!({"shell": format!("gpasswd --add {user} crew{n}")}),
        2 => json!({"user": {"name": "app", "uid": 4300 + n, "home": format!("/srv/app{n}")}}),
        3 => json!({"user": {"name": "deploy", "shell": (["/bin/sh", "/bin/bash"][n % 2])}}),
        4 => write(
            &format!("/etc/security/limits.d/{user}.conf"),
            format!("{user} - nofile {}", 700 + n),
        ),
        5 => write("/etc/environment", format!("FROM_PAM={n}")),
        6 => write(
            "/home/deploy/.bashrc",
            format!("export FROM_RC={n}; umask 00{n}; . ~/.sourced"),
        ),
        7 => json!({"shell": format!("echo export FROM_SOURCED={n} >>/home/deploy/.sourced")}),
        8 => write(
            "/etc/sudoers.d/more",
            format!("Defaults umask=0{n}7, env_keep+=FROM_RC, env_file=/etc/sudo-env"),
        ),
        9 => write("/etc/sudo-env", format!("FROM_SUDO={n}")),
        _ => write("/home/deploy/.ssh/environment", format!("FROM_SSH={n}")),
    })
}

/// Tasks that note what they see in the file `seen`. Some first change what they then read.
fn look() -> impl Strategy<Value = Vec<Value>> {
    let zones = select(&["Asia/Tokyo", "Africa/Lagos", "Etc/UTC"][..]);
    (0..8, zones).prop_map(|(kind, zone)| {
        let note = |text: &str| json!({"shell": format!("{text} >>/srv/work/seen")});
        let note_as = |user: &str| {
            let mut task = note(LOOK);
            (task["become_user"], task["become"]) = (user.into(), (user != "deploy").into());
            vec![task]
        };
        match kind {
            0 | 1 => note_as("deploy"),
            2 | 3 => note_as("app"),
            4 => note_as("root"),
            5 => vec![
                json!({"command": format!("ln -sf /usr/share/zoneinfo/{zone} /etc/localtime")}),
                json!({"block": [
                    {"setup": {"gather_subset": "!all,!min,date_time"}},
                    note("echo {{ ansible_date_time.tz_offset }}"),
                ]}),
            ],
            6 => vec![
                write("/srv/work/vars.yml", format!("zone: {zone}")),
                json!({"block": [{"include_vars": "/srv/work/vars.yml"}, note("echo {{ zone }}")]}),
            ],
            _ => vec![
                write("/srv/work/zone.j2", format!("{{{{ '{zone}' | upper }}}}")),
                note("echo {{ lookup('template', '/srv/work/zone.j2') | trim }}"),
            ],
        }
    })
}

fn tasks(seed: u64) -> Vec<Value> {
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        ..Config::default()
    });
    let round = (change(), look(), look());
    let rounds = proptest::collection::vec(round, ROUNDS).new_tree(&mut runner);
    let rounds = rounds.unwrap().current().into_iter();
    (rounds.flat_map(|(change, one, other)| [vec![change], one, other].concat())).collect()
}

fn run(lab: &Lab, tasks: &[Value]) {
    let play = json!([{"hosts": "all", "gather_facts": false, "become": true, "tasks": tasks}]);
    lab.write("site.yml", play.to_string());
    let play = lab.wexec("play -i web1, -u deploy site.yml");
    play.run().assert_code(0);
}

fn furnished() -> Result<Lab, String> {
    let sshd = "UsePAM yes\nPermitUserEnvironment yes";
    let lab = Setup::default().sshd_config(sshd).start()?;
    lab.write(
        "/etc/pam.d/sshd",
        "auth required pam_permit.so\naccount required pam_permit.so
session required pam_limits.so\nsession required pam_env.so\n",
    );
    lab.sh("for n in 1 2 3; do groupadd --gid 4400$n crew$n; done
        groupadd --gid 4300 app; useradd --uid 4300 --gid app --home-dir /srv/app app
        usermod --shell /bin/bash deploy
        touch seen /etc/sudo-env /home/deploy/.sourced; chmod 666 seen");
    Ok(lab)
}

#[test]
fn one_run_sees_what_a_new_login_for_each_task_sees() {
    if !Path::new("/usr/share/zoneinfo/Asia/Tokyo").exists() {
        return cannot_run("tzdata is not installed");
    }
    let given = std::env::var("SEED").ok().map(|seed| seed.parse().unwrap());
    for seed in given.map_or(SEEDS.to_vec(), |seed| vec![seed]) {
        let (together, apart) = match (furnished(), furnished()) {
            (Ok(together), Ok(apart)) => (together, apart),
            (Err(why), _) | (_, Err(why)) => return cannot_run(&why),
        };
        let tasks = tasks(seed);
        run(&together, &tasks);
        for task in &tasks {
            run(&apart, std::slice::from_ref(task));
            crate::r#become::assert_no_agent_stays(&apart);
            apart.sh("rm -rf /home/deploy/.wexec /var/tmp/.wexec-* /var/cache/.wexec-*");
        }
        let expected = apart.read("seen");
        assert_eq!(expected.lines().count(), 2 * ROUNDS);
        let tasks = json!(tasks);
        assert_eq!(together.read("seen"), expected, "SEED={seed}: {tasks}");
    }
}
