//! `wexec play`, against what Ansible did with the same playbooks.

use wexec_tests::lab;
use wexec_tests::playbooks::{Case, Transcript, differences};

/// `PLAYBOOKS=PREFIX` runs only some.
#[test]
fn playbooks_run_as_under_ansible() {
    let lab = lab!();
    let cases = Case::all(&std::env::var("PLAYBOOKS").unwrap_or_default());
    assert!(!cases.is_empty(), "no playbook matches");
    let mut wrong = Vec::new();
    for case in cases {
        let record = std::fs::read(case.record_path()).expect("run `cargo xtask record playbooks`");
        let recorded = serde_json::from_slice(&record).expect("a record is JSON");
        let seen = case.observe(&lab, || lab.wexec("play --json"), Transcript::of_wexec);
        wrong.extend(differences(&case.name, &recorded, &seen));
    }
    assert!(wrong.is_empty(), "- Ansible, + wexec\n{}", wrong.join("\n"));
}
