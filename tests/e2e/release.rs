//! Each way to install wexec, and the completions and man pages that come with it.

use std::fs;
use std::path::PathBuf;

use wexec_tests::{Lab, Setup, built, lab};

/// The one file in `target/packages` whose name ends so.
fn package(ending: &str) -> String {
    let entries = fs::read_dir(built::root().join("target/packages")).expect("they are packed");
    let paths = entries.map(|entry| entry.unwrap().path().display().to_string());
    let found: Vec<_> = paths.filter(|path| path.ends_with(ending)).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    shlex::try_quote(&found[0]).unwrap().into_owned()
}

/// From an empty folder, with no sight of the checkout, and with only its own modules and agent.
fn assert_runs_a_playbook(lab: &Lab, wexec: impl Into<PathBuf>) {
    let play = "- hosts: all\n  gather_facts: false\n  tasks:\n  \
        - shell: echo $USER $SSH_CONNECTION > /srv/work/ran\n";
    lab.write("site.yml", play);
    lab.sh("mkdir /srv/empty");
    let mut hide = lab.program("mount").args(["-t", "tmpfs", "none"]);
    hide = hide.arg(built::root());
    hide.run().assert_code(0);
    let output = (lab.program(wexec.into()))
        .args("play -i web1, -u deploy --json /srv/work/site.yml".split(' '))
        .env_remove("WEXEC_BUILTINS")
        .env_remove("WEXEC_AGENTS")
        .current_dir("/srv/empty")
        .run();
    (output.assert_code(0).result("web1")).assert_status("changed");
    let ran = lab.read("ran");
    assert!(ran.starts_with("deploy "), "{ran}");
    assert!(ran.ends_with(" 127.0.1.1 22\n"), "{ran}");
    assert_eq!(lab.sh("ls -A /srv/empty"), "");
}

/// Each shell, and man, finds its files by itself.
fn assert_furnished(lab: &Lab, prefix: &str) {
    let bash = "bash -c '. /usr/share/bash-completion/bash_completion
        __load_completion wexec; complete -p wexec'";
    assert!(lab.sh(bash).contains("-F _wexec"));
    let fish = "XDG_DATA_DIRS=/usr/local/share fish -c 'complete -C \"wexec play --syntax\"'";
    let fish = lab.sh(fish);
    assert!(fish.starts_with("--syntax-check\t"), "{fish}");
    let zsh = "zsh -c 'autoload compinit; compinit -u -D; echo $_comps[wexec]'";
    assert_eq!(lab.sh(zsh), "_wexec\n");
    assert!(lab.sh("man wexec-play").contains("--syntax-check"));
    for (name, says) in [
        ("LICENSE-MIT", "the wexec contributors"),
        ("LICENSE-APACHE", "Apache License"),
        ("THIRD-PARTY", "\nwasmtime "),
    ] {
        let text = lab.read(format!("{prefix}/share/doc/wexec/{name}"));
        assert!(text.contains(says), "{name}");
    }
}

/// `listing` is that of `tar -tv --numeric-owner`.
fn assert_owners_and_modes(listing: &str) {
    assert!(listing.contains("/bin/wexec\n"), "{listing}");
    for line in listing.lines() {
        let expected = match line {
            _ if line.starts_with('d') => "drwxr-xr-x 0/0 ",
            _ if line.ends_with("/bin/wexec") => "-rwxr-xr-x 0/0 ",
            _ => "-rw-r--r-- 0/0 ",
        };
        assert!(line.starts_with(expected), "{line}");
    }
}

#[test]
#[ignore = "needs `cargo xtask pack`"]
fn the_archive_runs_a_playbook() {
    let lab = lab!(Setup::default().cold());
    let archive = package(".tar.gz");
    assert_owners_and_modes(&lab.sh(&format!("tar --numeric-owner -tvf {archive}")));
    lab.sh(&format!(
        "tar -xf {archive} -C /usr/local --strip-components=1"
    ));
    assert_furnished(&lab, "/usr/local");
    assert_runs_a_playbook(&lab, "/usr/local/bin/wexec");
}

#[test]
#[ignore = "needs `cargo xtask pack`"]
fn the_deb_runs_a_playbook_and_can_be_removed() {
    let lab = lab!(Setup::default().cold());
    let deb = package(".deb");
    let list = format!("dpkg-deb --fsys-tarfile {deb} | tar --numeric-owner -tv");
    assert_owners_and_modes(&lab.sh(&list));
    let depends = lab.sh(&format!("dpkg-deb --field {deb} Depends"));
    assert!(depends.contains("libc6 (>= 2."), "{depends}");
    // Some systems are set to leave out manuals, and indexing them is slow.
    lab.sh(&format!("dpkg --no-triggers --path-include='*' -i {deb}"));
    assert_eq!(lab.sh("dpkg --verify wexec"), "");
    assert_furnished(&lab, "/usr");
    assert_runs_a_playbook(&lab, "/usr/bin/wexec");
    lab.sh("dpkg --no-triggers --purge wexec");
    assert!(!lab.exists("/usr/bin/wexec") && !lab.exists("/usr/share/doc/wexec"));
}

#[test]
#[ignore = "needs `cargo xtask pack`"]
fn the_wheel_runs_a_playbook() {
    let lab = lab!(Setup::default().cold().python());
    let wheel = package(".whl");
    // pip does not check the digests in RECORD.
    lab.sh(&format!(
        "unzip -q {wheel} -d /srv/wheel; cd /srv/wheel
        test $(find . -type f | wc -l) = $(cat */RECORD | wc -l)
        grep -v /RECORD, */RECORD | while IFS=, read -r name digest size; do
          sum=$(openssl sha256 -binary $name | basenc --base64url | tr -d =)
          test $digest = sha256=$sum
        done"
    ));
    lab.sh(&format!("PIP_NO_INDEX=1 pipx install {wheel}"));
    assert_runs_a_playbook(&lab, "/home/root/.local/bin/wexec");
}

#[test]
#[ignore = "needs `cargo xtask install-check`"]
fn cargo_install_gives_a_program_that_runs_a_playbook() {
    let lab = lab!(Setup::default().cold());
    let installed = built::installed().expect("WEXEC names it");
    let copy = lab.program("cp").arg(installed).arg("/usr/local/bin");
    copy.run().assert_code(0);
    assert_runs_a_playbook(&lab, "/usr/local/bin/wexec");
}

#[test]
fn shells_complete_commands_and_flags() {
    let lab = lab!();
    for shell in ["bash", "fish", "zsh"] {
        let output = lab.wexec("completions").arg(shell).run();
        lab.write(shell, &output.assert_code(0).stdout);
    }
    let bash = "bash -c '. ./bash; COMP_WORDS=(wexec pla) COMP_CWORD=1
        _wexec wexec pla wexec; echo ${COMPREPLY[@]}'";
    assert_eq!(lab.sh(bash), "play\n");
    let fish = lab.sh("fish -N -c 'source fish; complete -C \"wexec run --module-n\"'");
    assert!(fish.starts_with("--module-name\t"), "{fish}");
    lab.sh("zsh -n ./zsh");
}

#[test]
fn each_command_has_a_man_page() {
    let lab = lab!();
    lab.wexec("man new/man1").run().assert_code(0);
    assert!(lab.read("new/man1/wexec.1").contains(r"wexec\-play(1)"));
    assert!(lab.read("new/man1/wexec-play.1").contains(r"syntax\-check"));
    assert!(lab.exists("new/man1/wexec-vault-encrypt.1"));
    let refused = lab.wexec("man new/man1/wexec.1").run();
    (refused.assert_code(1)).assert_says("cannot write man pages in new/man1/wexec.1");
}
