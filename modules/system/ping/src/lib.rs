use wexec_sdk::{Outcome, Result, bail};

/// Check that a host can be reached and can run modules.
#[derive(wexec_sdk::Args)]
struct Args {
    /// What to answer in `ping`. The value `crash` makes the task fail.
    #[arg(default = "pong")]
    data: String,
}

#[wexec_sdk::module(example = "- ping:")]
fn ping(args: Args) -> Result<Outcome> {
    if args.data == "crash" {
        bail!("boom");
    }
    Ok(Outcome::unchanged().with("ping", args.data))
}
