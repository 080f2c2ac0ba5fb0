//! Host keys from elsewhere than known_hosts: `KnownHostsCommand` and `RevokedHostKeys`.

use std::path::Path;
use std::process::Stdio;

use russh::keys::PublicKey;
use tokio::process::Command;

use crate::ErrorKind;
use crate::known_hosts::KnownHosts;

/// Runs the command, whose `words` are a program and its arguments. No shell reads them.
pub async fn from_command(words: &[String]) -> Result<KnownHosts, ErrorKind> {
    let failed = |why: &str| {
        ErrorKind::Settings(format!(
            "the KnownHostsCommand failed ({why}); check that it works with ssh"
        ))
    };
    let (program, arguments) = words.split_first().ok_or_else(|| failed("it is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null());
    let output = command.kill_on_drop(true).output().await;
    let output = output.map_err(|error| failed(&error.to_string()))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let said = stderr.lines().next().unwrap_or_default();
        return Err(failed(&format!("{}, saying {said:?}", output.status)));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(KnownHosts::parse(Path::new("KnownHostsCommand"), &text))
}

/// Reads the revoked keys. What cannot be read is an error, since it might revoke the very key that
/// a host shows.
pub fn revoked(path: &Path) -> Result<KnownHosts, ErrorKind> {
    let failed = |why: &str| {
        ErrorKind::Settings(format!(
            "cannot use RevokedHostKeys {} ({why}); it must list one public key a line",
            path.display()
        ))
    };
    let bytes = std::fs::read(path).map_err(|error| failed(&error.to_string()))?;
    if bytes.starts_with(b"SSHKRL") {
        return Err(ErrorKind::Unsupported("RevokedHostKeys with a binary KRL"));
    }
    let (text, mut lines) = (String::from_utf8_lossy(&bytes), String::new());
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let key = Vec::from_iter(line.split_whitespace().take(2)).join(" ");
        if !key.is_empty() && !key.starts_with('#') {
            if key.contains("-cert-") || PublicKey::from_openssh(&key).is_err() {
                return Err(failed(&format!("line {number} is not a plain key")));
            }
            lines += &format!("@revoked * {key}");
        }
        lines.push('\n');
    }
    Ok(KnownHosts::parse(path, &lines))
}
