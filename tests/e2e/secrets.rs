//! A secret argument is shown nowhere, however careless the module is.

mod runs;

use serde_json::{Value, json};
use wexec_tests::{Call, Lab, Output, built, lab};

/// Quoting changes it, and in a URL it looks like the end of the credentials.
const SECRET: &str = "Zq7k@Xw9\"/Vb3\u{1}\u{e9}Jm5";
const PARTS: [&str; 4] = ["Zq7", "Xw9", "Vb3", "Jm5"];

fn blabber(arguments: Value) -> Call {
    Call::new(&built::guest("blabber"), arguments)
}

fn trust(lab: &Lab) {
    lab.wexec("trust")
        .arg(built::guest("blabber"))
        .run()
        .assert_code(0);
}

fn run(lab: &Lab, flags: &str, arguments: &Value) -> Output {
    lab.wexec(&format!("run localhost -vvv -D {flags}"))
        .args(["-m", &built::guest("blabber"), "-a", &arguments.to_string()])
        .env("BLABBER_TOKEN", SECRET)
        .run()
}

#[track_caller]
fn assert_hidden(shown: &str) {
    for part in PARTS {
        assert!(!shown.contains(part), "{part} shows in {shown}");
    }
}

#[track_caller]
fn assert_masked(output: &Output) {
    assert_hidden(&output.stdout);
    assert_hidden(&output.stderr);
    output.assert_says("logged ********");
}

#[test]
fn given_nested_and_inherited_secrets_are_masked_everywhere() {
    let lab = lab!();
    trust(&lab);
    for mut arguments in [
        json!({"token": SECRET}),
        json!({"token": "unused", "logins": [{"password": SECRET}]}),
        json!({}),
    ] {
        arguments["path"] = "f".into();
        arguments["url"] = true.into();
        arguments["script"] = "echo echoed $(cat) | tee /dev/stderr".into();
        for flags in ["", "--json"] {
            lab.write("f", "old\n");
            let output = run(&lab, flags, &arguments);
            assert_masked(output.assert_code(0));
            for place in [
                "warned",
                "printed ********",
                "written ********",
                "echoed ********",
            ] {
                output.assert_says(place);
            }
            output.assert_says("https://********@git.test/");
            assert_eq!(lab.read("f"), format!("written {SECRET}\n"));
        }
    }
}

#[test]
fn errors_panics_and_cut_output_are_masked() {
    let lab = lab!();
    trust(&lab);
    let cut = "s=$(cat); echo \"$s$s\"; exit 1";
    for (flags, arguments, said) in [
        ("", json!({"ending": "error"}), "refused ********"),
        ("", json!({"ending": "panic"}), "choked on \\\"********"),
        (
            "--limits log=1000",
            json!({"ending": "flood"}),
            "printed more than",
        ),
        (
            "--limits output=30",
            json!({"script": cut}),
            "output cut at 30 bytes",
        ),
    ] {
        let output = run(&lab, &format!("--json {flags}"), &arguments);
        assert_masked(output.assert_code(2).assert_says(said));
    }
    let mistyped = run(&lab, "", &json!({"logins": SECRET}));
    assert_hidden(&mistyped.assert_code(2).stderr);
}

#[test]
fn live_output_is_masked_when_a_secret_arrives_in_pieces() {
    let lab = lab!();
    trust(&lab);
    let script = "for n in 1 2 3 4; do dd bs=1 count=5 2>/dev/null; sleep 0.15; done; cat; echo .";
    for secret in [SECRET, "Zq7\nXw9\rVb3\nJm5"] {
        let output = run(&lab, "--json", &json!({"token": secret, "script": script}));
        let events = output.events();
        let live: String = events
            .iter()
            .filter_map(|event| event["text"].as_str())
            .collect();
        assert_eq!(live, "********.\n", "{output}");
        assert_masked(&output);
    }
}

#[test]
fn no_command_line_holds_a_secret_and_the_library_gets_it_intact() {
    let lab = lab!();
    let script =
        "cat /proc/[0-9]*/cmdline > /srv/work/seen; cat /proc/$PPID/environ >> /srv/work/seen; cat";
    let call = blabber(json!({"token": SECRET, "script": script})).with("unmasked", true);
    let outcome = lab.connect("deploy@web1").call(call);
    for key in ["secret", "stdout"] {
        assert_eq!(outcome[key], "********");
        assert_eq!(outcome["unmasked"][key], SECRET);
    }
    let seen = String::from_utf8_lossy(&lab.read_bytes("seen")).into_owned();
    assert!(
        seen.contains("caller") && seen.contains("/agent-"),
        "{seen}"
    );
    assert_hidden(&seen);
}

#[test]
fn a_short_secret_leaves_the_status_and_keys_alone() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    for secret in ["e", "true", "changed", "rc", "effects"] {
        let outcome = agent.call(blabber(json!({"token": secret})));
        outcome.assert_status("changed");
        assert_eq!(outcome["changed"], true, "{secret}");
        assert_eq!(outcome["rc"], 0, "{secret}");
        assert_eq!(outcome["effects"], json!([]), "{secret}");
        assert_eq!(outcome["secret"], "********", "{secret}");
    }
}
