//! The Python tests that need builds of their own.

use std::process::Command;

use serde_json::{Value, json};
use wexec_manifest::raw_bytes;
use wexec_tests::python::{Project, tools};
use wexec_tests::web::Server;
use wexec_tests::{Call, PATIENCE, Setup, lab};

/// Makes a wheel with these files, and names it as the project's only dependency.
fn depend_on(project: &Project, name: &str, platform: &str, files: &[(&str, &str)]) {
    let (wheel, about) = (
        format!("{name}-1-{platform}.whl"),
        format!("{name}-1.dist-info"),
    );
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1\n");
    for (path, text) in files {
        project.write(format!("wheel/{name}/{path}"), text);
    }
    project
        .write(format!("wheel/{about}/METADATA"), &metadata)
        .write(
            format!("wheel/{about}/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        )
        .write(format!("wheel/{about}/RECORD"), "");
    let zipped = Command::new(tools().join("python3"))
        .args(["-m", "zipfile", "-c", &format!("../{wheel}"), name, &about])
        .current_dir(project.dir().join("wheel"))
        .status();
    assert!(zipped.unwrap().success());
    let module = project.dir().file_name().unwrap().display().to_string();
    let settings = format!("[project]\nname = '{module}'\ndependencies = ['./{wheel}']\n");
    project.write("pyproject.toml", &settings);
}

#[test]
#[ignore = "slow"]
fn two_modules_each_see_their_own_package_named_dnf() {
    const MAIN: &str = "import dnf\nfrom wexec import Outcome, module\n@module()\ndef main():\n    \
        from dnf import late\n    dnf.calls += 1\n    \
        return Outcome(early=dnf.OWNER, late=late.OWNER, calls=dnf.calls)\n";
    let lab = lab!();
    let [first, second] = ["first", "second"].map(|name| {
        let (project, code) = (Project::new(name), format!("OWNER = '{name}'\ncalls = 0\n"));
        let files = [("__init__.py", &*code), ("late.py", &code)];
        depend_on(&project, "dnf", "py3-none-any", &files);
        let module = project.write("src/main.py", MAIN).build().unwrap();
        let run = lab
            .wexec("run localhost -m")
            .arg(&module)
            .timeout(PATIENCE * 4)
            .run();
        run.assert_code(0).assert_says(&format!("compiling {name}"));
        (name, module, project)
    });
    for order in [[&first, &second, &first], [&second, &first, &second]] {
        let mut agent = lab.connect("deploy@web1");
        for (name, module, _) in order {
            let seen = agent.call(Call::new(module, json!({})));
            assert_eq!(
                [&seen["early"], &seen["late"], &seen["calls"]],
                [&json!(name), &json!(name), &json!(1)]
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_dependency_with_native_code_is_refused_by_name() {
    for platform in ["cp311-cp311-linux_x86_64", "py3-none-any"] {
        let project = Project::new("native");
        depend_on(&project, "fast", platform, &[("core.so", "")]);
        let said = project.build().unwrap_err();
        assert!(
            said.contains("dependency fast-1") && said.contains("native code"),
            "{said}"
        );
    }
}

#[test]
#[ignore = "slow"]
fn a_mistake_at_the_top_level_is_one_line_with_its_place() {
    const TYPE: &str = "from dataclasses import dataclass\nfrom wexec import module\n@dataclass\n\
        class Args:\n    ports: set[int]\n@module()\ndef main(args: Args): ...\n";
    for (code, expected) in [
        (
            TYPE,
            "src/main.py:5: `ports`: set[int] cannot be the type of an argument",
        ),
        (
            "import secrets\nKEY = secrets.token_hex()\n",
            "src/main.py:2: RuntimeError: the top level",
        ),
        (
            "from wexec import files\nfiles.read('/x')\n",
            "src/main.py:2: RuntimeError: the top level",
        ),
        // componentize-py's own environment has it.
        (
            "\u{feff}\r\nimport pip\r\n",
            "src/main.py:2: ModuleNotFoundError: No module named 'pip'",
        ),
    ] {
        let said = Project::new("faulty")
            .write("src/main.py", code)
            .build()
            .unwrap_err();
        assert!(
            said.contains(expected) && said.lines().count() == 1,
            "{said}"
        );
    }
}

#[test]
#[ignore = "slow"]
fn the_package_does_what_the_rust_sdk_does() {
    const MAIN: &str = include_str!("everything.py");
    let lab = lab!(Setup::default().cold());
    let project = Project::new("everything");
    project
        .write("src/main.py", MAIN)
        .write("src/data/__init__.py", "");
    let module = project
        .write("src/data/word.txt", "bundled")
        .build()
        .unwrap();
    lab.wexec("trust").arg(&module).run().assert_code(0);
    let first = lab.wexec("run localhost -a do=random -m").arg(&module);
    let first = first.on_terminal().timeout(PATIENCE * 4).run();
    first.assert_code(0).assert_says("compiling everything");
    let call = |arguments: Value| lab.module(&module, arguments);

    let given = json!({"do": "echo", "dest": "/x", "servers": [{"name": "a"}], "type": "2", "colour": "blue"});
    assert_eq!(
        call(given)["echo"],
        json!({
            "do": "echo", "path": "/x", "state": "present", "force": false, "kind": 2, "url": null,
            "servers": [{"name": "a", "port": 80}], "main": {"name": "m", "port": 80},
            "token": null, "source": null, "sink": null, "shared": {"colour": "blue"},
        })
    );
    for (state, expected) in [
        ("gone", "one of present, absent"),
        ("absent", "needs `path`"),
    ] {
        let run = lab.wexec(&format!("run localhost -a 'do=echo state={state}' -m"));
        run.arg(&module).run().assert_code(2).assert_says(expected);
    }
    let run = lab
        .wexec("run localhost -a do=token --json -m")
        .arg(&module);
    let masked = run.env("TOKEN", "hunter22").run();
    assert!(masked.result("localhost")["length"] == 8 && !masked.stdout.contains("hunter22"));

    lab.write("source", "sent");
    lab.sh("mkdir out");
    let files = call(json!({"do": "files", "path": "out", "source": "source", "sink": "back"}));
    assert_eq!(
        files["seen"],
        json!([["copy", "f", "link"], 0o600, "file", "denied"]),
        "{files:?}"
    );
    assert_eq!([lab.read("out/f"), lab.read("out/copy")], ["aBc", "sent"]);
    assert_eq!(lab.read("back"), "aBc");

    let server = Server::http(&lab);
    let reached = call(json!({"do": "reach", "url": server.url}));
    assert_eq!(
        reached["seen"],
        json!(["in", 3, "hello", "Linux", 0, "/home/deploy"]),
        "{reached:?}"
    );
    assert!(server.requests()[0].ends_with(r#"{"a": 1}"#));
    call(json!({"do": "wait"})).assert_says("waiting for rain; last seen: sun");
    let late = call(json!({"do": "late"}));
    assert_eq!(
        late["seen"],
        json!(["0.3", 2020, "xn--bcher-kva", "bundled"]),
        "{late:?}"
    );

    let exact = call(json!({"do": "exact"}));
    let text = |index: usize| raw_bytes::encode(exact["seen"][index].as_str().unwrap()).to_vec();
    assert_eq!([text(0), text(1)], [b"caf\xe9", "\u{10fe80}".as_bytes()]);
    assert_eq!(exact["seen"][2], u64::MAX);
    assert_eq!(exact["seen"][3], "18446744073709551616");

    let [one, other] = [(); 2].map(|()| call(json!({"do": "random"}))["seen"].clone());
    (0..3).for_each(|index| assert_ne!(one[index], other[index]));

    for (what, code, expected) in [
        ("crash", "1 // 0", "ZeroDivisionError"),
        ("open", "Path(\"/etc/passwd", "only wexec.files"),
        ("ssl", "import ssl", "No module named '_ssl'"),
        ("recurse", "return recurse", "RecursionError"),
    ] {
        let line = MAIN.lines().position(|line| line.contains(code)).unwrap() + 1;
        let failed = call(json!({"do": what}));
        failed.assert_status("failed").assert_says(expected);
        let (start, message) = (format!("src/main.py:{line}: "), failed.msg());
        assert!(
            message.starts_with(&start) && !message.contains('\n'),
            "{message}"
        );
    }
}
