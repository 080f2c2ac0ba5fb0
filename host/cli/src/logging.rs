//! `WEXEC_LOG`, which prints the libraries' `tracing` spans on standard error.

use std::io::{self, Write};

use anyhow::{Context, Result};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::{self, format::FmtSpan};
use tracing_subscriber::prelude::*;
use wexec_client::manifest::without_logins;

use crate::display::one_line;
use crate::exit::UsageError;

/// Returns the value of `WEXEC_LOG`, unless it is unset or empty.
pub fn setting() -> Option<std::ffi::OsString> {
    std::env::var_os("WEXEC_LOG").filter(|text| !text.is_empty())
}

/// Starts to print each span as it closes. Without a setting there is no subscriber, so no span is
/// ever made.
pub fn start() -> Result<()> {
    let Some(setting) = setting() else {
        return Ok(());
    };
    let targets: Result<Targets> = setting.to_string_lossy().split(',').map(filter).collect();
    let lines = fmt::layer().with_span_events(FmtSpan::CLOSE);
    let lines = lines.with_writer(|| EscapedStderr).with_filter(targets?);
    Ok(tracing_subscriber::registry().with(lines).try_init()?)
}

/// Parses `LEVEL` or `TARGET=LEVEL`. A level alone covers only wexec's own crates, since the others
/// do not keep secrets out of what they log.
fn filter(text: &str) -> Result<(String, LevelFilter)> {
    let (target, level) = text.split_once('=').unwrap_or(("wexec", text));
    let level = level.trim().parse().ok().context(UsageError(format!(
        "in WEXEC_LOG, {text:?} is not LEVEL or TARGET=LEVEL; the levels are off, error, warn, info, debug and trace"
    )))?;
    Ok((target.trim().to_owned(), level))
}

/// Standard error, for records that may quote a target. Each write is one whole record, and is
/// kept to one line.
struct EscapedStderr;

impl Write for EscapedStderr {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let line = one_line(&without_logins(String::from_utf8_lossy(record).trim_end())) + "\n";
        // A log that nobody reads must not end the run.
        let _ = io::stderr().write_all(line.as_bytes());
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
