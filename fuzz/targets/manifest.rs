//! The input is a component, or else a manifest on one line and arguments on the next. Nothing
//! panics, no message holds a control character, and no path climbs unless an argument does.

#![no_main]

use wexec_manifest::{Description, Manifest, Map, Target};

struct Machine;

impl Target for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        (name == "SET").then(|| "value".to_owned())
    }

    fn home(&self, user: &str) -> Option<String> {
        (user != "nobody").then(|| "/home/user".to_owned())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut lines = bytes.splitn(2, |byte| *byte == b'\n');
    let (json, arguments) = (lines.next().unwrap_or_default(), lines.next());
    let read = match bytes.first() {
        Some(0) => Description::read(bytes).map(|found| found.manifest),
        _ => Manifest::parse(json),
    };
    let manifest = match read {
        Ok(manifest) => manifest,
        Err(error) => return assert!(!error.to_string().contains(char::is_control)),
    };
    let given: Map = serde_json::from_slice(arguments.unwrap_or_default()).unwrap_or_default();
    if let Ok(checked) = manifest.check(&given, None) {
        manifest.grants_to_approve(&checked);
        manifest.may_disrupt(&checked);
    }
    if let Ok(checked) = manifest.check(&given, Some(&Machine)) {
        let bound = manifest.bind(&checked, &Machine);
        let climbs = |path: &String| path.split('/').any(|part| part == "..");
        if bound.read.iter().chain(&bound.write).any(climbs) {
            assert!(serde_json::to_string(&checked.values).is_ok_and(|json| json.contains("..")));
        }
    }
});
