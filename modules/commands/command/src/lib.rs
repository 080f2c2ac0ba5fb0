mod words;

use run_program::RunArgs;
use wexec_sdk::process::Command;
use wexec_sdk::{Error, Outcome, Result, task};

/// Run a program, without a shell.
#[derive(wexec_sdk::Args)]
#[args(exclusive = ["cmd", "argv"], one_of = ["cmd", "argv"])]
struct Args {
    /// The command line. Quotes and backslashes work as in a shell; `|`, `>` and `*` do not.
    cmd: Option<String>,
    /// The program and its arguments, as a list.
    argv: Vec<String>,
    /// Expand `$NAME` and a leading `~` in each argument.
    #[arg(default = true)]
    expand_argument_vars: bool,
    /// Has no effect but a warning. For a shell, use the `shell` module.
    executable: Option<String>,
    #[arg(flatten)]
    run: RunArgs,
}

#[wexec_sdk::module(
    run = ["*"],
    read = ["*"],
    env = ["*"],
    free_form = "cmd",
    example = "- command: make install chdir=/opt/app creates=/usr/local/bin/app"
)]
fn command(args: Args) -> Result<Outcome> {
    if args.executable.is_some() {
        task::warn("`executable` has no effect, since `command` uses no shell; `shell` does");
    }
    let typed = match &args.cmd {
        Some(line) => words::split(line)?,
        None => args.argv,
    };
    let argv = if args.expand_argument_vars {
        typed
            .iter()
            .map(|word| words::expand(word))
            .collect::<Result<_>>()?
    } else {
        typed.clone()
    };
    let [program, arguments @ ..] = &argv[..] else {
        return Err(Error::new("no command given").with("rc", 256));
    };
    args.run
        .run(Command::new(program).args(arguments), typed.into())
}
