//! The copy of the Rust SDK that a project gets, so that it needs no registry to have it.

use toml_edit::{DocumentMut, Item};

/// The SDK's folder in a project.
pub(crate) const FOLDER: &str = "wexec-sdk";

/// Each file's path in the SDK, and its text. A `Cargo.toml` is named `Cargo.toml.in`, since
/// `cargo package` leaves out a folder that has one.
pub(crate) const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

const WORKSPACE: &str = include_str!("../workspace.toml");

/// Returns the files to write, by their paths in the SDK's folder.
pub(crate) fn files() -> impl Iterator<Item = (String, String)> {
    FILES
        .iter()
        .map(|&(path, text)| match path.strip_suffix(".in") {
            Some(path) => (path.to_owned(), standalone(text)),
            None => (path.to_owned(), text.to_owned()),
        })
}

/// Returns a `Cargo.toml` with all that it inherits from wexec's workspace written out.
fn standalone(text: &str) -> String {
    let parse = |text: &str| text.parse::<DocumentMut>().expect("cargo has read it");
    let (mut settings, root) = (parse(text), parse(WORKSPACE));
    settings.remove("lints");
    settings.remove("dev-dependencies");
    for section in ["package", "dependencies"] {
        let Some(table) = settings.get_mut(section).and_then(Item::as_table_mut) else {
            continue;
        };
        for (key, item) in table.iter_mut() {
            if item.get("workspace").is_some() {
                *item = root["workspace"][section][key.get()].clone();
            }
            if key == "wexec-sdk-macros" {
                item["path"] = toml_edit::value("macros");
            }
        }
        table.fmt();
    }
    settings.to_string()
}
