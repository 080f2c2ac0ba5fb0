//! Writing a module in Rust: `wexec new`, `wexec build`, the SDK and the tutorial.

pub mod tutorial;

use serde_json::json;
use wexec_manifest::Digest;
use wexec_tests::{Lab, Setup, built, lab, registry, toolchain};

use tutorial::Reader;

/// One test, so that there is one cold build.
#[test]
fn a_new_user_gets_from_nothing_to_a_published_module() {
    let lab = lab!(toolchain::keep(Setup::default()));
    lab.sh(&toolchain::script());
    lab.write("Cargo.toml", "[workspace]\n");
    let mut reader = Reader::new(&lab);
    let (start, rest) = tutorial::parts();

    reader.follows(start);
    assert_eq!(lab.read("motd/motd.txt"), "Welcome\n");
    assert!(lab.exists(tutorial::TARGET_DIR) && !lab.exists("motd/target"));
    let size = lab.read_bytes("motd/motd.wasm").len();
    assert!(size <= 150 << 10, "the component has {size} bytes");
    let component = String::from_utf8_lossy(&lab.read_bytes("motd/motd.wasm")).into_owned();
    let remapped = component.matches("~/.cargo/registry/src/").count();
    assert!(remapped > 0 && remapped == component.matches("/registry/src/").count());
    let template = lab.read("motd/src/lib.rs");
    assert_eq!(tutorial::blocks(rest).next().unwrap().1, template);

    others_run_what_is_pushed(&mut reader);
    mistakes_are_shown_where_they_are(&mut reader, &template);
    a_panic_tells_its_line(&mut reader, &template);
    reader.follows(rest);
}

fn others_run_what_is_pushed(reader: &mut Reader) {
    let lab = reader.lab;
    let _registry = registry::start(lab, false);
    let name = "oci://127.0.0.1:5000/ops/motd:1";
    let push = format!("wexec push motd.wasm {name}");
    reader
        .types(&push)
        .assert_code(1)
        .assert_says("docker login");
    registry::log_in(lab, "127.0.0.1:5000");
    reader.types(&push).assert_code(0);

    let play = format!("- hosts: all\n  tasks:\n  - {name}: {{path: motd, text: Shared}}\n");
    lab.write("/srv/elsewhere/site.yml", play);
    let run = lab.wexec("play site.yml -i web1, -u deploy");
    run.current_dir("/srv/elsewhere").run().assert_code(0);
    assert_eq!(lab.read("/home/deploy/motd"), "Shared\n");
    let digest = Digest::of(&lab.read_bytes("motd/motd.wasm"));
    assert!(
        lab.read("/srv/elsewhere/wexec.lock")
            .contains(&digest.to_string())
    );
}

fn mistakes_are_shown_where_they_are(reader: &mut Reader, template: &str) {
    let component = reader.lab.read_bytes("motd/motd.wasm");
    let choice = "} #[derive(wexec_sdk::Args)] enum Word { Hi,";
    // `^` marks the token to blame.
    for (right, wrong, message) in [
        (
            "\"{path}\"",
            "\"{path}\", ^\"/etc/{text.size}\"",
            "`text.size` is not an argument",
        ),
        ("\"{path}\"", "^\"{path\"", "the braces do not pair up"),
        ("write =", "^writes =", "expected read, write,"),
        ("default =", "^defualt =", "expected alias, default,"),
        (
            "struct",
            "#[args(one_of = [\"text\", ^\"txt\"])] struct",
            "`txt` is not an argument",
        ),
        (
            "path: PathBuf",
            "path: PathBuf, letter: ^char",
            "`char` cannot be the type of an argument",
        ),
        (
            "text: String,",
            &format!("text: String, #[arg(default = ^\"ho\")] word: Word, {choice}"),
            "this default is not one of the argument's choices",
        ),
    ] {
        let source = template.replacen(right, wrong, 1);
        reader.writes("src/lib.rs", &source.replace('^', ""));
        let output = reader.types("wexec build");
        let (_, error) = output.assert_code(1).stderr.split_once("\nerror").unwrap();
        let mut lines = error.lines();
        assert!(lines.next().unwrap().contains(message), "{output}");
        let place = format!("--> {}", marked(&source));
        assert_eq!(lines.next().unwrap().trim(), place, "{output}");
    }
    assert!(reader.lab.read_bytes("motd/motd.wasm") == component);
}

fn a_panic_tells_its_line(reader: &mut Reader, template: &str) {
    let panics = "^assert!(args.text.is_empty(), \"too long\"); let changed";
    let source = template.replace("let changed", panics);
    reader.writes("src/lib.rs", &source.replace('^', ""));
    let output = reader.types("wexec build; wexec run localhost -m ./motd.wasm -a path=x");
    let message = format!("panicked at {}: too long", marked(&source));
    output.assert_code(2).assert_says(&message);
}

/// The file, line and column of the `^`.
fn marked(source: &str) -> String {
    let before = source.split_once('^').unwrap().0.split('\n');
    let column = before.clone().next_back().unwrap().len() + 1;
    format!("src/lib.rs:{}:{column}", before.count())
}

#[test]
fn a_project_has_the_sdk_of_today() {
    let lab = lab!();
    lab.wexec("new my-module").run().assert_code(0);
    let sdk = built::root().join("guest-sdk");
    for folder in ["src", "macros/src", "wit"] {
        // The snapshots belong to the SDK's own tests, which a project does not run.
        let diff = lab.program("diff").arg("-r").arg("--exclude=snapshots");
        let diff = diff.arg(sdk.join(folder));
        let diff = diff.arg(format!("my-module/wexec-sdk/{folder}"));
        diff.run().assert_code(0);
    }
    assert_eq!(lab.sh("find my-module -type l -o ! -perm -444"), "");
}

#[test]
fn bad_names_and_taken_ones_are_refused() {
    let lab = lab!();
    for (name, reason) in [
        ("", "start with a letter"),
        ("2fa", "start with a letter"),
        ("My Module", "use a to z"),
        ("end-", "between words"),
        ("..", "start with a letter"),
        ("a/b", "it is a path"),
        ("wexec-sdk", "a library"),
        (&"a".repeat(101), "at most 100"),
    ] {
        let output = lab.wexec("new").arg(name).run();
        output.assert_code(2).assert_says(reason);
    }
    assert_eq!(lab.sh("ls -A"), "");

    lab.sh("mkdir folder; echo mine >folder/Cargo.toml; echo mine >file; ln -s nowhere link");
    for name in ["folder", "file", "link"] {
        let output = lab.wexec("new").arg(name).run();
        output.assert_code(1).assert_says("exists already");
    }
    let left = lab.sh("ls -A . folder; cat folder/* file");
    assert_eq!(
        left,
        ".:\nfile\nfolder\nlink\n\nfolder:\nCargo.toml\nmine\nmine\n"
    );
}

#[test]
fn a_folder_that_is_no_project_is_told_so() {
    let lab = lab!();
    let build = |folder, message| {
        let output = lab.wexec("build").arg(folder).run();
        output.assert_code(1).assert_says(message);
    };
    build(".", "wexec new NAME");
    build("missing", "missing: No such file");
    lab.write("Cargo.toml", "[workspace]\n");
    build(".", "[package] needs the module's `name`");
    lab.write("Cargo.toml", "[package]\nname =\n");
    build(".", "line 2");
}

/// Makes a program in the one folder that the next test has on its PATH.
fn install(lab: &Lab, name: &str, script: &str) {
    lab.write(format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    lab.sh("chmod +x bin/*");
}

#[test]
fn each_missing_piece_gets_its_command() {
    let lab = lab!();
    lab.wexec("new motd").run().assert_code(0);
    let build = |message: &str| {
        let output = lab.wexec("build motd").env("PATH", "/srv/work/bin").run();
        output.assert_code(1).assert_says(message);
    };
    let rustc = |version: &str, libraries: &str| {
        let script = format!("[ $1 = --version ] && echo rustc {version} || echo {libraries}");
        install(&lab, "rustc", &script);
    };
    build("rustc is missing. Install it with:\n    curl ");
    rustc("1.95.0", "/nowhere");
    build("target wasm32-wasip2 is missing. Install it with:\n    curl ");
    install(&lab, "rustup", "");
    build("\n    rustup target add wasm32-wasip2\n");
    rustc("1.80.1", "/");
    build("\n    rustup toolchain install stable");
    rustc("1.100.0", "/");
    build("cargo is missing");

    install(&lab, "cargo", "exit 101");
    install(&lab, "dnf", "");
    build("\n    sudo dnf install gcc\n");
    install(&lab, "cc", "");
    // An SDK that is there may have the author's changes. One that is gone comes back.
    lab.write("motd/wexec-sdk/src/lib.rs", "mine");
    build("cargo failed");
    assert_eq!(lab.read("motd/wexec-sdk/src/lib.rs"), "mine");
    lab.sh("rm -r motd/wexec-sdk");
    build("cargo failed");
    assert!(lab.read("motd/wexec-sdk/src/lib.rs").starts_with("//!"));
}

#[test]
fn nested_arguments_have_defaults_aliases_and_secrets() {
    let lab = lab!();
    let guest = built::guest("echo-args");
    lab.wexec("trust").arg(&guest).run().assert_code(0);
    let bare = lab.module(&guest, json!({}));
    let retry = "retry: Retry { times: 3, pace: BackOff }";
    assert_eq!(
        bare["server"],
        format!("Server {{ port: 443, token: None, {retry} }}")
    );
    assert_eq!(bare["spare"], "None");

    let given = json!({
        "server": {"retry": {"attempts": "5", "pace": "steady"}},
        "mirrors": [{"owner": {"name": "ann"}}],
    });
    let run = lab
        .wexec("run localhost --json")
        .env("ECHO_TOKEN", "hush-hush");
    let output = run.args(["-m", &guest, "-a", &given.to_string()]).run();
    let result = output.result("localhost");
    let server = result["server"].as_str().unwrap();
    assert!(
        server.ends_with("Retry { times: 5, pace: Steady } }"),
        "{output}"
    );
    let mirrors = format!("[Mirror {{ owner: Owner {{ name: \"ann\" }}, {retry} }}]");
    assert_eq!(result["mirrors"], mirrors);
    assert_eq!(result["token_length"], 9);
    assert!(!output.stdout.contains("hush"), "{output}");

    let run = lab.wexec(r#"run localhost -a '{"mirrors": [{}]}' -m"#);
    let output = run.arg(&guest).run();
    output.assert_says("missing required argument `mirrors.owner`");
    let doc = lab.wexec("doc").arg(&guest).run();
    doc.assert_says("Echo the arguments.")
        .assert_says("How often to try again.");
}

#[test]
fn a_component_needs_no_sdk() {
    let lab = lab!();
    let run = lab.wexec("run all -i web1, -u deploy --json -m");
    let result = run.arg(built::guest("no-sdk")).run().result("web1");
    assert_eq!(result.assert_status("ok")["got"], json!({"count": 1}));
    assert_eq!(result["warnings"], json!([r#"{"count":1}"#]));

    let source = include_str!("../guests/no-sdk/src/lib.rs");
    let shown = source.split_once("\n\n").unwrap().1.replace("../", "");
    assert!(include_str!("../../docs/manifest.md").contains(&shown));
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "two cold builds"]
    fn cargo_test_runs_the_cases_of_a_new_project() {
        let lab = lab!(toolchain::keep(Setup::default()));
        lab.sh(&toolchain::script());
        let mut reader = Reader::new(&lab);
        let output = reader.types("wexec new my-module; cd my-module; cargo test");
        output.assert_code(0).assert_says("test cases ... ok");
        assert!(!output.stderr.contains("warning"), "{output}");
        assert!(lab.exists("my-module/my-module.wasm"));

        let output = reader.types("sed -i s/Hello/Bye/ tests.yml; cargo test");
        output.assert_code(101).assert_says("makes the file");
    }
}
