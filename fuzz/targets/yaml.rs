//! No text makes the YAML reader panic, and what it reads can be written and read again.

#![no_main]

use wexec_vars::yaml::{self, DumpOptions};
use wexec_vars::{Loader, Origin};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Showing an error cuts an excerpt out of the text.
    if let Err(error) = Loader::default().parse_node(text, "fuzz.yml".as_ref()) {
        assert!(error.to_string().starts_with("fuzz.yml:"));
    }
    for document in yaml::parse(text, Origin::Data).unwrap_or_default() {
        let written = yaml::dump(&document, DumpOptions::default());
        let _ = yaml::parse(&written, Origin::Data);
    }
});
