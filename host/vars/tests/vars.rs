//! The expected values are what ansible-core 2.19 gives for the same text.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};
use wexec_vars::{COMMAND_KEYS, Origin, Value, ini_value, split_pairs};

fn split(text: &str, is_key: impl Fn(&str) -> bool) -> (Json, String) {
    let pairs = split_pairs(text, is_key).unwrap();
    (Value::from(pairs.named).to_json(), pairs.free_form)
}

fn command(text: &str) -> (Json, String) {
    split(text, |key| COMMAND_KEYS.contains(&key))
}

#[test]
fn pairs_lose_their_quotes_and_escapes() {
    for (text, named) in [
        (
            r#"a=1 b="x y" c='p q'"#,
            json!({"a": "1", "b": "x y", "c": "p q"}),
        ),
        (
            "regexp=^port= line=port=80",
            json!({"regexp": "^port=", "line": "port=80"}),
        ),
        (
            r"a=x\ny b=\x41\u00e9\101",
            json!({"a": "x\ny", "b": "Aé\\101"}),
        ),
        (
            r"a=\d\. b=a\\b c=\xZZ",
            json!({"a": r"\d\.", "b": r"a\b", "c": r"\xZZ"}),
        ),
        (
            r#"a="x\"y" b=\"q\" c=it\'s"#,
            json!({"a": "x\"y", "b": "q", "c": "it's"}),
        ),
        (
            r#"a={{ x | f("a b") }} b=}}"#,
            json!({"a": r#"{{ x | f("a b") }}"#, "b": "}}"}),
        ),
        ("a=1\r\nb=2\tc=3", json!({"a": "1", "b": "2\tc=3"})),
        ("a=1 \\\n a=2 b= c==", json!({"a": "2", "b": "", "c": "="})),
        (r#"a="  x ""#, json!({"a": "  x "})),
        ("  \n", json!({})),
    ] {
        assert_eq!(split(text, |_| true), (named, String::new()), "{text}");
    }
}

#[test]
fn a_command_keeps_its_spacing_and_gives_up_only_its_own_keys() {
    for (text, named, rest) in [
        (
            "echo  a   b chdir=/tmp c",
            json!({"chdir": "/tmp"}),
            "echo  a   b c",
        ),
        (
            r#"chdir=/ echo x=1 "creates=a b""#,
            json!({"chdir": "/"}),
            r#"echo x=1 "creates=a b""#,
        ),
        (
            r#"printf "a\nb" a\=b x=a\tb"#,
            json!({}),
            r#"printf "a\nb" a=b x=a\tb"#,
        ),
        (
            "a\n  b\n creates=/x\nc\n",
            json!({"creates": "/x"}),
            "a\n  b\nc\n",
        ),
        ("echo a \\\n b", json!({}), "echo a b"),
        (" echo a ", json!({}), "echo a "),
    ] {
        assert_eq!(command(text), (named, rest.into()), "{text}");
    }
}

#[test]
fn shell_text_that_ansible_garbles_is_kept() {
    assert_eq!(command("echo ${#name} x").1, "echo ${#name} x");
    assert_eq!(command("echo a chdir=/\necho b").1, "echo a\necho b");
}

#[test]
fn an_unclosed_quote_or_block_is_located() {
    for (text, message) in [
        ("é=it's b=2", "the ' at character 5 is never closed"),
        ("a=\"x", "the \" at character 3 is never closed"),
        ("a=1 b={{ x", "the {{ at character 7 is never closed"),
    ] {
        assert_eq!(
            split_pairs(text, |_| true).unwrap_err().to_string(),
            message
        );
    }
}

#[test]
fn ini_values_are_python_literals() {
    for (text, typed) in [
        ("1", json!(1)),
        ("-5", json!(-5)),
        ("1 # one", json!(1)),
        ("1_000", json!(1000)),
        ("0x1f", json!(31)),
        ("0o17", json!(15)),
        ("00", json!(0)),
        ("1.10", json!(1.1)),
        (".5", json!(0.5)),
        ("1e3", json!(1000.0)),
        ("True", json!(true)),
        ("None", json!(null)),
        ("\"1\"", json!("1")),
        ("'a' 'b'", json!("ab")),
        (r"'a\tb\101'", json!("a\tbA")),
        (r"r'a\tb'", json!(r"a\tb")),
        ("1,2", json!([1, 2])),
        ("{1,2}", json!([1, 2])),
        ("{'a': (1,None), 'b': []}", json!({"a": [1, null], "b": []})),
    ] {
        assert_eq!(ini_value(text).to_json(), typed, "{text}");
    }
}

#[test]
fn other_ini_values_stay_text() {
    let deep = "[".repeat(100_000);
    let texts = [
        "", "true", "yes", "0644", "10.0.0.1", "22:22", "1j", "1_", "inf", "a b # c", "[a]", "'a",
        "root", "{{ 1 }}", &deep,
    ];
    for text in texts {
        assert_eq!(ini_value(text).as_str(), Some(text));
    }
}

#[test]
fn only_the_users_text_is_a_template() {
    let json = json!({"a": ["{{ x }}"]});
    assert!(Value::from_json(&json, Origin::User).has_template());
    assert!(!Value::from_json(&json, Origin::Data).has_template());
    assert!(Value::user_text("a {# b #}").has_template());
    assert!(!Value::user_text("${#name}").has_template());
}

fn any_json() -> impl Strategy<Value = Json> {
    let scalar = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        any::<u64>().prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        ".{0,8}".prop_map(Json::from),
    ];
    scalar.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::vec((".{0,4}", inner), 0..4).prop_map(Json::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn json_survives_the_round_trip(json in any_json()) {
        prop_assert_eq!(Value::from_json(&json, Origin::Data).to_json(), json);
    }

    #[test]
    fn a_value_printed_as_python_reads_back(json in any_json()) {
        prop_assert_eq!(ini_value(&wexec_manifest::repr(&json)).to_json(), json);
    }

    #[test]
    fn quoted_pairs_read_back(pairs in prop::collection::btree_map("[a-z]{1,4}", "[a-zé =#'\n]{0,8}", 0..5)) {
        let words: Vec<_> = pairs.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
        prop_assert_eq!(split(&words.join(" "), |_| true), (json!(pairs), String::new()));
    }

    #[test]
    fn a_command_without_keys_is_refused_or_unchanged(text in "[a-z][aé '\"{}%#\n]{0,20}") {
        if let Ok(pairs) = split_pairs(&text, |_| false) {
            prop_assert_eq!(pairs.free_form, text);
        }
    }

    #[test]
    fn text_that_is_no_literal_is_unchanged(text in r#"[é0-9_.xeb'"\\\[\](){}:, +-]{0,12}"#) {
        let value = ini_value(&text);
        prop_assert!(value.as_str().is_none_or(|typed| typed == text || text.contains(['\'', '"'])));
    }
}
