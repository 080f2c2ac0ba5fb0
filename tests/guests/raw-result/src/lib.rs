//! Writes a file and returns `text` as its result, which the SDK's macro would never do.

use wexec_sdk::__private::{Guest, export};
use wexec_sdk::{Value, files};

const MANIFEST: &[u8] = br#"{
    "format": 1,
    "name": "raw_result",
    "args": {"fields": [{"name": "path", "type": "path"}, {"name": "text", "type": "str"}]},
    "grants": {"write": ["{path}"]}
}"#;

#[unsafe(link_section = "wexec-manifest")]
#[used]
static SECTION: [u8; MANIFEST.len()] = *MANIFEST.first_chunk().unwrap();

struct RawResult;

impl Guest for RawResult {
    fn run(arguments: String) -> String {
        let arguments: Value = arguments.parse().unwrap();
        let [path, text] = ["path", "text"].map(|name| arguments[name].as_str().unwrap());
        files::write(path, text).unwrap();
        text.to_owned()
    }
}

export!(RawResult with_types_in wexec_sdk::__private);
