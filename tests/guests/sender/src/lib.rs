use std::path::PathBuf;

use wexec_sdk::{Outcome, Sink};

#[derive(wexec_sdk::Args)]
struct Args {
    /// The file on the target.
    src: PathBuf,
    /// Where the controller keeps it.
    dest: Sink,
}

/// Send a file to the controller.
#[wexec_sdk::module(read = ["{src}"])]
fn sender(args: Args) -> wexec_sdk::Result<Outcome> {
    Ok(args.dest.send(&args.src)?.into())
}
