use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use wexec_sdk::files::Reader;
use wexec_sdk::{Error, ErrorKind, Outcome, Result, bail};

/// Above what the default `result` limit lets through. Encoding more would exhaust the default
/// memory before that limit could speak.
const MAX_MIB: u64 = 128;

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
    let mut file = Reader::open(&args.src).map_err(|error| {
        let problem = match error.kind() {
            ErrorKind::NotFound => "File not found",
            ErrorKind::Permission => "File is not readable",
            ErrorKind::IsADirectory => "Source is a directory and must be a file",
            _ => return error,
        };
        Error::new(format!("{problem}: {source}"))
    })?;
    let size = file.metadata().size;
    if size > MAX_MIB << 20 {
        bail!(
            "{source} is too large for a result: it has {size} bytes, and slurp reads at most {MAX_MIB} MiB; slurp a part of it"
        );
    }
    let content = BASE64_STANDARD.encode(file.read_all()?);
    Ok(Outcome::unchanged()
        .with("content", content)
        .with("encoding", "base64")
        .with("source", source))
}
