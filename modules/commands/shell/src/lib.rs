use std::path::PathBuf;

use run_program::RunArgs;
use wexec_sdk::process::Command;
use wexec_sdk::{Error, Outcome, Result};

/// Run a command line in a shell.
#[derive(wexec_sdk::Args)]
struct Args {
    /// What the shell runs.
    cmd: String,
    /// The shell.
    #[arg(default = "/bin/sh")]
    executable: PathBuf,
    #[arg(flatten)]
    run: RunArgs,
}

#[wexec_sdk::module(
    run = ["*"],
    read = ["*"],
    free_form = "cmd",
    example = "- shell: journalctl -u app | tail -n 20"
)]
fn shell(args: Args) -> Result<Outcome> {
    if args.cmd.trim().is_empty() {
        return Err(Error::new("no command given").with("rc", 256));
    }
    args.run.run(
        Command::new(args.executable).args(["-c", &args.cmd]),
        args.cmd.into(),
    )
}
