//! Checking arguments and binding grants, through the public API.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use wexec_manifest::{Description, Manifest, Map, Secrets, Target};

struct Machine;

impl Target for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        (name == "TOKEN").then(|| "from-env".to_owned())
    }

    fn home(&self, user: &str) -> Option<String> {
        Some(format!(
            "/home/{}",
            if user.is_empty() { "me" } else { user }
        ))
    }
}

fn manifest(args: Value, grants: Value) -> Manifest {
    let json = json!({"format": 1, "name": "m", "args": args, "grants": grants});
    Manifest::parse(json.to_string().as_bytes()).unwrap()
}

fn map(value: Value) -> Map {
    serde_json::from_value(value).unwrap()
}

fn check(args: &Value, given: Value) -> Result<Value, String> {
    let checked = manifest(args.clone(), json!({})).check(&map(given), Some(&Machine));
    checked
        .map(|checked| checked.values.into())
        .map_err(|error| error.0)
}

#[test]
fn values_are_coerced_as_ansible_coerces_them() {
    let table = json!([
        ["str", 1.0, "1.0"], ["str", true, "True"], ["str", [1, "a"], "[1, 'a']"],
        ["bool", " yes ", true], ["bool", 0, false], ["bool", 2, null], ["bool", "", null],
        ["int", "1.0", 1], ["int", "1_0", 10], ["int", "010", 10], ["int", 1.5, null], ["int", "0x10", null],
        ["float", "1", 1.0], ["float", "nan", null],
        [{"list": "str"}, "a, b", ["a", " b"]], [{"list": "int"}, "1,2", [1, 2]], [{"list": "str"}, {"a": 1}, null],
        ["dict", "a=1,b=\"x y\"", {"a": "1", "b": "x y"}], ["dict", "{'a': True}", {"a": true}], ["dict", "x", null],
        [{"choice": ["yes", "no"]}, true, "yes"], [{"choice": ["yes", "no"]}, "maybe", null],
        ["path", "~/x", "/home/me/x"], ["path", "${TOKEN}x$NOPE", "from-envx$NOPE"],
        ["validate", "visudo -c", null]
    ]);
    for row in table.as_array().unwrap() {
        let args = json!({"fields": [{"name": "a", "type": row[0]}]});
        let got =
            check(&args, json!({"a": row[1]})).map_or(Value::Null, |values| values["a"].clone());
        assert_eq!(got, row[2], "{row}");
    }
}

#[test]
fn defaults_and_fallbacks_apply_at_every_depth() {
    let inner = json!({"fields": [
        {"name": "port", "type": "int", "default": 80},
        {"name": "token", "type": "str", "env": ["TOKEN"]}
    ]});
    let args = json!({"fields": [{"name": "servers", "type": {"list": {"object": inner}}}]});
    assert_eq!(
        check(
            &args,
            json!({"servers": [{}, {"port": "81", "token": "t"}]})
        )
        .unwrap(),
        json!({"servers": [{"port": 80, "token": "from-env"}, {"port": 81, "token": "t"}]})
    );
}

#[test]
fn each_mistake_gets_its_own_sentence() {
    let args = json!({
        "fields": [
            {"name": "path", "type": "path", "required": true, "aliases": ["dest"]},
            {"name": "line", "type": "str"},
            {"name": "block", "type": "str"},
            {"name": "state", "type": {"choice": ["present", "absent"]}},
            {"name": "pin", "type": "int", "secret": true}
        ],
        "rules": [
            {"exclusive": ["line", "block"]},
            {"required_if": {"name": "state", "equals": "present", "needs": ["line"]}}
        ],
        "refused": [{"name": "others", "why": "it does nothing"}]
    });
    let table = json!([
        [{}, "missing required argument `path` (a path)"],
        [{"pth": "f"}, "unknown argument `pth`; did you mean `path`?"],
        [{"path": "f", "dest": "g"}, "`path`, `dest` are one argument but have different values; give only one"],
        [{"path": "f", "line": "", "block": ""}, "`line`, `block` are mutually exclusive; give only one"],
        [{"path": "f", "state": "present"}, "`state=present` also needs `line`"],
        [{"path": "f", "state": "absnt"}, "`state` must be one of present, absent, not \"absnt\"; did you mean `absent`?"],
        [{"path": "f", "pin": "hunter2"}, "`pin` must be a whole number"],
        [{"path": "f", "others": 1}, "`others` is not supported: it does nothing"]
    ]);
    for row in table.as_array().unwrap() {
        assert_eq!(
            check(&args, row[0].clone()),
            Err(format!("m: {}", row[1].as_str().unwrap()))
        );
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn other_secrets_change_no_mask(
        parts in prop::collection::vec("a{0,18}[abé]{1,3}", 1..4),
        secrets in prop::collection::vec("a{0,18}[abé]{1,3}", 1..20),
    ) {
        let (text, mut known) = (parts.concat(), Secrets::default());
        secrets.iter().for_each(|secret| known.add(secret));
        let with_few = known.mask(&text);
        (0..300).for_each(|number| known.add(&format!("a{number}")));
        prop_assert_eq!(known.mask(&text), with_few);
    }

    #[test]
    fn a_value_never_climbs_out_of_its_template(name in "[a./]{0,8}") {
        let fields = json!({"fields": [{"name": "name", "type": "str"}]});
        let manifest = manifest(fields, json!({"write": ["/etc/cron.d/{name}", "/etc/cron.d/.{name}"]}));
        let checked = manifest.check(&map(json!({"name": name})), Some(&Machine)).unwrap();
        let granted = manifest.bind(&checked, &Machine).write;
        for path in &granted {
            let below = std::path::Path::new(path).strip_prefix("/etc/cron.d").unwrap();
            prop_assert!(below.file_name().is_some() && !below.iter().any(|part| part == ".."), "{path}");
        }
        if name.starts_with('a') && !name.contains('.') {
            prop_assert_eq!(granted.len(), 2);
        }
    }

    #[test]
    fn noise_after_a_component_header_is_refused(noise: Vec<u8>) {
        prop_assert!(Description::read(&[b"\0asm\x0d\0\x01\0", &noise[..]].concat()).is_err());
    }
}
