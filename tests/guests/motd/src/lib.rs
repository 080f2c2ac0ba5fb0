use std::path::PathBuf;
use wexec_sdk::{Outcome, files};

/// Keep the message of the day.
#[derive(wexec_sdk::Args)]
struct Args {
    /// File to keep.
    path: PathBuf,
    /// What it must say.
    text: String,
}

#[wexec_sdk::module(write = ["{path}"])]
fn motd(args: Args) -> wexec_sdk::Result<Outcome> {
    Ok(files::write(&args.path, args.text)?.into())
}
