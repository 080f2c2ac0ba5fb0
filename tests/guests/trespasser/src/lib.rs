use std::path::PathBuf;

use wexec_sdk::{Outcome, files};

#[derive(wexec_sdk::Args)]
struct Args {
    /// The only path that may be read.
    granted: PathBuf,
    /// The path to open.
    opened: PathBuf,
    /// Write to it instead of reading it.
    write: bool,
}

/// Open a path that no grant mentions.
#[wexec_sdk::module(read = ["{granted}"])]
fn trespasser(args: Args) -> wexec_sdk::Result<Outcome> {
    files::stat(&args.granted)?;
    if args.write {
        return Ok(files::write(&args.opened, "overwritten")?.into());
    }
    Ok(Outcome::unchanged().with("content", files::read_to_string(&args.opened)?))
}
