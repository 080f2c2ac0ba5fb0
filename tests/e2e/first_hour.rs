//! Follows docs/first-hour.md, block by block.
//!
//! | info string | meaning |
//! |---|---|
//! | `console` | Each `$ ` line is a command that must succeed, and print the lines below it. |
//! | `console fails` | The same, but the last command must fail. |
//! | `LANGUAGE file=PATH` | The block is a file to write. |

use std::iter;

use wexec_tests::{Setup, ansible_lab, toolchain};

use crate::authoring::tutorial::{Reader, blocks};

const PAGE: &str = include_str!("../../docs/first-hour.md");
const README: &str = include_str!("../../README.md");

#[test]
fn an_operator_sees_what_the_page_shows() {
    let (lab, venv) = ansible_lab!(toolchain::keep(Setup::default()));
    lab.sh(&toolchain::script());
    let ansible = venv.join("bin/ansible");
    lab.sh(&format!("ln -sf {} /usr/local/bin", ansible.display()));
    // An ansible.cfg is not read from a folder that anyone may write to.
    lab.sh("chmod 755 .");
    let keys = lab.read("/home/deploy/.ssh/authorized_keys");

    let mut reader = Reader::new(&lab);
    for (info, block) in blocks(PAGE) {
        match (info, info.split_once(" file=")) {
            (_, Some((_, path))) => reader.writes(path, block),
            ("console", _) => follow(&mut reader, block, false),
            ("console fails", _) => follow(&mut reader, block, true),
            _ => panic!("nothing checks a block of the kind {info:?}"),
        }
    }

    assert_eq!(
        lab.read("/etc/shop-web1.conf"),
        "name = web1\nport = 8080\npassword = otter-4821\n"
    );
    assert!(!lab.exists("/srv/shop"));
    assert_eq!(lab.read("/home/deploy/.ssh/authorized_keys"), keys);
}

#[test]
fn the_readme_shows_runs_of_the_first_hour() {
    let runs: Vec<_> = blocks(README)
        .filter(|(info, _)| info.starts_with("console"))
        .collect();
    assert_eq!(runs.len(), 2);
    for run in runs {
        assert!(blocks(PAGE).any(|block| block == run), "{}", run.1);
    }
}

#[test]
fn output_must_be_as_shown_but_for_gaps_and_the_order_of_hosts() {
    assert!(is_as_shown("a\n…\nd …\n", "a\nb\nc\nd e\n"));
    assert!(is_as_shown(
        "ok: web1\nok: web2\n",
        "ok: web2\n\nok: web1 \n"
    ));
    assert!(!is_as_shown("a\n", "a\nb\n"));
    assert!(!is_as_shown("a\nb\n", "b\na\n"));
    assert!(!is_as_shown("…\nb\n…\n", "a\nbb\nc\n"));
}

/// Types the commands of a `console` block, and compares what each one prints.
fn follow(reader: &mut Reader, block: &str, last_fails: bool) {
    let block = format!("\n{block}");
    let mut steps = block.split("\n$ ").skip(1).peekable();
    while let Some(step) = steps.next() {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let output = reader.types(&format!("exec 2>&1\n{command}"));
        let printed = &output.stdout;
        assert!(
            is_as_shown(shown, printed),
            "`{command}` printed:\n{printed}\nThe page shows:\n{shown}"
        );
        let must_fail = last_fails && steps.peek().is_none();
        assert_eq!(output.code() != Some(0), must_fail, "{command}");
    }
}

/// Compares output with a page's version of it, in which `…` stands for any text.
fn is_as_shown(shown: &str, printed: &str) -> bool {
    lines_match(&lines(shown), &lines(printed))
}

/// Returns the lines that are not blank. Hosts finish in any order, so both get one name.
fn lines(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.trim_end());
    lines
        .filter(|line| !line.is_empty())
        .map(|line| line.replace("web2", "web1"))
        .collect()
}

fn lines_match(shown: &[String], printed: &[String]) -> bool {
    match (shown, printed) {
        ([], _) => printed.is_empty(),
        ([gap, rest @ ..], _) if gap == "…" => {
            (0..=printed.len()).any(|skipped| lines_match(rest, &printed[skipped..]))
        }
        ([line, rest @ ..], [first, others @ ..]) => {
            line_matches(line, first) && lines_match(rest, others)
        }
        (_, []) => false,
    }
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else {
        return shown == printed;
    };
    printed.strip_prefix(start).is_some_and(|tail| {
        let ends = tail.char_indices().map(|(at, _)| at);
        ends.chain(iter::once(tail.len()))
            .any(|at| line_matches(rest, &tail[at..]))
    })
}
