use std::path::PathBuf;

use wexec_sdk::process::Command;
use wexec_sdk::{Map, Outcome, Result};

#[derive(wexec_sdk::Args)]
struct Args {
    /// The program and its arguments.
    argv: Vec<String>,
    /// The folder to run it in.
    cwd: Option<PathBuf>,
    /// Variables to set for it.
    env: Option<Map>,
}

/// Start any program, with grants for only a few.
#[wexec_sdk::module(
    run = ["touch made", "./tool"],
    probe = ["echo seen", "sh -c"],
    set_env = ["PATH", "GREETING"]
)]
fn launcher(args: Args) -> Result<Outcome> {
    let mut command = Command::new(&args.argv[0]);
    command.args(&args.argv[1..]);
    if let Some(cwd) = args.cwd {
        command.current_dir(cwd);
    }
    for (name, value) in args.env.unwrap_or_default() {
        command.env(name, value.as_str().unwrap_or_default());
    }
    Ok(Outcome::unchanged().with("stdout", command.run()?.stdout_text().trim_end()))
}
