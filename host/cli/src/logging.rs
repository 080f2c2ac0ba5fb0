//! `WEXEC_LOG`, which prints the libraries' `tracing` events, within their spans, on standard
//! error.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use wexec_client::manifest::without_logins;
use wexec_vars::Loader;

use crate::display::one_line;
use crate::exit::UsageError;

/// The loader whose secrets are masked, since a host's address or user may come from a vault.
pub static LOADER: OnceLock<Arc<Loader>> = OnceLock::new();

/// Returns the value of `WEXEC_LOG`, unless it is unset or empty.
pub fn setting() -> Option<std::ffi::OsString> {
    std::env::var_os("WEXEC_LOG").filter(|text| !text.is_empty())
}

/// Starts to print what the setting asks for. Without a setting there is no subscriber, so no span
/// or event is ever made.
pub fn start() -> Result<()> {
    let Some(setting) = setting() else {
        return Ok(());
    };
    let targets: Result<Targets> = setting.to_string_lossy().split(',').map(filter).collect();
    let lines = tracing_subscriber::fmt::layer();
    let lines = lines
        .with_writer(|| Escaped(io::stderr()))
        .with_filter(targets?);
    Ok(tracing_subscriber::registry().with(lines).try_init()?)
}

/// Parses `LEVEL` or `TARGET=LEVEL`. Only wexec's own crates can be chosen, since the others do not
/// keep secrets out of what they log.
fn filter(text: &str) -> Result<(String, LevelFilter)> {
    let (target, level) = text.split_once('=').unwrap_or(("wexec", text));
    let level = level.trim().parse().ok().context(UsageError(format!(
        "in WEXEC_LOG, {text:?} is not LEVEL or TARGET=LEVEL; the levels are off, error, warn, info, debug and trace"
    )))?;
    let target = target.trim().to_owned();
    let why = format!("in WEXEC_LOG, {target:?} is no target of wexec's, such as wexec_client");
    ensure!(target.starts_with("wexec"), UsageError(why));
    Ok((target, level))
}

/// A writer for records that may quote a target. Each write is one whole record, and is
/// kept to one line.
struct Escaped<W>(W);

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let secrets = LOADER.get().map(|it| it.secrets()).unwrap_or_default();
        let text = String::from_utf8_lossy(record);
        let line = one_line(&without_logins(&secrets.mask(text.trim_end()))) + "\n";
        // A log that nobody reads must not end the run.
        let _ = self.0.write_all(line.as_bytes());
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_stays_on_its_line_without_escapes_or_logins() {
        let mut writer = Escaped(Vec::new());
        let record = b"said=\x1b[2J\nerror: https://ann:secret@x.test\n";
        writer.write_all(record).unwrap();
        let expected = "said=\\u001b[2J\\u000aerror: https://********@x.test\n";
        assert_eq!(String::from_utf8(writer.0).unwrap(), expected);
    }
}
