//! `async`, `poll` and `async_status`.

use wexec_tests::{Lab, Output, lab, wait_until};

use crate::r#become::assert_no_agent_stays;

const GATED: &str = "until [ -e /srv/work/go ]; do sleep 0.05; done";

fn play(lab: &Lab, flags: &str, tasks: &str) -> Output {
    let play = format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}");
    lab.write("play.yml", play.replace("GATED", GATED));
    let line = format!("play play.yml -i web1, -u deploy --json {flags}");
    lab.wexec(&line).run()
}

fn start(lab: &Lab, flags: &str) -> (String, String) {
    let tasks = "\n  - {shell: 'GATED; id -un | tee /srv/work/ran', async: 300, poll: 0}";
    let started = play(lab, flags, tasks).assert_code(0).result("web1");
    started.assert_status("changed");
    assert!(started["started"] == true && started["finished"] == false);
    let text = |key| started[key].as_str().unwrap().to_owned();
    (text("ansible_job_id"), text("results_file"))
}

#[test]
fn a_job_outlives_the_run_and_an_upgrade_also_under_become() {
    let lab = lab!();
    lab.sh("echo 'Defaults use_pty' >>/etc/sudoers");
    for (flags, user) in [("", "deploy"), ("-b", "root")] {
        let (id, file) = start(&lab, flags);
        let flags = format!("{flags} -e id={id}");
        let look = "\n  - async_status: jid={{ id }}";
        let running = play(&lab, &flags, look).result("web1");
        assert_eq!(running.assert_status("ok")["finished"], false);
        assert!(!lab.exists("ran"));
        lab.write("go", "");
        assert_no_agent_stays(&lab);
        let modes = lab.sh(&format!("stat -c '%a %U' {file}"));
        assert_eq!(modes, format!("600 {user}\n"));
        lab.sh(&format!("rm -r go ran $(dirname {file})/../*-*"));
        let tasks = "
  - {async_status: 'jid={{ id }}', register: job, until: job is finished}
  - async_status: jid={{ id }} mode=cleanup
  - async_status: jid={{ id }}";
        let results = play(&lab, &flags, tasks).results();
        assert_eq!(results[0].assert_status("changed")["stdout"], user);
        assert_eq!(results[1]["erased"], file.as_str());
        results[2].assert_says("could not find job");
    }
}

#[test]
fn a_waiting_task_survives_a_lost_connection_and_gets_the_controllers_files() {
    let lab = lab!();
    lab.sh("head -c 3000000 /dev/urandom >big");
    let tasks = "
  - shell: >-
      echo once >>/srv/work/count; sleep 0.5;
      pkill -KILL -u deploy -f -- '--wexec-agent [s]erve'; sleep 0.5; echo done
    async: 300
    poll: 1000
  - {copy: 'src=big dest=/srv/work/copied', async: 300}
  - {command: 'false', async: 300, ignore_errors: true}
  - {command: sleep 300, async: 1, ignore_errors: true}";
    let results = play(&lab, "", tasks).assert_code(0).results();
    assert_eq!(results[0].assert_status("changed")["stdout"], "done");
    assert_eq!(results[0]["finished"], true);
    assert_eq!((&*lab.read("count"), lab.logins()), ("once\n", 2));
    assert!(lab.read_bytes("big") == lab.read_bytes("copied"));
    assert_eq!(results[2].assert_status("failed")["rc"], 1);
    results[3].assert_says("did not complete within the requested time - 1s");
    assert_eq!(lab.sh("ls -A /home/deploy/.wexec/jobs"), "");
    assert_no_agent_stays(&lab);
}

#[test]
fn a_killed_job_fails_and_an_old_one_expires() {
    let lab = lab!();
    let (id, file) = start(&lab, "");
    let process = id.rsplit('.').next().unwrap();
    lab.sh(&format!("kill -KILL {process}; flock {file} true"));
    let look = format!("\n  - async_status: jid={id}");
    let killed = play(&lab, "", &look).result("web1");
    assert_eq!(killed.assert_says("without a result")["finished"], true);
    lab.write(&file, r#"{"format": 2}"#);
    play(&lab, "", &look).assert_says("it has format 2");
    lab.sh(&format!(
        "touch -d '15 days ago' {file} /home/deploy/.wexec/*/lock"
    ));
    play(&lab, "", "\n  - ping:").assert_code(0);
    wait_until("the job has expired", || !lab.exists(&file));
}

#[test]
fn mistakes_are_refused_and_check_mode_changes_nothing() {
    let lab = lab!();
    let tasks = "
  - {shell: touch /srv/work/ran, async: 300, check_mode: true}
  - ignore_errors: true
    block:
    - {debug: null, async: 5}
    - {ping: null, async: soon}
    - {ping: null, async: 5, poll: -1}
    - async_status: jid=../lock mode=cleanup
    - async_status: jid=j1 mode=erase";
    let results = play(&lab, "", tasks).assert_code(0).results();
    results[0].assert_status("skipped");
    assert!(!lab.exists("ran"));
    results[1].assert_says("debug does not support async");
    results[2].assert_says("async must be a number");
    results[3].assert_says("poll must be a number");
    results[4].assert_says("is not the id of a job");
    results[5].assert_says("must be status or cleanup");
}

#[test]
fn a_job_is_kept_in_the_folder_that_is_chosen() {
    let lab = lab!();
    let tasks = "
  - {command: id -un, async: 30, poll: 0, register: job}
  - {async_status: 'jid={{ job.ansible_job_id }}', register: state, until: state.finished, retries: 100, delay: 0.1}";
    let results = play(&lab, "-e ansible_async_dir=/tmp/jobs", tasks)
        .assert_code(0)
        .results();
    let file = results[0]["results_file"].as_str().unwrap();
    assert!(file.starts_with("/tmp/jobs/") && lab.exists(file), "{file}");
    assert_eq!(results[1]["stdout"], "deploy");
}
