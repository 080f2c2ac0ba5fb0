//! The file that `log_path` names: all that was shown, without colour, each line with its time.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub struct Log(Option<File>);

impl Log {
    pub fn open(path: Option<&Path>) -> Log {
        Log(path.and_then(|path| {
            let mut options = File::options();
            let opened = options.append(true).create(true).mode(0o600).open(path);
            let warn = |error: &_| {
                super::warning(&format!("cannot write the log {}: {error}", path.display()))
            };
            opened.inspect_err(warn).ok()
        }))
    }

    pub fn add(&self, lines: &str) {
        if let Some(mut file) = self.0.as_ref() {
            let (now, process) = (jiff::ZonedDateTime::now(), std::process::id());
            let stamped = |line| format!("{} p={process} | {line}\n", now.strftime("%F %T,%3f"));
            let lines = String::from_iter(console::strip_ansi_codes(lines).lines().map(stamped));
            // The run matters more than its log.
            let _ = file.write_all(lines.as_bytes());
        }
    }
}
