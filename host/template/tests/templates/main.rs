//! Templates give what Ansible gives, and no template can crash or exhaust the controller.

mod errors;
mod grammar;
mod providers;

use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};
use wexec_template::{FileSyntax, Result, Templar};
use wexec_vars::{Loader, Map, Object, Value};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/templates");

fn variables() -> Map {
    let written = Loader::default().value(&Path::new(FOLDER).join("variables.yml"));
    let mut variables = (*written.unwrap().as_map().unwrap()).clone();
    variables.insert("playbook_dir".into(), FOLDER.into());
    variables
}

fn render(template: &str, variables: &Map) -> Result<Json> {
    let template = Value::user_text(&template.replace('⏎', "\n"));
    Ok(Templar::default().render(&template, variables)?.to_json())
}

fn cases() -> Vec<&'static str> {
    let lines = include_str!("cases.txt").lines();
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect()
}

/// Each line is a template and its value, or the template alone if it fails.
fn compare(record: &str) -> Vec<String> {
    let (variables, mut templates, mut wrong) = (variables(), Vec::new(), Vec::new());
    for line in record.lines() {
        let line: Vec<Json> = serde_json::from_str(line).unwrap();
        let (template, expected) = (line[0].as_str().unwrap(), line.get(1));
        let got = render(template, &variables);
        if got.as_ref().ok() != expected {
            let got = got.map_or_else(|error| format!("fails: {error}"), |got| got.to_string());
            let expected = expected.map_or("fails".to_owned(), Json::to_string);
            wrong.push(format!("{template}\n  Ansible {expected}\n  wexec   {got}"));
        }
        templates.push(template.to_owned());
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    templates
}

#[test]
fn templates_give_what_ansible_gives() {
    let recorded = compare(include_str!("recorded.jsonl"));
    assert!(recorded == cases(), "run `cargo xtask record templates`");
}

/// Recorded from Ansible with ansible.utils, community.general and passlib, which ansible-core lacks.
#[test]
fn filters_of_collections_give_what_theirs_give() {
    compare(include_str!("collections.jsonl"));
}

#[test]
fn only_a_file_that_gives_text_keeps_its_final_newline() {
    for (source, expected) in [
        ("{{ 'a' }}\n", "a\n"),
        ("\n", "\n"),
        ("{{ [1] }}\n", "[1]"),
        ("{% for a in [] %}\n{{ a }}\n{% endfor %}\n", ""),
    ] {
        let (path, syntax) = (Path::new("file.j2"), FileSyntax::default());
        let text = Templar::default().render_file(path, source, &syntax, &Map::new());
        assert_eq!(text.unwrap(), expected, "{source:?}");
    }
}

#[test]
fn a_file_without_markup_keeps_its_line_ends_unless_others_are_asked_for() {
    let mut unix = FileSyntax::default();
    unix.set("newline_sequence", &"\n".into()).unwrap();
    for (source, syntax, expected) in [
        ("a\r\n{\rb\r\n", FileSyntax::default(), "a\r\n{\rb\r\n"),
        ("a\r\n{# #}b\r\n", FileSyntax::default(), "a\nb\n"),
        ("a\r\nb\r\n", unix, "a\nb\n"),
    ] {
        let text = Templar::default().render_file("f.j2".as_ref(), source, &syntax, &Map::new());
        assert_eq!(text.unwrap(), expected, "{source:?}");
    }
}

#[test]
fn bytes_dates_and_large_numbers_are_kept_in_a_result() {
    let variables = variables();
    for name in ["blob", "day", "noon", "huge"] {
        let template = Value::user_text(&format!("{{{{ {name} }}}}"));
        let result = Templar::default().render(&template, &variables).unwrap();
        assert_eq!(result, variables[name]);
        assert_ne!(result.type_name(), "str");
    }
}

#[test]
fn a_value_that_is_nested_ever_deeper_is_refused() {
    let turns = |step: &str| {
        format!(
            "{{% set n = namespace(a=[]) %}}{{% for i in range(100000) %}}{step}{{% endfor %}}{{{{ n.a }}}}"
        )
    };
    for template in [
        turns("{% set n.a = [n.a] %}"),
        turns("{% set n.a = (n.a,) %}"),
        turns("{% set n.a = {} | combine({'k': n.a}) %}"),
        turns("{% set n.a = n.a | default([]) | zip([1]) | list + [1] %}").replace("a=[]", "a=[1]"),
        turns("{% set n.a = cycler(n.a) %}"),
        turns("{% for x in [n.a] %}{% set n.a = loop %}{% endfor %}"),
        turns("{% set l = [] %}{% set _ = l.append(n.a) %}{% set n.a = l %}"),
        turns("{% set l = [] %}{% set _ = l.extend([n.a]) %}{% set n.a = l[:] %}"),
        format!(
            "{{% set a = [1] %}}{}",
            "{% set a = a | batch(1) %}".repeat(999)
        ),
        "{{ ('[' * 1000000) | from_json }}".to_owned(),
        "{{ ('[' * 1000000 ~ ']' * 1000000) | from_yaml }}".to_owned(),
    ] {
        let error = render(&template, &Map::new()).unwrap_err();
        assert!(
            error.to_string().contains("nested more than"),
            "{template:.99}: {error}"
        );
    }
}

#[test]
fn an_ordinary_search_of_a_long_text_is_not_given_up() {
    let lines = String::from_iter((0..80_000).map(|n| format!("event number = {n}\n")));
    let variables = Map::from([("log".into(), lines.into())]);
    for (search, expected) in [
        ("regex_search('(?<=number = )79999')", json!("79999")),
        (r"regex_search('\b(\d)\1{4}\b')", json!("11111")),
        (
            r"regex_search('(?s)event.*(\d{5})$', '\1')",
            json!(["79999"]),
        ),
        (r"regex_findall('(?<!\d)7999(?=\d)') | length", json!(10)),
        (
            r"regex_replace('(?s)(?<=event)(.*)(?= = 79998)', '')",
            json!("event = 79998\nevent number = 79999\n"),
        ),
        (
            r"regex_replace('^[^\].]+(?=\d{5}\s+?\Z)', '')",
            json!("79999\n"),
        ),
    ] {
        let found = render(&format!("{{{{ log | {search} }}}}"), &variables);
        assert_eq!(found, Ok(expected), "{search}");
    }
}

#[test]
fn times_are_told_apart_by_their_moment() {
    let template = "{{ ['10+0100', '09+0000', '10+0000'] | map('to_datetime', '%H%z') \
        | unique | map(attribute='hour') | list }}";
    assert_eq!(render(template, &Map::new()), Ok(json!([10, 10])));
    assert!(render("{{ '86400' | to_datetime('%s') }}", &Map::new()).is_err());
}

#[test]
fn what_wexec_lacks_is_told_from_other_failures() {
    for (expression, is_unsupported) in [
        ("1 | unheard_of", true),
        ("'a' | password_hash('argon2')", true),
        ("'a'.encode('cp1252')", true),
        ("lookup('unheard_of', errors='ignore')", true),
        ("1 / 0", false),
    ] {
        let error = render(&format!("{{{{ {expression} }}}}"), &Map::new()).unwrap_err();
        assert_eq!(error.is_unsupported(), is_unsupported, "{error}");
    }
}

#[test]
fn bombs_are_refused() {
    let variables = variables();
    for (template, cause) in [
        ("{{ 'a' * 10 ** 12 }}", "too large"),
        ("{{ range(10 ** 12) }}", "too large"),
        ("{{ range(999) | product(repeat=9) }}", "too large"),
        ("{{ range(99) | permutations }}", "too large"),
        ("{{ 'a'.ljust(10 ** 12) }}", "too large"),
        ("{{ '%999999999999d' % 1 }}", "too large"),
        ("{{ ('a' * 99999).replace('a', 'b' * 99999) }}", "too large"),
        ("{{ 9 ** 9999 }}", "4300 digits"),
        ("{{ ring }}", "recursive loop"),
        (
            "{% macro f() %}{{ f() }}{{ f() }}{% endmacro %}{{ f() }}",
            "nested",
        ),
        (
            "{% set l = [] %}{{ l.append(l) }}{{ l }}",
            "contains itself",
        ),
        (&format!("{{{{ {}1 }}}}", "(".repeat(9999)), "split it up"),
        (
            &format!("{{{{ 1{} }}}}", " + 1".repeat(99999)),
            "split it up",
        ),
        (
            &format!("{{{{ 1 | json_query('{}a') }}}}", "!".repeat(9999)),
            "operators",
        ),
        (
            &format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(9999)),
            "split it up",
        ),
    ] {
        let error = render(template, &variables).unwrap_err().to_string();
        assert!(error.contains(cause), "{template:.80}: {error:.200}");
    }
}

/// Has two hosts, of which only one may be read.
struct Hosts;

impl Object for Hosts {
    fn get(&self, key: &str) -> Option<Value> {
        assert_eq!(
            key, "web",
            "a host was read that the template does not need"
        );
        Some(Map::from([("port".into(), Value::Int(22))]).into())
    }

    fn keys(&self) -> Vec<Arc<str>> {
        vec!["web".into(), "db".into()]
    }
}

#[test]
fn only_the_hosts_that_are_needed_are_read() {
    let variables = Map::from([("hosts".into(), Value::object(Hosts))]);
    let template = "{{ [['web'] | map('extract', hosts, 'port'), hosts | length, hosts.keys(), hosts.get('web').port] }}";
    assert_eq!(
        render(template, &variables),
        Ok(json!([[22], 2, ["web", "db"], 22]))
    );
}

/// A recorded case with some of its words swapped for those of others, so that most still parse.
fn mutated_case() -> impl Strategy<Value = String> {
    let harmless = |case: &&str| !case.contains("lookup");
    let split = |case: &'static str| case.split_inclusive([' ', '(', ',']).collect::<Vec<_>>();
    let cases: Vec<_> = cases().into_iter().filter(harmless).map(split).collect();
    let odd = [
        "-1 ",
        "0 ",
        "'' ",
        "'é' ",
        "none ",
        "[] ",
        "1e999 ",
        "2 ** 126 ",
    ];
    let word = prop_oneof![
        prop::sample::select(cases.concat()),
        prop::sample::select(odd.to_vec())
    ];
    let swaps = prop::collection::vec((any::<prop::sample::Index>(), word), 1..3);
    (prop::sample::select(cases), swaps).prop_map(|(mut words, swaps)| {
        for (place, word) in swaps {
            *place.get_mut(&mut words) = word;
        }
        words.concat()
    })
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

#[test]
fn no_template_panics() {
    let variables = variables();
    proptest!(seeded(5000), |(template in prop_oneof![9 => mutated_case(), 1 => "[{}%# a1'\\\\|.(é-]{0,24}"])| {
        let _ = render(&template, &variables);
    });
}

#[test]
fn the_longest_chains_that_are_allowed_fit_the_stack() {
    let sum = format!("{{{{ 1{} }}}}", " + 1".repeat(140));
    let branches = format!(
        "{{% if 0 %}}{}{{% else %}}{sum}{{% endif %}}",
        "{% elif 0 %}".repeat(100)
    );
    assert_eq!(render(&branches, &Map::new()), Ok(json!(141)));
}

#[test]
fn a_text_is_found_among_the_present_keys() {
    let template = "{% set d = {'a': 1, 2: 2} %}{% set _ = d.update(b=3) %}\
        {{ ['a' in d.keys(), 'b' not in d.keys(), '2' in d.keys(), 2 in d.keys()] }}";
    let found = render(template, &Map::new()).unwrap();
    assert_eq!(found, json!([true, false, false, true]));
    assert!(render("{{ 'a' in nothing.keys() }}", &Map::new()).is_err());
}

#[test]
fn lists_that_a_loop_makes_and_drops_are_not_mixed_up() {
    let template = "{% set all = range(100) | list %}\
        {% for n in all %}{{ ([n] + all * 10 + ['x']) | first }}\
        {% for _ in range(10) %}{% if ([n, all * 2] | first) != n %}!{% endif %}{% endfor %},\
        {% endfor %}";
    let expected: String = (0..100).map(|n| format!("{n},")).collect();
    assert_eq!(render(template, &Map::new()).unwrap(), expected);
}

#[test]
fn a_password_hash_depends_on_all_that_it_is_given() {
    let calls = [
        "'a' | password_hash('sha512', 'x', rounds=1000)",
        "'b' | password_hash('sha512', 'x', rounds=1000)",
        "'a' | password_hash('sha256', 'x', rounds=1000)",
        "'a' | password_hash('sha512', 'y', rounds=1000)",
        "'a' | password_hash('sha512', 'x', rounds=1001)",
    ];
    let hashes = |calls: &str| render(&format!("{{{{ [{calls}] }}}}"), &Map::new()).unwrap();
    let apart = calls.map(|call| hashes(call)[0].clone());
    assert_eq!(hashes(&calls.join(", ")), json!(apart));
}

#[test]
fn a_long_list_answers_every_search_as_it_does_the_first() {
    let texts = (0..200).map(|n| Value::user_text(&format!("h{n}")));
    for (last, search, expected) in [
        (Value::Int(1), "'h7' in long", true),
        (Value::Int(1), "'h7' not in long", false),
        (Value::Int(1), "'h' is in long", false),
        (Value::Int(1), "long is contains 1", true),
        (Value::Int(1), "'1' in long", false),
        (Value::Int(1), "1.0 in long", true),
        (Value::Int(1), "true in long", true),
        (Value::Float(1.0), "1 in long", true),
        (Value::Bool(true), "1 in long", true),
        (Value::user_text("{{ 'x' }}"), "'x' in long", true),
    ] {
        let long = Value::from_iter(texts.clone().chain([last]));
        let variables = Map::from([("long".into(), long)]);
        let (templar, condition) = (Templar::default(), Value::user_text(search));
        for _ in 0..100 {
            let holds = templar.holds(&condition, &variables);
            assert_eq!(holds, Ok(expected), "{search}");
        }
    }
}

#[test]
fn a_long_list_is_searched_as_it_is_now() {
    let template = "{% set long = range(200) | list %}{% for n in range(200, 203) %}\
        {{ range(300) | select('in', long) | length }}{{ n in long }}\
        {% set _ = long.append(n) %}{{ n in long }} {% endfor %}";
    let expected = "200FalseTrue 201FalseTrue 202FalseTrue ";
    assert_eq!(render(template, &Map::new()).unwrap(), expected);
}
