use std::fs;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use wexec_vars::vault::{Keyring, VaultError, decrypt, encrypt, label};
use wexec_vars::{Loader, Value};

use crate::{assert_says, recorded, recorded_text, seeded};

const PLAIN: &str = "db_password: hunter2\nsite: example.org\nport: 5432\nuser: root\npin: 42\n";

fn loader(password: &str) -> Loader {
    let mut keyring = Keyring::default();
    keyring.add_password("default", password);
    Loader::new(keyring)
}

#[test]
fn ansibles_vaults_are_read_however_they_are_saved() {
    for (name, id) in [("1.1.vault", None), ("1.2.vault", Some("prod"))] {
        let clean = recorded_text(name);
        let windows = format!("\u{feff}\r\n{}\r\n", clean.replace('\n', " \r\n"));
        for vault in [clean, windows] {
            assert_eq!(
                decrypt(vault.as_bytes(), b"sesame").unwrap(),
                PLAIN.as_bytes()
            );
            assert_eq!(label(vault.as_bytes()), id);
        }
        assert!(Loader::is_vault(&recorded(name)));
    }
    assert!(!Loader::is_vault(&recorded("inline.yml")));
}

#[test]
fn a_vaulted_files_secrets_are_masked_but_not_its_common_values() {
    let (path, as_yaml, as_bytes) = (recorded("1.2.vault"), loader("sesame"), loader("sesame"));
    assert_eq!(
        as_yaml.value(&path).unwrap().get("port"),
        Some(Value::Int(5432))
    );
    assert_eq!(as_yaml.node(&path).unwrap().place.excerpt(), "");
    assert_eq!(as_bytes.bytes(&path).unwrap(), PLAIN.as_bytes());
    for loader in [as_yaml, as_bytes] {
        assert_eq!(
            loader.secrets().mask("root hunter2 example.org 5432 42"),
            "root ******** example.org 5432 ********"
        );
    }
}

#[test]
fn an_inline_vault_is_opened_when_it_is_used() {
    let token = |loader: &Loader| match loader.value(&recorded("inline.yml")).unwrap().get("token")
    {
        Some(Value::Deferred(token)) => token,
        other => panic!("{other:?}"),
    };
    let right = loader("sesame");
    assert_says(
        token(&right).unresolved(),
        "{\"__ansible_vault\":\"$ANSIBLE_VAULT;1.1",
    );
    assert!(right.secrets().is_empty());
    assert_eq!(&*token(&right).resolve().unwrap(), "tôk");
    assert_eq!(right.secrets().mask("a tôk"), "a ********");
    let error = |loader| token(&loader).resolve().unwrap_err();
    assert_says(
        error(loader("other")),
        "inline.yml:1:8: the vault password is wrong",
    );
    assert_says(error(Loader::default()), "--vault-password-file");
}

#[test]
fn a_syntax_error_in_a_vault_shows_none_of_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for plain in ["a: *hunter2", "a: !hunter2 x", "a: hunter2: x"] {
        fs::write(&file, encrypt(plain.as_bytes(), b"pw", None).unwrap()).unwrap();
        let error = loader("pw").node(file.path()).unwrap_err();
        assert!(error.is_syntax() && !format!("{error} {error:?}").contains("hunter2"));
    }
}

#[test]
fn a_script_runs_once_and_only_for_the_id_that_is_needed() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("keys-client.sh");
    fs::write(
        &script,
        "#!/bin/sh\necho \"$@\" >>\"$0.log\"\necho sesame\n",
    )
    .unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    let mut keyring = Keyring::default();
    keyring.add_file("dev", &script);
    keyring.add_file("prod", &script);
    for _ in 0..2 {
        let opened = keyring.decrypt(recorded_text("1.2.vault").as_bytes());
        assert_eq!(opened.unwrap().1.label(), "prod");
    }
    let log = fs::read_to_string(folder.path().join("keys-client.sh.log"));
    assert_eq!(log.unwrap(), "--vault-id prod\n");
}

#[test]
fn an_altered_vault_is_refused() {
    let vault = recorded_text("1.1.vault");
    let error = |vault: &str| decrypt(vault.as_bytes(), b"sesame").unwrap_err();
    assert_eq!(error(&format!("{vault}3030")), VaultError::WrongPassword);
    assert_eq!(error(&vault[..100]), VaultError::Damaged);
    assert_eq!(error(&vault.replace("1.1", "1.0")), VaultError::Unsupported);
    assert_eq!(encrypt(b"", b"pw", Some("a;b")), Err(VaultError::Label));
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn whole_blocks_and_parts_survive(block: [u8; 16], length in 1..16_usize) {
        for plain in [&[][..], &block, &block[..length]] {
            let vault = encrypt(plain, b"pw", Some("id")).unwrap();
            prop_assert_eq!(decrypt(vault.as_bytes(), b"pw").unwrap(), plain);
        }
    }
}

#[test]
fn a_vault_that_changes_is_opened_anew() {
    let (file, loader) = (tempfile::NamedTempFile::new().unwrap(), loader("sesame"));
    for plain in ["first-secret", "second-secret"] {
        fs::write(&file, encrypt(plain.as_bytes(), b"sesame", None).unwrap()).unwrap();
        for _ in 0..2 {
            assert_eq!(loader.bytes(file.path()).unwrap(), plain.as_bytes());
            assert_eq!(loader.secrets().mask(plain), "********");
        }
    }
}
