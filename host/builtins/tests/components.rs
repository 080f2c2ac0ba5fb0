//! The packs hold what `INDEX` says, and a folder that does not is refused.

use std::fs;
use std::path::{Path, PathBuf};

use wexec_builtins::{embedded, read_folder};
use wexec_manifest::{Description, Digest, Manifest};

fn committed() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("components")
}

#[test]
fn each_component_has_the_digest_and_the_grants_of_its_entry() {
    let index = fs::read_to_string(committed().join("INDEX")).unwrap();
    for module in embedded().unwrap() {
        let (name, component) = (module.entry.name, module.component());
        let digest = Digest::of(component).to_string();
        assert_eq!(digest, module.entry.digest, "{name}");
        let manifest = Description::read(component).unwrap().manifest;
        assert_eq!(manifest.name, name);
        assert_eq!(Manifest::parse(module.manifest).unwrap(), manifest);

        let heading = format!("module {name}\n");
        let mut paragraphs = index.split("\n\n");
        let paragraph = paragraphs.find(|text| text.starts_with(&heading)).unwrap();
        let listed = paragraph.lines().filter_map(|it| it.strip_prefix("grant "));
        let grants = manifest.grants.iter();
        let grants = grants.map(|(kind, template)| format!("{} {template}", kind.key()));
        assert_eq!(Vec::from_iter(listed), Vec::from_iter(grants), "{name}");
    }
}

#[test]
fn the_folder_has_the_modules_of_the_packs() {
    let (packed, plain) = (embedded().unwrap(), read_folder(&committed()).unwrap());
    assert_eq!(packed.len(), plain.len());
    for (packed, plain) in packed.iter().zip(&plain) {
        assert_eq!(packed.entry.name, plain.entry.name);
        assert!(packed.manifest == plain.manifest && packed.component() == plain.component());
    }
    let has_k8s = packed.iter().any(|module| module.entry.name == "k8s");
    assert_eq!(has_k8s, cfg!(feature = "api-modules"));
}

#[test]
fn a_folder_that_does_not_match_its_index_is_refused() {
    let refusal = |index: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("INDEX"), index).unwrap();
        fs::write(folder.path().join("a.wasm"), "1234").unwrap();
        let error = read_folder(folder.path()).err();
        error.map(|error| error.to_string()).unwrap_or_default()
    };
    assert_eq!(refusal("format 1\n\nmodule a\nsize 4\nmanifest 1..3\n"), "");
    for index in [
        "format 2\n\nmodule a\nsize 4\n",
        "format 1\n\nmodule a\n<<<<<<< HEAD\nsize 4\n",
    ] {
        assert_eq!(refusal(index), "its INDEX is not of this format");
    }
    for entry in ["size 5\nmanifest 1..3", "size 4\nmanifest 1..9"] {
        assert_eq!(
            refusal(&format!("format 1\n\nmodule a\n{entry}\n")),
            "a.wasm is not the file that INDEX describes"
        );
    }
}
