//! Programs and requests, which reach the mock's responder only if they are allowed.

use super::*;
use crate::bindings::Stop;
use crate::bindings::http::{self, Host as _, Redirects, Timeouts, Tls};
use crate::bindings::process::{Command, Host as _, Output};
use crate::capabilities::http::Http;
use crate::capabilities::process::Process;

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

fn command(line: &str) -> Command {
    let argv = line.split(' ').map(bytes).collect();
    Command {
        argv,
        stdin: Vec::new(),
        cwd: None,
        env: Vec::new(),
    }
}

fn run(call: &mut State, line: &str) -> Result<Output> {
    Process::of(call).run(command(line))
}

fn request(call: &mut State, method: &str, url: &str) -> Result<http::Response> {
    Http::of(call).send(http::Request {
        method: method.to_owned(),
        url: url.to_owned(),
        headers: Vec::new(),
        body: Content::Bytes(Vec::new()),
        tls: Tls {
            verify: true,
            authorities: None,
            identity: None,
        },
        redirects: Redirects::None,
        timeouts: Timeouts {
            connect: 1000,
            silence: 1000,
            total: None,
        },
        use_proxy: false,
    })
}

fn setup(check: bool) -> Setup {
    let grants = Bound {
        run: vec![words("tool apply"), words("absent")],
        probe: vec![words("tool show")],
        net: words("https://api.example"),
        ..Bound::default()
    };
    Setup {
        grants,
        check,
        ..Setup::default()
    }
}

#[test]
fn only_granted_programs_and_requests_are_made_and_recorded() {
    let machine = Machine::new();
    let call = &mut machine.call(setup(false));
    assert_eq!(run(call, "tool show").unwrap().stdout, b"answer");
    run(call, "tool apply now").unwrap();
    request(call, "POST", "https://api.example/a?key=1").unwrap();
    assert!(is_denied(&run(call, "tool wipe")));
    assert!(is_denied(&request(call, "GET", "https://other.example/")));
    let env = vec![("LD_PRELOAD".to_owned(), "/tmp/a".to_owned())];
    assert!(is_denied(&Process::of(call).run(Command {
        env,
        ..command("tool show")
    })));
    assert_eq!(
        message(run(call, "absent")),
        "cannot run absent: No such file or directory"
    );
    assert_eq!(
        machine.questions(),
        [
            "tool show",
            "tool apply now",
            "POST https://api.example/a?key=1"
        ]
    );
    assert_eq!(
        call.call.record().effects(),
        [
            r#"{"effect":"probe","argv":["tool","show"]}"#,
            r#"{"effect":"run","argv":["tool","apply","now"]}"#,
            r#"{"effect":"request","method":"POST","url":"https://api.example/a?..."}"#,
        ]
    );
}

#[test]
fn check_mode_makes_probes_and_only_records_the_rest() {
    let machine = Machine::new();
    let call = &mut machine.call(setup(true));
    run(call, "tool show").unwrap();
    request(call, "GET", "https://api.example/").unwrap();
    for outcome in [
        run(call, "tool apply").map(drop),
        request(call, "POST", "https://api.example/").map(drop),
    ] {
        assert!(matches!(outcome, Err(HostError::Stop(Stop::Skipped(_)))));
    }
    assert_eq!(
        machine.questions(),
        ["tool show", "GET https://api.example/"]
    );
    let effects = &result(call)["effects"];
    assert_eq!(
        effects[2],
        json!({"effect": "run", "argv": ["tool", "apply"]})
    );
    assert_eq!(effects[3]["method"], "POST");
}

#[test]
fn a_draft_that_its_validator_rejects_leaves_nothing() {
    let machine = Machine::new();
    let before = list(&machine.real("/"));
    let validators = vec!["false %s".to_owned()];
    let call = &mut machine.call(Setup {
        validators,
        ..Setup::writing("/srv")
    });
    assert!(write(call, "/srv/old", "new").is_err_and(|error| error.is(ErrorKind::Rejected)));
    assert!(machine.questions()[0].starts_with("false /srv/.wexec-draft-"));
    assert_eq!(list(&machine.real("/")), before);
    let result = result(call);
    assert_eq!(result["changed"], false);
    assert_eq!(result["effects"][0]["effect"], "validate");
}
