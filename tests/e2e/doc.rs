//! `--help`, `wexec doc`, and the pages that are made from that.

#[path = "../../xtask/src/manual.rs"]
mod manual;

use std::fs;

use wexec_tests::{built, lab};

#[test]
fn modules_and_actions_are_listed_and_described() {
    let lab = lab!();
    for (arguments, parts) in [
        ("doc", &["\n  lineinfile  ", "\n  set_fact\n"][..]),
        (
            "doc ansible.builtin.stat",
            &[
                "\n  path (a path; required",
                "grants:\n  read {path}",
                "example:\n  - stat:\n",
            ],
        ),
        ("doc command", &["refused:\n", "\n  warn: "]),
        ("doc include_tasks", &["\n  file (or free-form text)\n"]),
    ] {
        let output = lab.wexec(arguments).run();
        output.assert_code(0);
        for part in parts {
            assert!(output.stdout.contains(part), "no {part:?}: {output}");
        }
    }
    let output = lab.wexec("doc pnig").run();
    assert_ne!(output.code(), Some(0));
    assert!(output.stderr.contains("did you mean `ping`?"), "{output}");
}

#[test]
fn help_has_each_flag_under_its_heading_and_none_that_is_refused() {
    let lab = lab!();
    let help = |command| lab.wexec(&format!("{command} --help")).run().stdout;
    for command in ["run", "play", "clean"] {
        let help = help(command);
        let (general, vault) = help.split_once("\nVault:\n").unwrap();
        assert!(general.contains("--forks"), "{help}");
        assert!(vault.contains("--vault-id"), "{help}");
        for flag in ["--check", "--diff", "--verbose", "--module-path"] {
            assert_eq!(help.contains(flag), command != "clean", "{flag}: {help}");
        }
    }
}

#[test]
fn each_module_has_a_page_that_is_up_to_date() {
    let lab = lab!();
    let output = lab.wexec("doc --markdown").run();
    let folder = built::root().join("docs/modules");
    let pages = manual::pages(&output.assert_code(0).stdout, &folder).unwrap();
    for (path, page) in &pages {
        let shown = path.display();
        assert!(
            fs::read_to_string(path).is_ok_and(|found| found == *page),
            "{shown} is stale or missing; run `cargo xtask modules`"
        );
        assert!(!page.contains("```yaml\n\n"), "{shown} has no example");
        let heading = manual::DIFFERENCES.trim();
        assert!(
            page.contains(manual::DIFFERENCES),
            "end {shown} with {heading:?}"
        );
    }
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        assert!(pages.contains_key(&path), "{path:?} is no module's page");
    }
}
