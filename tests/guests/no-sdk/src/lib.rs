//! Made with wit-bindgen alone. It logs its arguments, and returns them.

wit_bindgen::generate!({ path: "../../../wit", world: "module" });

use wexec::module::task;

const MANIFEST: &[u8] = br#"{
    "format": 1,
    "name": "bare",
    "args": {"fields": [{"name": "count", "type": "int", "default": 1}]}
}"#;

#[unsafe(link_section = "wexec-manifest")]
#[used]
static SECTION: [u8; MANIFEST.len()] = *MANIFEST.first_chunk().unwrap();

struct Bare;

impl exports::wexec::module::entry::Guest for Bare {
    fn run(arguments: String) -> String {
        task::log(task::Level::Warning, &arguments);
        format!(r#"{{"changed": false, "got": {arguments}}}"#)
    }
}

export!(Bare);
