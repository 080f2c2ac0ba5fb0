//! Which of a vault's values are masked.

use std::fs;

use wexec_vars::vault::{Keyring, encrypt};
use wexec_vars::{Loader, Value};

fn sealed(plain: &str) -> String {
    encrypt(plain.as_bytes(), b"pw", None).unwrap()
}

/// A loader that has read a file of this content.
fn after_reading<T>(content: &str, read: impl FnOnce(&Loader, &std::path::Path) -> T) -> Loader {
    let (file, mut keyring) = (tempfile::NamedTempFile::new().unwrap(), Keyring::default());
    fs::write(&file, content).unwrap();
    keyring.add_password("default", "pw");
    let loader = Loader::new(keyring);
    read(&loader, file.path());
    loader
}

fn of_yaml(plain: &str) -> Loader {
    after_reading(&sealed(plain), |loader, path| loader.value(path).unwrap())
}

#[track_caller]
fn assert_masks(loader: &Loader, masked: &str, shown: &str) {
    for word in masked.split(' ') {
        assert_eq!(loader.secrets().mask(word), "********", "{word}");
    }
    assert_eq!(loader.secrets().mask(shown), shown);
}

#[test]
fn a_secrets_name_counts_at_any_depth_and_in_any_spelling() {
    let loader = of_yaml(
        "passwords: {door: 481, user: otter, eu: {racks: [badger]}}
dbPassword: 739
DBPassphrase: heron
PGPASSWORD: stoat
rootpw: vole
doorPINs: [1234]
api-keys: {host: shrew}
basic_auth: mole
raw_key: !!binary dG9hZA==
headers: {Authorization: newt}
repo_url: https://shop@git.test/app
mirror_url: https://ghx9Tq4Lm@git.test/app
environment: [{name: DB_SECRET, value: lynx}, {key: colour, value: green}]
credentials: {username: shop, token: wren, token_ttl: 3600}
dsn: host=db password=finch
db_url: postgres://shop:blog@db/blog
password_authentication: 'no'
use_token: 'yes'
key_file: /etc/keys/main
tls_key_owner: nginx
secrets: {region: eu-west-1, owner: hare}
keyboard: dvorak",
    );
    assert_masks(
        &loader,
        "481 otter badger 739 heron stoat vole 1234 shrew mole newt toad hare ghx9Tq4Lm lynx wren finch shop:blog",
        "colour green shop blog 3600 no yes /etc/keys/main dvorak DB_SECRET nginx eu-west-1",
    );
}

#[test]
fn other_values_are_masked_only_if_they_look_secret() {
    let loader = of_yaml(
        "env: production
vault_db_user: shop
db_host: postgres14
home: /srv/shop/current
vhost: shop-01.eu.example.org
release: 1.22.3
greeting: Hello there
a: hunter2
b: 4821377
c: Wh@t?
d: correct horse battery staple
hook_url: https://chat.test/T0a1B2c3D4",
    );
    assert_masks(
        &loader,
        "hunter2 4821377 Wh@t? https://chat.test/T0a1B2c3D4",
        "production shop postgres14 /srv/shop/current shop-01.eu.example.org 1.22.3 Hello there",
    );
    assert_eq!(
        loader.secrets().mask("correct horse battery staple"),
        "********"
    );
}

#[test]
fn an_inline_vault_is_masked_unless_its_name_says_what_it_is() {
    let lines = [
        ("db_user", "shop"),
        ("tier", "staging"),
        ("x", "otter"),
        ("password", "admin"),
    ];
    let lines = lines.map(|(name, plain)| format!("{name}: !vault {:?}\n", sealed(plain)));
    let loader = after_reading(&lines.concat(), |loader, path| {
        for value in loader.value(path).unwrap().as_map().unwrap().values() {
            let Value::Deferred(inline) = value else {
                panic!("{value:?}")
            };
            inline.resolve().unwrap();
        }
    });
    assert_masks(&loader, "otter admin", "shop staging");
}

#[test]
fn a_file_of_another_form_has_its_secrets_masked_and_its_words_left() {
    let plain = "user = shop\nproduction\nrequirepass otter\nDB_PASSWORD=\"vole\"\nMIIEvQ0BA9Dk\n";
    let loader = after_reading(&sealed(plain), |loader, path| loader.bytes(path).unwrap());
    assert_masks(&loader, "otter vole MIIEvQ0BA9Dk", "shop production");
}

#[test]
fn a_secret_is_masked_when_it_is_escaped_or_cut() {
    let loader = of_yaml(r#"token: "it's\t\"é\"/@x""#);
    assert_masks(
        &loader,
        r#"it%27s%09%22%C3%A9%22%2F%40x it%27s%09%22%C3%A9%22/%40x it's\t\"\u00e9\"/@x it\'s\t"é"/@x"#,
        "it's over, isn't it...",
    );
    for (text, masked) in [
        ("not \"it's\\t\\\"...\"", "not \"********...\""),
        (
            "it's\t\"\u{fffd}\n[wexec: cut]",
            "********\u{fffd}\n[wexec: cut]",
        ),
    ] {
        assert_eq!(loader.secrets().mask(text), masked);
    }
}
