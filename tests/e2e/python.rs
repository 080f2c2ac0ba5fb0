//! Modules in Python. Each build and each compilation takes many seconds, so most tests are `slow`.

mod slow;

use serde_json::json;
use wexec_tests::python::Project;
use wexec_tests::{Call, lab};

#[test]
fn the_template_passes_its_test_and_runs_where_there_is_no_python() {
    let lab = lab!(wexec_tests::Setup::default().cold());
    let project = Project::new("motd");
    let module = project.build().unwrap();
    lab.sh("! python3 -V");
    let run = || {
        let run = lab.wexec("run all -i web1,web2 -u deploy -a path=motd --json -v -m");
        run.arg(&module).timeout(wexec_tests::PATIENCE * 4).run()
    };
    let compiling = |output: &wexec_tests::Output| {
        let events = output.assert_code(0).events();
        events.into_iter().find(|line| line["event"] == "compiling")
    };
    assert_eq!(compiling(&run()).unwrap()["module"], "motd");
    assert_eq!(lab.read("/home/deploy/motd"), "Hello\n");
    let again = run();
    assert_eq!(compiling(&again), None);
    again.result("web1").assert_status("ok");

    // The sources are unchanged, so this needs neither a build nor a compilation.
    let tested = lab.wexec("test").arg(project.dir()).run();
    tested.assert_code(0).assert_says("2 passed, 0 failed");
    assert!(!tested.stderr.contains("compiling"), "{tested}");

    let described = wexec_manifest::Description::read(&std::fs::read(&module).unwrap()).unwrap();
    let imports = described.imports.iter();
    let mut own: Vec<_> = imports
        .filter_map(|name| name.strip_prefix("wexec:module/"))
        .collect();
    own.sort_unstable();
    assert_eq!(own, ["files@0.1.0", "task@0.1.0", "types@0.1.0"]);
    lab.wexec("doc")
        .arg(&module)
        .run()
        .assert_says("What it must say.");

    // More calls than there are memory slots.
    let call = |n| Call::new(&module, json!({"path": format!("f{n}"), "text": n}));
    for outcome in lab.connect("deploy@web1").call_at_once((0..20).map(call)) {
        outcome.assert_status("changed");
    }
    assert_eq!(lab.read("/home/deploy/f19"), "19\n");
}

#[test]
fn a_missing_tool_comes_with_the_command_that_installs_it() {
    let lab = lab!();
    lab.wexec("new motd --lang python").run().assert_code(0);
    let output = lab.wexec("build motd").run();
    assert_ne!(output.code(), Some(0));
    output
        .assert_says("sudo apt-get install python3 python3-venv && python3 -m venv ~/")
        .assert_says("/bin/pip install 'componentize-py==0.25.*'");
}
