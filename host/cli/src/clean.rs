//! `wexec clean`: removing what wexec left on targets.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::pin::pin;

use anyhow::{Result, ensure};
use clap::Args;
use console::Style;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};
use wexec_client::{Cleaned, Error, Host};
use wexec_play::Status;

use crate::display;
use crate::exit::Exit;
use crate::flags::SessionFlags;
use crate::session::Session;
use crate::settings::WrongFlag;

const HOSTS_AT_ONCE: usize = 64;

/// Flags that `clean` shares with `run`, and refuses with a reason.
const REFUSED: [&str; 7] = [
    "check",
    "diff",
    "limits",
    "module-path",
    "profile",
    "task-timeout",
    "verbose",
];

#[derive(Args)]
#[command(mut_args(|flag| match flag.get_long() {
    Some("forks") => flag.help(format!("Work on this many hosts at once [default: {HOSTS_AT_ONCE}]")),
    Some(name) if REFUSED.contains(&name) => flag.hide(true),
    _ => flag,
}))]
pub struct CleanFlags {
    /// Hosts or groups, such as all, localhost or 'web:!web3'
    pattern: String,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn clean(flags: CleanFlags) -> Result<Exit> {
    let SessionFlags { engine, output, .. } = &flags.session;
    for (flag, is_given) in [
        ("--verbose", output.verbose > 0),
        ("--profile", output.profile),
        ("--diff", engine.diff),
        ("--limits", !engine.limits.is_empty()),
        ("--module-path", !engine.module_path.folders().is_empty()),
        ("--task-timeout", engine.task_timeout.is_some()),
    ] {
        ensure!(
            !is_given,
            WrongFlag(format!("clean runs no module; leave out {flag}"))
        );
    }
    let mut session = Session::open(&flags.session, None)?;
    ensure!(
        !session.settings.check,
        WrongFlag("clean has no check mode; leave out --check".into())
    );
    let hosts = crate::run::select(&mut session.inventory, &flags.pattern, &flags.session)?;
    let names: Vec<_> = (hosts.iter())
        .map(|host| session.inventory.name(*host).clone())
        .collect();
    let forks = session
        .settings
        .forks
        .map_or(HOSTS_AT_ONCE, NonZeroUsize::get);
    let mut statuses = Vec::new();
    let exit = session.drive(hosts.len(), |_| Ok(()), async |(), engine| {
        let mut cleaning = pin!(
            stream::iter(hosts.iter().zip(&names))
                .take_until(tokio::signal::ctrl_c())
                .map(async |(host, name)| (name, clean_host(engine.host(*host)).await))
                .buffer_unordered(forks)
        );
        while let Some((host, (status, mut result))) = cleaning.next().await {
            if let Some(Value::String(message)) = result.get_mut("msg") {
                *message = engine.mask(message);
            }
            statuses.push(status);
            if flags.session.output.json {
                let status = status.name();
                let line =
                    json!({"host": &**host, "task": "clean", "status": status, "result": result});
                display::print(&format!("{line}\n"))?;
            } else {
                show(host, status, result)?;
            }
        }
        Ok(())
    })?;
    Ok(match exit {
        Exit::Success if statuses.contains(&Status::Unreachable) => Exit::UnreachableOrUnparsed,
        Exit::Success if statuses.contains(&Status::Failed) => Exit::FailedOrMistyped,
        other => other,
    })
}

async fn clean_host(host: Result<Host, String>) -> (Status, Value) {
    let cleaned = match host {
        Ok(host) => host.clean().await,
        Err(why) => Err(Error::Failed(why)),
    };
    match cleaned {
        Ok(Cleaned {
            removed,
            in_use,
            errors,
        }) => {
            let changed = !removed.is_empty();
            let mut result = json!({"changed": changed, "removed": removed, "in_use": in_use});
            if errors.is_empty() {
                return (if changed { Status::Changed } else { Status::Ok }, result);
            }
            result["msg"] = errors.join("; ").into();
            (Status::Failed, result)
        }
        Err(error @ (Error::Unreachable(_) | Error::OutcomeUnknown(_))) => (
            Status::Unreachable,
            json!({"changed": false, "unreachable": true, "msg": error.to_string()}),
        ),
        Err(error) => (
            Status::Failed,
            json!({"changed": false, "msg": error.to_string()}),
        ),
    }
}

/// As `wexec run` shows a result. A reader that went away is no error.
fn show(host: &str, status: Status, mut result: Value) -> Result<()> {
    let (label, colour) = match status {
        Status::Ok | Status::Skipped => ("SUCCESS", Style::new().green()),
        Status::Changed => ("CHANGED", Style::new().yellow()),
        Status::Failed => ("FAILED!", Style::new().red()),
        Status::Unreachable => ("UNREACHABLE!", Style::new().red().bold()),
    };
    result.sort_all_objects();
    let mut lines = format!("{host} | {label} => ").into_bytes();
    let indented = PrettyFormatter::with_indent(b"    ");
    result.serialize(&mut Serializer::with_formatter(&mut lines, indented))?;
    let lines = String::from_utf8(lines)?;
    let lines = colour.apply_to(display::printable(&lines));
    match writeln!(io::stdout(), "{lines}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
