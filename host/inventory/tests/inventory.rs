//! The expected hosts, orders and values are what ansible-core 2.19 gives.

use std::fmt::Write;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use wexec_inventory::{Inventory, LoadError, View};
use wexec_vars::{Loader, Map};

const FLEET: &str = r#"
u1
both
[web] # comment
w1:2222 count=1 text="x y" quoted='"1"' cut=a#b
w2
both
[fe80::2]:22
fe80::1
; comment
[web:vars]
level = web
note=a b # c
[prod:children]
web # comment
db
[prod:vars]
level=prod
shared=1
[db]
d1
[all]
a1
[all:vars]
level=all
"#;

fn load(content: impl AsRef<[u8]>) -> Result<Inventory, LoadError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hosts");
    fs::write(&path, content).unwrap();
    open(&[path.to_str().unwrap()])
}

fn open(sources: &[&str]) -> Result<Inventory, LoadError> {
    let sources: Vec<_> = sources.iter().map(|source| source.to_string()).collect();
    Inventory::load(&sources, &Loader::default())
}

/// All that an inventory says, but for where its file is.
fn listed(mut inventory: Inventory) -> Map {
    let view = View {
        hosts: inventory.select("all").unwrap().hosts.into_iter().collect(),
        inventory: &inventory,
        export: false,
    };
    view.list().unwrap()
}

fn names(inventory: &mut Inventory, pattern: &str) -> String {
    let hosts = inventory.select(pattern).unwrap().hosts;
    let names: Vec<_> = hosts.iter().map(|host| &**inventory.name(*host)).collect();
    names.join(" ")
}

fn var(inventory: &mut Inventory, host: &str, name: &str) -> Value {
    let host = inventory.select(host).unwrap().hosts[0];
    let value = inventory.var(host, name);
    value.map_or(Value::Null, |value| value.to_json())
}

#[test]
fn patterns_match_in_ansibles_order() {
    let mut fleet = load(FLEET).unwrap();
    for (pattern, hosts) in [
        ("all", "a1 u1 w1 w2 both fe80::2 fe80::1 d1"),
        ("*", "a1 u1 w1 w2 both fe80::2 fe80::1 d1"),
        ("ungrouped", "u1 a1"),
        ("prod", "w1 w2 both fe80::2 fe80::1 d1"),
        ("!web", "a1 u1 d1"),
        ("db:web[0]", "d1 w1"),
        ("d1 w1", "d1 w1"),
        ("d1, w1,", "d1 w1"),
        ("all:!w1:&web", "w2 both fe80::2 fe80::1"),
        ("d1:!d1:d1", ""),
        ("web[-1]", "fe80::1"),
        ("web[0:1]", "w1 w2"),
        ("web[3:]", "fe80::2 fe80::1"),
        ("w?", "w1 w2"),
        ("w*", "w1 w2 both fe80::2 fe80::1"),
        ("[wd]1", "w1 d1"),
        ("[!a-u]1", "w1"),
        (r"~w1\Z", "w1"),
        ("fe80::1", "fe80::1"),
    ] {
        assert_eq!(names(&mut fleet, pattern), hosts, "{pattern}");
    }
    assert_eq!(fleet.select("web:nope").unwrap().unmatched, ["nope"]);
    for refused in ["", "web[9]", "~w(", "web[-9]"] {
        let message = fleet.select(refused).unwrap_err().to_string();
        assert!(message.contains(refused), "{message}");
    }
}

#[test]
fn variables_are_typed_and_the_nearest_wins() {
    let mut fleet = load(FLEET).unwrap();
    for (host, name, value) in [
        ("w1", "ansible_port", json!(2222)),
        ("fe80::2", "ansible_port", json!(22)),
        ("w1", "count", json!(1)),
        ("w1", "text", json!("x y")),
        ("w1", "quoted", json!("1")),
        ("w1", "cut", json!("a")),
        ("w2", "note", json!("a b # c")),
        ("w2", "level", json!("web")),
        ("w2", "shared", json!(1)),
        ("d1", "level", json!("prod")),
        ("u1", "level", json!("all")),
    ] {
        assert_eq!(var(&mut fleet, host, name), value, "{name} of {host}");
    }
}

#[test]
fn sibling_groups_rank_by_priority_then_name() {
    let groups = "[b]\nh\n[a]\nh\n[b:vars]\nx=b\n[a:vars]\nx=a\n";
    assert_eq!(var(&mut load(groups).unwrap(), "h", "x"), "b");
    let mut ranked = load(format!("{groups}ansible_group_priority=2")).unwrap();
    assert_eq!(var(&mut ranked, "h", "x"), "a");
}

#[test]
fn localhost_is_implicit_unless_listed() {
    let mut fleet = load(FLEET).unwrap();
    assert_eq!(var(&mut fleet, "localhost", "ansible_connection"), "local");
    assert_eq!(var(&mut fleet, "localhost", "level"), "all");
    assert!(!names(&mut fleet, "all,*").contains("localhost"));

    let mut listed = open(&["127.0.0.1,"]).unwrap();
    assert_eq!(names(&mut listed, "localhost"), "127.0.0.1");
    assert_eq!(
        var(&mut listed, "localhost", "ansible_connection"),
        Value::Null
    );
}

#[test]
fn comma_lists_add_up() {
    let mut lists = open(&["a:22, b,,[::1]:3", "b,c"]).unwrap();
    assert_eq!(names(&mut lists, "all"), "a b ::1 c");
    assert_eq!(var(&mut lists, "::1", "ansible_port"), 3);
}

#[test]
fn a_mistake_names_its_file_and_line() {
    for (content, expected) in [
        (
            "a\n[web\n",
            "hosts:2: the section's name lacks its closing ]",
        ),
        (
            "[web:var]",
            "hosts:1: [web:var] must end in :vars or :children",
        ),
        ("[my web]", "hosts:1: 'my web' is not a group name"),
        ("\r\n\r\na b", "hosts:3: word 2 is not name=value"),
        ("a x='1", "hosts:1: a ' is never closed"),
        ("a:99999", "hosts:1: 'a:99999' needs a port"),
        (
            "web[3:1]",
            "hosts:1: 'web[3:1]': [3:1] ends before it begins",
        ),
        ("w[01:100]", "hosts:1: 'w[01:100]': both ends"),
        ("w[1:2:0]", "hosts:1: 'w[1:2:0]': [1:2:0] is not a range"),
        ("w[0:999][0:999][0:999]", "at most 1000000 names"),
        ("w[0:18446744073709551615]", "at most 1000000 names"),
        (
            "[web]\nansible_user=x",
            "hosts:2: 'ansible_user' is set where a host",
        ),
        ("[web]\n[wbe:vars]\nx=1", "hosts:2: there is no group 'wbe'"),
        ("[a:children]\nb", "hosts:2: there is no group 'b'"),
        ("[all:vars]\nx", "hosts:2: expected name=value"),
        (
            "[a:children]\nb\n[b:children]\na",
            "hosts:4: the group 'a' would contain",
        ),
        ("[a:children]\nall", "hosts:2: 'all' holds every group"),
        ("a\nall:\n  hosts:", "hosts:2: this line looks like YAML"),
        ("#!/bin/sh\necho", "hosts: this script is not executable"),
        (
            "all:\n  vars:\n    a:\u{a0}b",
            "hosts:3:5: a no-break space",
        ),
        ("all:\n  hosts:\n    - a", "hosts:3:5: hosts must be a map"),
        ("all:\n  hosts:\n    a: b", "hosts:3:8: a host's variables"),
        ("all:\n  hosts:\n    010:", "hosts:3:5: a name must be text"),
        ("all:\n  hosts:\n    a: b: c", "hosts:3:"),
        (
            "a:\n  children:\n    b:\n      children: a",
            "hosts:4:17: the group 'a' would contain",
        ),
        (
            "---\nplugin: aws_ec2",
            "hosts:2:9: there is no inventory plugin 'aws_ec2'",
        ),
    ] {
        let message = load(content).unwrap_err().to_string();
        assert!(message.contains(expected), "{content:?}: {message}");
    }
    let latin = load(b"# caf\xe9\ncaf\xe9").unwrap_err().to_string();
    assert!(latin.contains("hosts:2: this is not UTF-8"), "{latin}");
}

#[test]
fn hosts_and_groups_added_later_get_their_variables() {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in [
        ("hosts", "lone\n[web]\nw1\n[web:vars]\nx=web"),
        ("group_vars/made.yml", "x: made"),
        ("group_vars/top.yml", "y: top"),
        ("host_vars/new.yml", "own: file"),
    ] {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let (root, loader) = (folder.path().to_str().unwrap(), Loader::default());
    let mut fleet = open(&[root]).unwrap();
    assert_eq!(var(&mut fleet, "w1", "inventory_dir"), root);
    assert_eq!(
        var(&mut fleet, "w1", "inventory_file"),
        format!("{root}/hosts")
    );
    assert_eq!(fleet.groups().to_json()["ungrouped"], json!(["lone"]));

    let vars = Map::from([("own".into(), "given".into()), ("n".into(), 1.into())]);
    assert!(
        fleet
            .add_host("new", &["web"], vars.clone(), &loader)
            .unwrap()
    );
    assert!(!fleet.add_host("new", &["web"], vars, &loader).unwrap());
    assert_eq!(var(&mut fleet, "new", "own"), "file");
    assert_eq!(var(&mut fleet, "new", "n"), 1);
    assert_eq!(var(&mut fleet, "new", "x"), "web");

    let [new, lone] = ["new", "lone"].map(|name| fleet.find(name).unwrap());
    assert!(fleet.add_to_group(new, "made", &["top"], &loader).unwrap());
    assert!(!fleet.add_to_group(new, "made", &["top"], &loader).unwrap());
    assert_eq!(var(&mut fleet, "new", "x"), "made");
    assert_eq!(
        fleet.group_names(new).to_json(),
        json!(["made", "top", "web"])
    );
    assert!(fleet.add_to_group(lone, "web", &["top"], &loader).unwrap());
    assert_eq!(var(&mut fleet, "w1", "y"), "top");
    assert_eq!(fleet.groups().to_json()["ungrouped"], json!([]));
    assert!(fleet.add_to_group(new, "top", &["made"], &loader).is_err());
}

#[test]
fn an_unopened_vault_fails_only_its_own_hosts() {
    let mut fleet = open(&["../../tests/inventories/vault/inv"]).unwrap();
    let [open, locked] = ["o", "l"].map(|name| fleet.find_or_implicit(name).unwrap());
    fleet.check_vars(open).unwrap();
    let message = fleet.check_vars(locked).unwrap_err().to_string();
    assert!(message.contains("locked.yml"), "{message}");
    let any = fleet.var(locked, "ansible_host");
    assert!(any.is_some_and(|value| value.is_defined().is_err()));
}

#[test]
fn a_large_and_deep_inventory_loads() {
    let mut content = String::new();
    for n in 0..20_000 {
        writeln!(content, "[g{n}]\nh{n}\n[g{n}:children]\ng{}", n + 1).unwrap();
    }
    let mut chain = load(content + "[g20000]\n[g0:vars]\nx=1").unwrap();
    assert_eq!(chain.select("g*").unwrap().hosts.len(), 20_000);
    assert_eq!(var(&mut chain, "h19999", "x"), 1);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn how_a_file_is_saved_changes_nothing(
        bom in "\u{feff}?",
        indent in "[ \t]{0,2}",
        ending in "[ \t]{0,2}(\n|\r\n|\r){1,2}",
    ) {
        let lines = FLEET.trim().lines().map(|line| format!("{indent}{line}{ending}"));
        let saved = load(bom + &lines.collect::<String>()).unwrap();
        prop_assert_eq!(listed(saved), listed(load(FLEET).unwrap()));
    }

    #[test]
    fn any_text_loads_or_names_one_of_its_lines(
        content in r#"(\[a\]|\[[ab]:(vars|children)\]|[abé=:\[\]'"\\ ]|\n|\n){0,16}"#,
    ) {
        if let Err(error) = load(&content) {
            let mut lines = 1..=content.lines().count() + 1;
            let located = lines.any(|line| error.to_string().contains(&format!("hosts:{line}:")));
            prop_assert!(located, "{}", error);
        }
    }

    #[test]
    fn a_term_and_its_negation_part_the_fleet(term in r"[wdbé12*?]{1,4}|\[!?[a-w]-[a-w]\][1*]") {
        let mut fleet = load(FLEET).unwrap();
        let mut hosts = fleet.select(&term).unwrap().hosts;
        hosts.extend(fleet.select(&format!("!{term}")).unwrap().hosts);
        let mut all = fleet.select("all").unwrap().hosts;
        hosts.sort();
        all.sort();
        prop_assert_eq!(hosts, all);
    }
}

#[test]
fn each_of_many_hosts_gets_its_own_file_and_the_first_mistake_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, content: &str| fs::write(folder.path().join(path), content).unwrap();
    fs::create_dir(folder.path().join("host_vars")).unwrap();
    write("hosts", "h[0:99]");
    (0..100).for_each(|host| write(&format!("host_vars/h{host}.yml"), &format!("n: {host}")));
    let root = folder.path().to_str().unwrap();
    let mut fleet = open(&[root]).unwrap();
    for host in 0..100 {
        assert_eq!(var(&mut fleet, &format!("h{host}"), "n"), host);
    }
    write("host_vars/h40.yml", "[");
    write("host_vars/h50.yml", "[");
    let error = open(&[root]).unwrap_err().to_string();
    assert!(error.contains("h40.yml"), "{error}");
}

#[test]
fn a_template_in_an_ini_file_knows_its_line() {
    let listed = listed(load("[web]\nw1 own='{{ a }}'\n\n[web:vars]\nshared={{ b }}\n").unwrap());
    let of_host = ["hostvars", "w1"].iter();
    let variables = of_host.fold(listed["_meta"].clone(), |map, key| map.get(key).unwrap());
    let line = |name| match variables.get(name) {
        Some(wexec_vars::Value::Text(text)) => text.span().map(|span| span.line()),
        _ => None,
    };
    assert_eq!([line("own"), line("shared")], [Some(2), Some(5)]);
}
