//! The script that packages ask before they start a service.

use wexec_sdk::Result;
use wexec_sdk::files::{self, Replace};

const POLICY: &str = "/usr/sbin/policy-rc.d";
const SAVED: &str = "/usr/sbin/policy-rc.d.wexec-saved";
const HEADER: &str = "#!/bin/sh\n# Only while wexec installs packages.\n";

/// Does `work` while the script exits with `answer`.
pub fn during<T>(answer: Option<u8>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // A call that was killed may have left its script behind.
    restore()?;
    let Some(answer) = answer else {
        return work();
    };
    if files::lstat(POLICY)?.is_some() {
        files::rename(POLICY, SAVED)?;
    }
    let script = format!("{HEADER}exit {answer}\n");
    let done = Replace::new(POLICY)
        .mode(0o755)
        .write(script)
        .and_then(|_| work());
    restore()?;
    done
}

fn restore() -> Result<()> {
    let current = files::lstat(POLICY)?;
    let is_ours = current.is_some_and(|found| found.is_file())
        && files::read(POLICY).is_ok_and(|script| script.starts_with(HEADER.as_bytes()));
    if (is_ours || current.is_none()) && files::lstat(SAVED)?.is_some() {
        files::rename(SAVED, POLICY)?;
    } else if is_ours {
        files::remove(POLICY)?;
    }
    Ok(())
}
