//! `wexec clean`, and expiry.

use wexec_tests::{Lab, Setup, lab, wait_until};

use super::{CACHE, PING, SHARED, holds_agent, pong, wexec};

const CLEAN: &str = "clean all -i web1, -u deploy --json";
const OLD: &str = "0000000000000000-x86_64";
const HELD: &str = "run all -i web1, -u deploy -m shell -a 'touch /srv/work/began; until test -e /srv/work/go; do sleep 0.05; done'";

fn as_deploy(lab: &Lab, lines: &str) {
    let sudo = lab
        .program("sudo")
        .args(["-u", "deploy", "sh", "-ec", lines]);
    sudo.run().assert_code(0);
}

pub fn wait_for_agents_to_end(lab: &Lab) {
    let pgrep = || lab.program("pgrep").args(["-f", "/agent-"]).run();
    wait_until("the agents have ended", || pgrep().code() == Some(1));
}

fn leftovers(lab: &Lab) -> String {
    lab.sh("find /home/deploy /var/tmp /tmp /dev/shm -name '.wexec*'")
}

#[test]
fn clean_empties_every_folder_and_follows_no_link() {
    let lab = lab!();
    pong(wexec(&lab, PING));
    wait_for_agents_to_end(&lab);
    as_deploy(&lab, "mkdir /srv/kept; touch /srv/kept/file");
    for folder in SHARED {
        let scratch = format!("{folder}/{OLD}/scratch-x");
        as_deploy(
            &lab,
            &format!(
                "mkdir -p {scratch}/shut/in; chmod 0 {scratch}/shut; ln -s /srv/kept {scratch}"
            ),
        );
    }
    let cleaned = wexec(&lab, CLEAN).run().assert_code(0).result("web1");
    assert_eq!(
        cleaned.assert_status("changed")["removed"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    assert_eq!(leftovers(&lab), "");
    assert!(lab.exists("/srv/kept/file"));
    assert_eq!(pong(wexec(&lab, PING)), [1, 1]);
}

#[test]
fn clean_shows_its_results_as_run_does() {
    let lab = lab!();
    let shown = |command: &str| {
        let program = wexec(&lab, command).env("ANSIBLE_FORCE_COLOR", "1");
        program.run().stdout
    };
    let closed = "all -i web1:1,";
    assert_eq!(
        shown(&format!("clean {closed}")),
        shown(&format!("run {closed} -m ping"))
    );
    let cleaned = shown("clean all -i web1, -u deploy");
    let start = "\x1b[33mweb1 | CHANGED => {\n    \"changed\": true,\n    \"in_use\": [],\n";
    assert!(cleaned.starts_with(start), "{cleaned:?}");
}

#[test]
fn clean_leaves_nothing_for_either_user_of_a_become() {
    let lab = lab!();
    wexec(&lab, &format!("{PING} -b --become-user plain"))
        .run()
        .assert_code(0);
    assert!(holds_agent(&lab, "/var/tmp/.wexec-42003"));
    wait_for_agents_to_end(&lab);
    wexec(&lab, &format!("{CLEAN} -b --become-user plain"))
        .run()
        .assert_code(0);
    assert_eq!(leftovers(&lab), "");
}

#[test]
fn clean_spares_a_run_that_is_under_way() {
    let lab = lab!();
    let run = wexec(&lab, HELD).spawn();
    wait_until("the program runs", || lab.exists("began"));
    let cleaned = wexec(&lab, CLEAN).run().assert_code(0).result("web1");
    assert!(cleaned["in_use"][0].as_str().unwrap().starts_with(CACHE));
    assert!(holds_agent(&lab, CACHE));
    lab.write("go", "");
    run.wait().assert_code(0);
    wait_for_agents_to_end(&lab);
    wexec(&lab, CLEAN).run().assert_code(0);
    assert_eq!(leftovers(&lab), "");
}

#[test]
fn what_is_old_and_unused_expires_on_the_first_start_of_a_day() {
    let lab = lab!();
    pong(wexec(&lab, PING));
    wait_for_agents_to_end(&lab);
    let own = lab.sh(&format!("cd {CACHE}; printf %s *"));
    let (unused, recent) = ("a".repeat(64), "b".repeat(64));
    let [busy, young] = ["1111111111111111-x86_64", "2222222222222222-x86_64"];
    as_deploy(
        &lab,
        &format!(
            "cd {CACHE}; mkdir {OLD} {busy} {young} {own}/scratch-x {own}/kept-1 {own}/kept-2
        touch {own}/kept-1/source; touch -d '20 days ago' {own}/kept-1
        touch -d '20 days ago' {OLD}/lock {busy}/lock {own}/{unused} {own}/scratch-x {own}/new-1
        touch -d '3 days ago' {young}/lock {young}/new-2 {own}/{recent}"
        ),
    );
    let exists = |name: &str| lab.exists(format!("{CACHE}/{name}"));
    let doomed = [
        OLD.to_owned(),
        format!("{young}/new-2"),
        format!("{own}/{unused}"),
        format!("{own}/scratch-x"),
        format!("{own}/new-1"),
        format!("{own}/kept-1"),
    ];
    pong(wexec(&lab, PING));
    wait_for_agents_to_end(&lab);
    assert!(
        doomed.iter().all(|name| exists(name)),
        "a warm start looks for nothing"
    );

    let lock = format!("{CACHE}/{busy}/lock");
    let mut holder = lab
        .program("flock")
        .args(["--shared", &lock, "-c", "echo held; cat"])
        .spawn();
    holder.wait_for("held");
    lab.sh(&format!("touch -d '2 days ago' {CACHE}/{own}/lock"));
    assert_eq!(pong(wexec(&lab, PING)), [0, 0]);
    wait_for_agents_to_end(&lab);
    for name in doomed {
        assert!(!exists(&name), "{name}");
    }
    assert!(exists(busy) && exists(young) && exists(&format!("{own}/{recent}")));
    assert!(exists(&format!("{own}/kept-2")));
}

#[test]
fn the_controller_forgets_components_that_it_has_not_used() {
    let lab = lab!(Setup::default().cold());
    let folder = "/home/root/.wexec/compiled";
    lab.sh(&format!(
        "cd {folder}; touch -d '20 days ago' old.gz; touch -d '3 days ago' recent.gz"
    ));
    // A release has the built-in modules compiled already.
    let run = lab
        .wexec("run localhost -m")
        .arg(wexec_tests::built::guest("counter"));
    run.run().assert_code(0);
    assert!(!lab.exists(format!("{folder}/old.gz")));
    assert!(lab.exists(format!("{folder}/recent.gz")));
}
