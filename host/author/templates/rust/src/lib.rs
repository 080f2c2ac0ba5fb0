use std::path::PathBuf;

use wexec_sdk::{Outcome, Result, files};

/// Keep a line of text in a file.
#[derive(wexec_sdk::Args)]
struct Args {
    /// File to keep.
    path: PathBuf,
    /// What it must say.
    #[arg(default = "Hello")]
    text: String,
}

#[wexec_sdk::module(name = "MODULE_NAME", write = ["{path}"])]
fn run(args: Args) -> Result<Outcome> {
    let changed = files::write(&args.path, format!("{}\n", args.text))?;
    Ok(Outcome::new(changed))
}
