//! `wexec sign`, and locks that require a signer.

use std::fs;
use std::sync::Arc;

use wexec_client::{Client, Lock, ModuleError, Options};
use wexec_tests::registry::{self, TOKEN_REGISTRY, TokenRegistry};
use wexec_tests::{Lab, Setup, built, lab, wait_until};

fn unsigned() -> Vec<u8> {
    fs::read(built::guest("motd")).unwrap()
}

/// `ssh-keygen` must agree that `key` has signed the guest, and `inspect` must name it.
#[track_caller]
fn assert_signed_by(lab: &Lab, key: &str) {
    let (signed, unsigned) = (lab.read_bytes("m.wasm"), unsigned());
    let section = String::from_utf8_lossy(signed.strip_prefix(&unsigned[..]).unwrap());
    lab.write("m.sig", section.split_once("wexec-signature").unwrap().1);
    lab.write("m.body", unsigned);
    lab.sh(&format!(
        "echo author $(cat {key}.pub) > allowed
         ssh-keygen -Y verify -f allowed -I author -n wexec-module -s m.sig < m.body"
    ));
    let listed = lab.sh(&format!("ssh-keygen -lf {key}.pub"));
    let line = format!("signer: {}", listed.split(' ').nth(1).unwrap());
    lab.wexec("inspect m.wasm").run().assert_says(&line);
}

#[test]
fn ssh_keygen_verifies_signatures_by_files_and_by_the_agent() {
    let lab = lab!();
    lab.write("m.wasm", unsigned());
    lab.sh("for kind in ed25519 ecdsa 'rsa -b 2048'; do ssh-keygen -qN '' -t $kind -f ${kind%% *}; done
            ssh-keygen -qN 'open up' -a 1 -t ed25519 -f locked");
    for key in ["ed25519", "ecdsa", "rsa"] {
        let sign = lab.wexec("sign m.wasm --key").arg(key);
        sign.run().assert_code(0);
        assert_signed_by(&lab, key);
    }
    let sign = || lab.wexec("sign m.wasm --key locked");
    sign().run().assert_code(1).assert_says("is encrypted");
    assert_signed_by(&lab, "rsa");
    let mut asking = sign().on_terminal().spawn();
    asking.wait_for("Passphrase");
    asking.send("open up\n");
    assert!(!asking.wait().assert_code(0).to_string().contains("open up"));
    assert_signed_by(&lab, "locked");

    let _agent = (lab.program("ssh-agent").args(["-D", "-a", "/tmp/agent"])).spawn();
    wait_until("the agent listens", || {
        let status = "SSH_AUTH_SOCK=/tmp/agent ssh-add -l >/dev/null 2>&1 || echo $?";
        lab.sh(status).trim() == "1"
    });
    let with_agent = |line| lab.wexec(line).env("SSH_AUTH_SOCK", "/tmp/agent").run();
    lab.sh("SSH_AUTH_SOCK=/tmp/agent ssh-add -q rsa");
    with_agent("sign m.wasm").assert_code(0);
    assert_signed_by(&lab, "rsa");
    lab.sh("SSH_AUTH_SOCK=/tmp/agent ssh-add -q ed25519; ssh-keygen -qp -a 1 -N later -f ed25519");
    with_agent("sign m.wasm")
        .assert_code(1)
        .assert_says("name a key");
    with_agent("sign m.wasm --key ed25519").assert_code(0);
    assert_signed_by(&lab, "ed25519");
    with_agent("sign m.wasm --key rsa.pub").assert_code(0);
    assert_signed_by(&lab, "rsa");
}

#[test]
fn a_required_signer_refuses_all_else_before_it_is_compiled() {
    let lab = lab!(Setup::default().cold());
    lab.sh("for key in author other; do ssh-keygen -qN '' -t ed25519 -f $key; done");
    for name in ["author", "other", "plain"] {
        lab.write(format!("{name}.wasm"), unsigned());
    }
    for name in ["author", "other"] {
        let sign = lab.wexec(&format!("sign {name}.wasm --key {name}"));
        sign.run().assert_code(0);
    }
    let signed = lab.read_bytes("author.wasm");
    let mut altered = signed.clone();
    let word = signed.windows(12).position(|it| it == b"File to keep");
    altered[word.unwrap()] = b'M';
    lab.write("altered.wasm", altered);
    lab.write("longer.wasm", [&signed[..], b"\0\x02\x01x"].concat());

    lab.wexec("trust plain.wasm").run().assert_code(0);
    let approvals = lab.read("wexec.lock").replace("format = 1", "format = 2");
    let private = lab.wexec("trust --signer author").run();
    assert!(!private.assert_code(1).stderr.contains("PRIVATE"));
    lab.write(
        "saved.pub",
        format!("\u{feff}{}\r\n", lab.read("author.pub")),
    );
    let require = lab.wexec("trust --signer saved.pub --signer author.pub");
    require.run().assert_code(0);
    let lock = lab.read("wexec.lock");
    assert!(lock.starts_with(&approvals), "{lock}");
    assert_eq!(lock.matches("[[signer]]").count(), 1, "{lock}");

    let run = |name: &str| {
        lab.wexec("run localhost -a 'path=out text=hi' -m")
            .arg(name)
            .run()
    };
    for (name, complaint, signature) in [
        ("plain.wasm", "is not signed", "missing"),
        ("other.wasm", "is signed by another key", "valid"),
        ("altered.wasm", "was altered", "broken"),
        ("longer.wasm", "was altered", "broken"),
    ] {
        run(name).assert_code(2).assert_says(complaint);
        let shown = lab.wexec("inspect --json").arg(name).run().json();
        assert_eq!(
            [&shown[0]["approval"], &shown[0]["signature"]],
            ["refused", signature]
        );
    }
    lab.write(
        "site.yml",
        "- {hosts: localhost, gather_facts: false, tasks: [plain: path=out text=hi]}",
    );
    let play = lab.wexec("play site.yml -M .").run();
    assert!(play.assert_says("is not signed").code() != Some(0));
    let refused = lab.inside(|| {
        let approver = Some(Arc::new(Lock::find(".").unwrap()) as _);
        Client::new(Options {
            approver,
            ..Options::default()
        })
        .module("plain.wasm")
    });
    assert!(matches!(refused, Err(ModuleError::Unsigned { .. })));

    let _registry = TokenRegistry::start(&lab);
    registry::log_in(&lab, TOKEN_REGISTRY);
    let name = format!("oci://{TOKEN_REGISTRY}/m");
    lab.wexec("push other.wasm").arg(&name).run().assert_code(0);
    run(&name).assert_code(2).assert_says("another key");
    assert_eq!(lab.read("wexec.lock"), lock);
    assert!(!lab.exists("out"));
    assert_eq!(lab.sh("find ~/.wexec -path '*/compiled/*'"), "");

    lab.wexec("push author.wasm")
        .arg(&name)
        .run()
        .assert_code(0);
    run(&name).assert_code(0);
    assert_eq!(lab.read("out"), "hi");
    assert_ne!(lab.sh("find ~/.wexec -path '*/compiled/*'"), "");
}
