//! Upgrading with aptitude, which also removes the dependencies that nothing needs any more.

use apt_system::command;
use wexec_sdk::{Outcome, Result, process};

use crate::{Args, Upgrade};

/// Returns `None` where Ansible would use apt-get, or where aptitude lacks an option that is given.
pub fn upgrade(args: &Args, upgrade: Upgrade) -> Result<Option<Outcome>> {
    let needs_apt_get = args.force_apt_get || args.fail_on_autoremove || args.allow_downgrade;
    if needs_apt_get || upgrade == Upgrade::Dist || process::which("aptitude")?.is_none() {
        return Ok(None);
    }
    let verb = match upgrade {
        Upgrade::Full => "full-upgrade",
        _ => "safe-upgrade",
    };
    let outcome = args.transact(&format!("aptitude {verb}"), |simulates| {
        let mut aptitude = command("aptitude");
        aptitude
            .args(simulates.then_some("-s"))
            .args([verb, "-y", "--quiet=1"])
            .args((args.force || args.allow_unauthenticated).then_some("--allow-untrusted"))
            .args(args.options_for_dpkg())
            .args(args.selection_options());
        aptitude
    });
    outcome.map(Some)
}
