use std::path::Path;

use proptest::prelude::*;
use wexec_vars::yaml::{DumpOptions, Node, dump, parse};
use wexec_vars::{Key, LoadError, Loader, Map, Origin, Value};

use crate::{assert_says, recorded_text, seeded};

fn load(text: &str) -> Result<Node, LoadError> {
    Loader::default().parse_node(text, Path::new("f.yml"))
}

fn value(text: &str) -> Value {
    load(text).unwrap().to_value()
}

#[test]
fn values_are_typed_as_ansible_types_them_however_the_file_is_saved() {
    let clean = recorded_text("sample.yml");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for text in [&clean, &windows, clean.trim_end()] {
        assert_eq!(value(text).to_string(), recorded_text("sample.str.txt"));
    }
}

#[test]
fn dumps_equal_ansibles() {
    let sample = value(&recorded_text("sample.yml"));
    let plain = DumpOptions::default();
    let nice = DumpOptions {
        indent: 4,
        flow_style: Some(false),
        ..plain
    };
    let narrow = DumpOptions {
        indent: 2,
        width: 30,
        sort_keys: false,
        explicit_start: true,
        ..nice
    };
    for (name, options) in [
        ("to_yaml", plain),
        ("to_nice_yaml", nice),
        ("narrow", narrow),
    ] {
        assert_eq!(
            dump(&sample, options),
            recorded_text(&format!("sample.{name}.txt"))
        );
    }
    assert_eq!(dump(&"a".into(), plain), "a\n");
}

#[test]
fn a_block_scalar_may_end_the_file_without_a_line_break() {
    for (text, expected) in [
        ("|\n  x", "x"),
        (">\n  x\n  y", "x y"),
        ("|-\n  x", "x"),
        ("|+\n  x\n\n ", "x\n\n"),
        ("|\n  x\n  ", "x\n"),
        ("|\n  x\n   ", "x\n "),
    ] {
        assert_eq!(
            value(&format!("a: {text}")).get("a"),
            Some(expected.into()),
            "{text:?}"
        );
    }
}

#[test]
fn json_is_read_as_json() {
    let text =
        "\t{\"a\":1e3,\n\t\"b\":\"\\ud83d\\ude00\",\"c\":{\"__ansible_unsafe\":\"{{ x }}\"}}";
    assert_eq!(
        value(text).to_string(),
        "{'a': 1000.0, 'b': '😀', 'c': '{{ x }}'}"
    );
    assert!(!value(text).has_template());
    assert_eq!(
        load(text).unwrap().get("b").unwrap().place.to_string(),
        "f.yml:2:6"
    );
}

#[test]
fn unsafe_text_and_data_are_no_templates() {
    let vars = value("a: &a ['{{ x }}']\nb: !unsafe {c: ['{{ x }}'], d: *a}\ne: *a");
    let has_template = |key| vars.get(key).unwrap().has_template();
    assert_eq!(["a", "b", "e"].map(has_template), [true, false, true]);
    let documents = parse("- '{{ x }}'\n---\n2", Origin::Data).unwrap();
    assert!(!documents[0].has_template());
    assert_eq!(documents[1], Value::Int(2));
}

#[test]
fn nodes_know_their_place() {
    let root = load("# note\na:\n  é: [1, two]\n").unwrap();
    let two = &root.get("a").unwrap().get("é").unwrap().as_list().unwrap()[1];
    assert_eq!(two.place.to_string(), "f.yml:3:10");
    assert_eq!(two.place.excerpt(), "  3 |   é: [1, two]\n    |          ^");
    assert!(
        ["", "# nothing", "---\n"]
            .iter()
            .all(|text| load(text).unwrap().is_null())
    );
}

#[test]
fn the_last_duplicate_wins_with_a_warning() {
    let loader = Loader::default();
    let node = loader.parse_node("a: 1\n<<: {b: 1}\nb: 2\na: 3", Path::new("f.yml"));
    assert_eq!(node.unwrap().to_value().to_string(), "{'b': 2, 'a': 3}");
    assert_eq!(
        loader.take_warnings(),
        ["f.yml:4:1: the key 'a' is also on line 1; the last value is used"]
    );
}

#[test]
fn errors_say_where_and_what_to_do() {
    for (text, place, advice) in [
        ("a: 1\nb: {{ x }}", "2:5", "put quotes around"),
        ("a: {{ x }}/y", "1:5", "put quotes around"),
        ("a:\n\tb: 1", "2:1", "spaces, not tabs"),
        ("a: b: c", "1:5", "a: b: c"),
        ("a: 1\nb: \"open\\", "2:4", "quotes"),
        ("a: [all,!web,db]", "1:9", "starts with !"),
        ("a: &a [*a]", "1:8", "no anchor"),
        ("a: 1\n---\nb: 2", "3:1", "second document"),
        ("a: 1\nb: \0", "2:4", "U+0000"),
        ("<<: 1", "1:5", "takes a mapping"),
        ("a: !!int x", "1:4", "no int"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.is_syntax());
        assert_says(&error, &format!("f.yml:{place}: "));
        assert_says(&error, advice);
    }
    assert_eq!(value("[a!, 'b !c,']").to_string(), "['a!', 'b !c,']");
}

#[test]
fn bombs_and_deep_nesting_are_refused() {
    let chain = |levels: usize, copies: usize| {
        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(copies));
        format!("- &a0 x\n{}", (0..levels).map(level).collect::<String>())
    };
    assert!(load(&chain(4, 10)).is_ok());
    assert_says(load(&chain(30, 10)).unwrap_err(), "aliases repeat");
    for deep in [chain(200, 1), "[".repeat(100_000), "- ".repeat(100_000)] {
        assert_says(load(&deep).unwrap_err(), "nested more than 128");
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "[-+0-9.:_exb]{0,6}",
            "[ -~\n\té\u{85}\u{2028}😀]{0,30}",
            "<<|no|~"
        ]
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(|int| Value::Int(int.into())),
        any::<f64>().prop_map(Value::Float),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 20, 5, move |inner| {
        let entry = (text().prop_map(|key| Key::from(&*key)), inner.clone());
        prop_oneof![
            prop::collection::vec(inner, 0..5).prop_map(Value::from),
            prop::collection::vec(entry, 0..5).prop_map(|all| Map::from_iter(all).into()),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn what_is_dumped_is_read_back(
        value in any_value(),
        flow_style: Option<bool>,
        indent in 0..12_usize,
        width in 0..100_usize,
    ) {
        let text = dump(&value, DumpOptions { flow_style, indent, width, ..DumpOptions::default() });
        prop_assert_eq!(parse(&text, Origin::Data).unwrap(), [value], "{}", text);
    }

    #[test]
    fn a_damaged_document_gives_a_value_or_a_place(
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[-?:,\\[\\]{}#&*!|>'\"%\\\\ \n\té]?"), 1..4),
    ) {
        let mut pieces = Vec::from_iter(recorded_text("sample.yml").chars().map(String::from));
        for (at, piece) in edits {
            *at.get_mut(&mut pieces) = piece;
        }
        if let Err(error) = load(&pieces.concat()) {
            prop_assert!(error.to_string().starts_with("f.yml:"));
        }
    }

    #[test]
    fn any_text_gives_a_value_or_a_place(
        text in r#"([-?:,\[\]{}#&*!|>'"%\\ \n\r\t]|a|é|0|\u{85}|: |- |<<|---|\.\.\.|!!|%TAG |%YAML ){0,16}"#,
    ) {
        match load(&text) {
            Ok(node) => prop_assert!(!dump(&node.to_value(), DumpOptions::default()).is_empty()),
            Err(error) => prop_assert!(error.to_string().starts_with("f.yml:")),
        }
    }
}
