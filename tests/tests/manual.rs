//! Checks that what the manual points to exists: its links, anchors, source paths and type names.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use wexec_tests::built::root;

/// A code span that starts with one of these is a path in the checkout.
const SOURCE_FOLDERS: [&str; 12] = [
    ".ci/",
    ".github/",
    "collection/",
    "docs/",
    "fuzz/",
    "guest-python/",
    "guest-sdk/",
    "host/",
    "modules/",
    "tests/",
    "wit/",
    "xtask/",
];

/// These paths are made by a command, or belong to a module's own project.
const NOT_IN_THE_CHECKOUT: [&str; 2] = ["host/builtins/packed", "tests/cases.rs"];

#[test]
fn every_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = prose(&page);
        for link in links(&text) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn every_source_path_exists() {
    let mut missing = Vec::new();
    for page in pages() {
        // Upgrade steps name files that are gone.
        if page.ends_with("CHANGELOG.md") {
            continue;
        }
        for path in code_spans(&prose(&page)).filter_map(source_path) {
            if !root().join(path).exists() {
                missing.push(format!("{}: {path}", page.display()));
            }
        }
    }
    assert!(missing.is_empty(), "missing paths: {missing:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let docs = root().join("docs");
    let index = prose(&docs.join("README.md"));
    let listed: BTreeSet<_> = links(&index).map(|link| docs.join(link)).collect();
    for page in pages() {
        if page.parent() == Some(&docs) && !page.ends_with("README.md") {
            assert!(listed.contains(&page), "{}", page.display());
        }
    }
}

#[test]
fn the_types_that_contributors_read_about_are_in_the_code() {
    let sources: Vec<_> = files(&root().join("host"), "rs")
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let known: BTreeSet<_> = sources.iter().flat_map(|text| words(text)).collect();
    for page in ["docs/architecture.md", "CONTRIBUTING.md"] {
        let text = prose(&root().join(page));
        let unknown: BTreeSet<_> = code_spans(&text)
            .filter(|span| !span.contains(['/', '.']))
            .flat_map(words)
            .filter(|word| is_type_name(word) && !known.contains(word))
            .collect();
        assert!(unknown.is_empty(), "{page} names {unknown:?}");
    }
}

#[test]
fn links_anchors_and_paths_are_recognised() {
    let text = "[a](a.md#b) `[c](d)` [e](https://example.test) ![f](f.svg)";
    assert_eq!(links(text).collect::<Vec<_>>(), ["a.md#b", "f.svg"]);
    assert_eq!(
        anchor("Jobs: `async` and wexec.lock"),
        "jobs-async-and-wexeclock"
    );
    assert_eq!(source_path(".ci/full macos"), Some(".ci/full"));
    assert_eq!(source_path("tests/cases/NAME.cases"), Some("tests/cases"));
    assert_eq!(source_path("group_vars/all"), None);
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files(&root().join("docs"), "md");
    pages.extend(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| root().join(name)));
    pages
}

/// Returns the files below `folder` that have this extension. Links are not followed.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found
}

/// Returns a page's text without its code blocks.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

fn code_spans(prose: &str) -> impl Iterator<Item = &str> {
    prose.split('`').skip(1).step_by(2)
}

/// Returns the targets of the links that stay within the checkout.
fn links(prose: &str) -> impl Iterator<Item = &str> {
    let outside_code = prose.split('`').step_by(2);
    outside_code
        .flat_map(|text| text.split("](").skip(1))
        .map(|rest| rest.split_once(')').expect("the link is closed").0)
        .filter(|link| !link.contains("://"))
}

fn anchors(page: &Path) -> BTreeSet<String> {
    let text = prose(page);
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings
        .map(|line| anchor(line.trim_start_matches('#').trim()))
        .collect()
}

/// Returns the anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
    anchor
}

/// Returns the path with which a code span starts, up to any placeholder such as `NAME` or `*`.
fn source_path(span: &str) -> Option<&str> {
    let path = span.split_whitespace().next()?;
    let is_source = SOURCE_FOLDERS.iter().any(|folder| path.starts_with(folder));
    if !is_source || NOT_IN_THE_CHECKOUT.contains(&path) {
        return None;
    }
    let placeholders = ["/NAME", "/MODULE", "/TOPIC", "/*"];
    let end = placeholders.iter().filter_map(|name| path.find(name)).min();
    Some(&path[..end.unwrap_or(path.len())])
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

fn is_type_name(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase)
}
