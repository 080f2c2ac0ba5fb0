//! How the time of each part of the playbook language grows with its job.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use wexec_tests::built;
use wexec_vars::vault;

use crate::engine::cost;
use crate::measure::{Finding, median};

/// A name, the smaller size, and the play's files.
///
/// A line that holds `@` is written once for each number below the size, and so is a file whose
/// name does. `tasks.yml` is run on `hosts`, which is one host unless given. A file whose name has
/// `vault` is encrypted.
type Feature = (&'static str, usize, &'static [(&'static str, &'static str)]);

const HOSTS: (&str, &str) = ("hosts", "h@ slot=@");
const USERS: (&str, &str) = (
    "group_vars/all.yml",
    "users:\n- {name: u@, uid: @, tags: [a, b]}",
);

#[rustfmt::skip]
const FEATURES: &[Feature] = &[
    ("yaml", 1000, &[USERS, ("tasks.yml", "- set_fact: {x: '{{ users | to_nice_yaml | from_yaml }}'}")]),
    ("filters", 1000, &[USERS, ("tasks.yml", r#"
- set_fact:
    a: "{{ users | selectattr('uid', 'odd') | sort(attribute='name') | unique | difference(users) }}"
    b: "{{ users | items2dict('name', 'uid') | combine({'a': 1}, recursive=true) | to_json }}"
    c: "{{ users | json_query('[].name') | map('regex_replace', '^u(.*)', 'v') | join }}""#)]),
    ("template", 2000, &[USERS, ("part.j2", "{{ row(user) }}"), ("whole.j2", "
{% macro row(user) %}{{ user.name }} of {{ users | length }}{% endmacro %}{% set seen = {} %}
{% for user in users if user.name not in seen.keys() %}{% include 'part.j2' %}{% endfor %}
{% for user in users %}{% set _ = seen.update({user.name: user.name in seen.keys()}) %}{% endfor %}"),
        ("tasks.yml", "- set_fact: {x: \"{{ lookup('template', 'whole.j2') }}\"}")]),
    ("loop", 500, &[USERS, ("tasks.yml", "
- {debug: {msg: '{{ item.name }}'}, loop: '{{ users }}', loop_control: {extended: true}}
- {debug: {msg: '{{ item.name }}'}, loop: '{{ users }}', register: all}
- {assert: {that: item is not failed}, loop: '{{ all.results }}'}")]),
    ("includes", 300, &[USERS, ("part.yml", "- debug:"), ("vars/u@.yml", "v@: 1"), ("tasks.yml", "
- {include_tasks: part.yml, loop: '{{ users }}'}
- {include_vars: '{{ item.name }}.yml', loop: '{{ users }}'}")]),
    ("roles", 100, &[
        ("roles/r@/defaults/main.yml", "v@: 1"),
        ("roles/r@/handlers/main.yml", "- {name: h@, debug: {}}"),
        ("roles/r@/tasks/main.yml", "- {debug: {var: v@}, changed_when: true, notify: h@}"),
        ("tasks.yml", "- import_role: {name: r@}")]),
    ("blocks", 500, &[("tasks.yml", "- {block: [fail: {}], rescue: [debug: {}], tags: t@}")]),
    ("host_vars", 500, &[HOSTS, ("host_vars/h@.yml", "v: @"), ("tasks.yml", "- debug: {var: v}")]),
    ("new groups", 300, &[HOSTS, ("tasks.yml", "
- {group_by: {key: 'g{{ slot }}', parents: top}, when: inventory_hostname in groups.all}
- {add_host: {name: 'new{{ item }}', groups: new}, loop: '{{ groups.top }}', when: item in groups.all}")]),
    ("serial", 500, &[HOSTS, ("tasks.yml", "- debug:"),
        ("site.yml", "- {hosts: all, gather_facts: false, serial: 1, tasks: [import_tasks: tasks.yml]}")]),
    ("vault", 500, &[HOSTS, ("key.vault", "a secret"), ("tasks.yml", r#"
- set_fact:
    hash: "{{ lookup('file', 'key.vault') | password_hash('sha512', 'salt', rounds=5000) }}""#)]),
];

const PASSWORD: &str = "sesame";
const DEFAULTS: [(&str, &str); 3] = [
    ("hosts", "one"),
    ("password", PASSWORD),
    (
        "site.yml",
        "- {hosts: all, gather_facts: false, tasks: [import_tasks: tasks.yml]}",
    ),
];

/// The worst growth of time for ten times the size.
pub fn growth() -> Result<Finding> {
    let mut finding = Finding {
        figure: 0.0,
        goal: 12.0,
        detail: "the worst of:".to_owned(),
    };
    let home = env::current_dir()?;
    for (name, size, files) in FEATURES {
        let time = |size| time(&home.join(format!("{name}-{size}")), size, files).context(*name);
        let (small, large) = (time(*size)?, time(size * 10)?);
        let growth = large.div_duration_f64(small);
        finding.figure = finding.figure.max(growth);
        write!(
            finding.detail,
            "\n  {name:<10} {size:>5} {small:>8.1?} {large:>8.1?} {growth:>5.1}"
        )?;
    }
    Ok(finding)
}

fn time(folder: &Path, size: usize, files: &[(&str, &str)]) -> Result<Duration> {
    for (names, content) in DEFAULTS.iter().chain(files) {
        for (number, name) in numbered(names, size).enumerate() {
            let mut content = if names.contains('@') {
                content.replace('@', &number.to_string())
            } else {
                Vec::from_iter(content.lines().flat_map(|line| numbered(line, size))).join("\n")
            };
            if name.contains("vault") {
                content = vault::encrypt(content.as_bytes(), PASSWORD.as_bytes(), None)?;
            }
            let path = folder.join(name);
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(path, content)?;
        }
    }
    env::set_current_dir(folder)?;
    let run = |_| Ok(cost(&built::wexec(), &["play", "--vault-password-file=password"])?.0);
    Ok(median(&mut (0..5).map(run).collect::<Result<Vec<_>>>()?))
}

/// The text for each number, or once if it has no `@`.
fn numbered(text: &str, size: usize) -> impl Iterator<Item = String> {
    let count = if text.contains('@') { size } else { 1 };
    (0..count).map(|number| text.replace('@', &number.to_string()))
}
