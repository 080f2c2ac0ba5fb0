use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use wexec_sdk::{Error, ErrorKind, Outcome, Result, files};

/// Read a file from the target, in base64.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The file to read.
    #[arg(alias = "path")]
    src: PathBuf,
}

#[wexec_sdk::module(read = ["{src}"], example = "- slurp:\n    src: /etc/hostname\n  register: name")]
fn slurp(args: Args) -> Result<Outcome> {
    let source = args.src.to_string_lossy();
    let content = files::read(&args.src).map_err(|error| {
        let problem = match error.kind() {
            ErrorKind::NotFound => "File not found",
            ErrorKind::Permission => "File is not readable",
            ErrorKind::IsADirectory => "Source is a directory and must be a file",
            _ => return error,
        };
        Error::new(format!("{problem}: {source}"))
    })?;
    Ok(Outcome::unchanged()
        .with("content", BASE64_STANDARD.encode(content))
        .with("encoding", "base64")
        .with("source", source))
}
