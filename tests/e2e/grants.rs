//! What a module may read and change, and what the host says that it did.

use serde_json::{Value, json};
use wexec_tests::{Call, Connection, Lab, Outcome, built, lab};

const NO_WRITE_GRANT: &str = "needs the grant write";
const THROUGH_LINK: &str = "passes through a link that leads outside";
const LEADS_OUT: &str = "would lead out of the grant";

fn script(mut grants: Value, steps: &[&str]) -> Call {
    grants["steps"] = json!(steps);
    Call::new(&built::guest("file-script"), grants)
}

/// Every name, attribute and byte below `paths`.
fn snapshot(lab: &Lab, paths: &str) -> String {
    lab.sh(&format!(
        "find {paths} -printf '%p %y %m %U %n %T@ %l\\n' -type f -exec cat {{}} ';'"
    ))
}

fn effects(outcome: &Outcome) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().replace("/srv/work/", "");
    let line = |effect: &Value| format!("{} {}", text(&effect["effect"]), text(&effect["path"]));
    let all = outcome["effects"].as_array().unwrap();
    all.iter().map(line).collect()
}

/// One agent, whose calls may change `open`, read `shown`, and do nothing with `closed`.
struct Scene<'a> {
    lab: &'a Lab,
    agent: Connection,
    grants: Value,
}

impl Scene<'_> {
    fn new<'a>(lab: &'a Lab, setup: &str) -> Scene<'a> {
        lab.sh("mkdir -p open/sub shown closed
            printf mine >open/f; printf public >shown/f; printf secret >closed/f");
        lab.sh(setup);
        Scene {
            lab,
            agent: lab.connect("local"),
            grants: json!({"write": ["open"], "read": ["shown"]}),
        }
    }

    fn call(&self, steps: &[&str]) -> Call {
        script(self.grants.clone(), steps)
    }

    fn run(&mut self, steps: &[&str]) -> Outcome {
        self.agent.call(self.call(steps))
    }

    #[track_caller]
    fn refuses(&mut self, steps: &[&str], message: &str) {
        let before = snapshot(self.lab, "shown closed");
        self.run(steps).assert_status("failed").assert_says(message);
        assert_eq!(snapshot(self.lab, "shown closed"), before, "{steps:?}");
        let next = script(json!({"read": ["shown"]}), &["read shown/f"]);
        assert_eq!(self.agent.call(next)["answers"], json!(["public"]));
    }
}

#[test]
fn dot_dot_does_not_leave_a_grant() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "mkdir open-too");
    for step in [
        "read open/../closed/f",
        "exists open/sub/../../closed/none",
        "list open/..",
    ] {
        scene.refuses(&[step], "needs the grant read");
    }
    for step in [
        "write open/../shown/f x",
        "remove open/..",
        "write open-too/f x",
    ] {
        scene.refuses(&[step], NO_WRITE_GRANT);
    }
    let within = scene.run(&["read open/sub/../f", "read open/../shown/f"]);
    assert_eq!(within["answers"], json!(["mine", "public"]));
}

#[test]
fn links_do_not_leave_a_grant() {
    let lab = lab!();
    let mut scene = Scene::new(
        &lab,
        "cd open; ln -s /srv/work/closed absolute; ln -s ../closed relative; ln -s relative chain
        ln -s ../closed/new dangling; ln -s ../shown shown; ln -s /srv/work/open/f own; ln -s loop loop",
    );
    for link in ["absolute", "relative", "chain"] {
        for step in [
            "read @/f",
            "list @",
            "write @/f x",
            "chmod @ 777",
            "remove @/f",
        ] {
            scene.refuses(&[&step.replace('@', &format!("open/{link}"))], THROUGH_LINK);
        }
    }
    scene.refuses(&["write open/dangling x"], THROUGH_LINK);
    scene.refuses(&["write open/shown/f x"], THROUGH_LINK);
    scene.refuses(&["read open/loop"], "symbolic links");
    let within = scene.run(&["read open/own", "read open/shown/f", "remove open"]);
    assert_eq!(within["answers"], json!(["mine", "public", true]));
    assert_eq!(lab.read("closed/f"), "secret");
}

#[test]
fn a_link_swapped_in_during_a_call_is_not_followed() {
    for (swapped, step) in [
        ("open", "read open/f"),
        ("open", "write open/f x"),
        ("open/sub", "read open/sub/f"),
        ("open/sub", "write open/sub/f x"),
    ] {
        let lab = lab!();
        let mut scene = Scene::new(&lab, "mkdir signals");
        scene.grants = json!({"write": ["open", "signals"]});
        let swap = format!(
            "until [ -e signals/started ]; do sleep 0.01; done
            mv {swapped} away; ln -s /srv/work/closed {swapped}; touch signals/swapped"
        );
        let swapper = lab.program("sh").args(["-ec", &swap]).spawn();
        let steps = [
            "list open/sub",
            "mkdir signals/started",
            "await signals/swapped",
            step,
        ];
        scene.refuses(&steps, THROUGH_LINK);
        swapper.wait().assert_code(0);
    }
}

#[test]
fn no_hard_link_or_rename_crosses_a_grant() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "ln -s ../closed/f open/out");
    for step in [
        "link closed/f open/new",
        "link shown/f open/new",
        "link open/f closed/new",
        "rename shown/f open/new",
        "rename open/f closed/f",
        "rename open moved",
    ] {
        scene.refuses(&[step], NO_WRITE_GRANT);
    }
    scene.refuses(&["link open/out open/new"], THROUGH_LINK);
    for step in [
        "link open/f SCRATCH/f",
        "rename open/f SCRATCH/f",
        "rename SCRATCH/x open/new",
    ] {
        scene.refuses(&["write SCRATCH/x x", step], "is in the scratch folder");
    }
    for step in [
        "symlink /srv/work/open/f SCRATCH/l",
        "symlink SCRATCH open/new",
    ] {
        scene.refuses(&[step], LEADS_OUT);
    }
    assert!(!lab.exists("open/new"));
}

#[test]
fn a_link_cannot_be_moved_so_that_it_points_out() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "mkdir open/sub/box");
    let links = [
        "symlink ../closed open/sub/l",
        "symlink ../../closed open/sub/box/l",
    ];
    scene.run(&links).assert_status("changed");
    scene.refuses(&["rename open/sub/l open/l"], LEADS_OUT);
    scene.refuses(&["rename open/sub/box open/box"], LEADS_OUT);
    scene
        .run(&["rename open/sub open/level"])
        .assert_status("changed");
}

#[test]
fn moving_a_granted_folder_does_not_mislead_the_check_of_a_link() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "mkdir open/sub/box");
    scene.grants = json!({"write": ["open", "open/sub/box/l"]});
    let steps = [
        "rename open/sub/box open/box",
        "symlink ../../closed open/sub/box/l",
    ];
    scene.refuses(&steps, "does not exist");
    assert!(!lab.exists("open/box/l"));

    let again = [
        "remove open/sub",
        "mkdir open/sub/box",
        "write open/sub/box/l x",
    ];
    scene.run(&again).assert_status("changed");
    assert_eq!(lab.read("open/sub/box/l"), "x");
}

#[test]
fn a_read_grant_allows_no_change() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "");
    for step in [
        "truncate shown/f",
        "append shown/f x",
        "chmod shown/f 777",
        "touch shown/f",
        "chattr shown/f 64",
        "remove shown/f",
        "mkdir shown/new",
        "symlink f shown/new",
        "copy open/f shown/f",
    ] {
        scene.refuses(&[step], NO_WRITE_GRANT);
    }
}

#[test]
fn no_link_is_planted_for_the_next_run() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "ln -s /srv/work/closed open/sub/out");
    for text in [
        "/srv/work/closed/f",
        "../closed/f",
        "../shown/f",
        "sub/out",
        "later/../f",
    ] {
        scene.refuses(&[&format!("symlink {text} open/f")], LEADS_OUT);
    }
    // The first link dangles until the second completes it.
    scene.refuses(
        &["symlink via/out open/l", "symlink sub open/via"],
        LEADS_OUT,
    );
    scene.grants = json!({"write": ["open/f"]});
    scene.refuses(&["symlink /srv/work/closed/f open/f"], LEADS_OUT);
    assert_eq!(scene.run(&["read open/f"])["answers"], json!(["mine"]));
}

#[test]
fn no_grant_reaches_the_agents_cache() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "ln -s /home/deploy/.wexec alias");
    scene.agent = lab.connect("deploy@web1");
    let mut refuses = |grant: &str, step: &str| {
        let denied = scene.agent.call(script(json!({"write": [grant]}), &[step]));
        denied.assert_status("failed").assert_says("wexec's own");
        scene
            .agent
            .call(Call::new("ping", json!({})))
            .assert_status("ok");
    };
    let cache = "/home/deploy/.wexec";
    for grant in [cache, "/home/deploy/.wexec/new", "/home/deploy", "/"] {
        refuses(grant, &format!("write {cache}/new x"));
    }
    for step in ["list @", "chmod @ 777", "remove @", "rename @ /tmp/taken"] {
        refuses("/", &step.replace('@', cache));
    }
    refuses("/srv/work/alias", "write /srv/work/alias/new x");
    refuses("/", "remove /home/deploy");
    refuses("/", "rename /home/deploy /home/moved");
    let home = script(json!({"read": ["/home/deploy"]}), &["list /home/deploy"]);
    assert_eq!(scene.agent.call(home)["answers"], json!([[".ssh"]]));
    assert!(lab.exists(cache) && !lab.exists(format!("{cache}/new")));
}

#[test]
fn a_value_does_not_climb_out_of_its_template() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "mkdir jobs");
    for job in [
        "../closed/f",
        "a/../../closed/f",
        "/srv/work/closed/f",
        "..",
        ".",
    ] {
        scene.grants = json!({"job": job});
        scene.refuses(&["write closed/f x"], "`job` must be a plain relative name");
    }
    scene.grants = json!({"job": "daily"});
    scene.refuses(&["write /srv/work/jobs/weekly x"], NO_WRITE_GRANT);
    scene
        .run(&["write /srv/work/jobs/daily x"])
        .assert_status("changed");
}

#[test]
fn each_change_is_reported_whatever_the_module_says_and_none_is_made_in_check_mode() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "");
    for (step, effect) in [
        ("write open/f new", "write open/f"),
        ("copy shown/f open/copy", "write open/copy"),
        ("truncate open/copy", "write open/copy"),
        ("chmod open/f 600", "attributes open/f"),
        ("touch open/f", "attributes open/f"),
        ("mkdir open/made", "mkdir open/made"),
        ("symlink f open/soft", "link open/soft"),
        ("link open/f open/hard", "link open/hard"),
        ("rename open/hard open/sub/moved", "rename open/sub/moved"),
        ("remove open/f", "remove open/f"),
        ("remove open/sub", "remove open/sub"),
    ] {
        for check in [true, false] {
            let before = snapshot(&lab, "open");
            let outcome = scene.agent.call(scene.call(&[step]).with("check", check));
            assert_eq!(effects(outcome.assert_status("changed")), [effect]);
            assert_eq!(snapshot(&lab, "open") == before, check, "{step}");
        }
    }
    let failed = scene.run(&["write open/f again", "read closed/f"]);
    assert_eq!(failed.assert_status("failed")["changed"], true);
}

#[test]
fn check_mode_builds_on_a_pretended_folder() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "");
    let call = scene.call(&[
        "mkdir open/a/b",
        "write open/a/b/f x",
        "chmod open/a/b/f 600",
        "symlink b/f open/a/soft",
        "link open/a/b/f open/a/hard",
        "rename open/a/hard open/a/moved",
        "remove open/a/moved",
    ]);
    let pretended = scene.agent.call(call.clone().with("check", true));
    assert!(!lab.exists("open/a"));
    let real = scene.agent.call(call);
    assert_eq!(effects(pretended.assert_status("changed")), effects(&real));
    assert_eq!(effects(&real).len(), 8);
}

#[test]
fn a_write_that_alters_nothing_or_lands_in_scratch_is_no_change() {
    let lab = lab!();
    let mut scene = Scene::new(&lab, "ln -s f open/l");
    let before = snapshot(&lab, "open");
    for check in [false, true] {
        let call = scene.call(&[
            "write open/f mine",
            "chmod open/f 644",
            "mkdir open/sub",
            "symlink f open/l",
            "remove open/none",
            "write SCRATCH/f a",
            "append SCRATCH/f b",
            "read SCRATCH/f",
        ]);
        let outcome = scene.agent.call(call.with("check", check));
        assert_eq!(outcome.assert_status("ok")["answers"][7], "ab");
        assert_eq!(outcome["effects"], json!([]));
    }
    assert_eq!(snapshot(&lab, "open"), before);
}

#[test]
fn a_granted_path_may_be_an_absolute_link() {
    let lab = lab!();
    let mut scene = Scene::new(
        &lab,
        "ln -s /srv/work/open/f file; ln -s /srv/work/open/sub folder",
    );
    scene.grants = json!({"write": ["file", "folder"]});
    let outcome = scene.run(&["read file", "write file edited", "write folder/new x"]);
    assert_eq!(outcome["answers"], json!(["mine", true, true]));
    assert_eq!(lab.sh("test -L file; cat open/f open/sub/new"), "editedx");
    scene.refuses(&["read folder/../../closed/f"], "denied");
}

#[test]
fn the_host_makes_the_diffs() {
    let lab = lab!();
    let mut scene = Scene::new(
        &lab,
        r"printf 'a\0b' >open/binary; truncate -s 1G open/huge",
    );
    let call = scene.call(&[
        "write open/f new",
        "write open/binary text",
        "write open/huge text",
        "chmod open/sub 700",
    ]);
    let shown = |name: &str, before: Value, after: Value| {
        let path = format!("/srv/work/open/{name}");
        json!({"before_header": path, "after_header": path, "before": before, "after": after})
    };
    let summed_up = |name: &str, before: &str| {
        let sides = format!("before: {before}; after: text, 4 bytes");
        json!({"prepared": format!("/srv/work/open/{name}: content differs ({sides})\n")})
    };
    let expected = json!([
        shown("f", json!("mine"), json!("new")),
        summed_up("binary", "binary, 3 bytes"),
        summed_up("huge", "too large to show, 1073741824 bytes"),
        shown("sub", json!({"mode": "0755"}), json!({"mode": "0700"})),
    ]);
    assert!(scene.agent.call(call.clone().with("check", true))["diff"].is_null());
    for check in [true, false] {
        let outcome = scene
            .agent
            .call(call.clone().with("check", check).with("diff", true));
        assert_eq!(outcome["diff"], expected);
    }
}
