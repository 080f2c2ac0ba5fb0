use std::path::PathBuf;

use file_attributes::text;
use wexec_sdk::files::{self, Algorithm};
use wexec_sdk::{ErrorKind, Outcome, Result, Sink, Value, task};

/// Copy a file from the target to the controller.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The file on the target.
    src: PathBuf,
    /// A folder on the controller, relative to the playbook. The file lands at `dest/HOST/src`.
    dest: Sink,
    /// Make `dest` the file itself or, if it ends in `/`, the folder that holds it.
    #[arg(rename = "flat")]
    _flat: bool,
    /// Fail if `src` is missing, unreadable or a folder.
    #[arg(default = true)]
    fail_on_missing: bool,
    /// Fail if the file changed while it was fetched.
    #[arg(default = true)]
    validate_checksum: bool,
}

// The engine has applied `flat`, so `dest` is the controller's file.
#[wexec_sdk::module(
    read = ["{src}"],
    example = "- fetch:\n    src: /var/log/app.log\n    dest: logs"
)]
fn fetch(args: Args) -> Result<Outcome> {
    if task::check_mode() {
        return Ok(Outcome::skipped("check mode fetches nothing"));
    }
    let src = &args.src;
    let checksum = match files::digest(src, Algorithm::Sha1) {
        Ok(checksum) => checksum,
        Err(error) => {
            let problem = match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => "does not exist",
                ErrorKind::Permission => "is not readable",
                ErrorKind::IsADirectory => "is a folder, and only files are fetched",
                _ => return Err(error),
            };
            let why = format!("the remote file {} {problem}", src.display());
            let outcome = Outcome::unchanged().with("file", text(src));
            if args.fail_on_missing {
                return Err(outcome.fail(why));
            }
            return Ok(outcome.msg(why));
        }
    };
    let changed = args.dest.send(src)?;
    let outcome = Outcome::new(changed)
        .with("dest", text(args.dest.path()))
        .with("file", text(src))
        .with("md5sum", files::digest(src, Algorithm::Md5)?)
        .with("checksum", checksum.as_str());
    if !changed {
        return Ok(outcome);
    }
    if args.validate_checksum && files::digest(src, Algorithm::Sha1)? != checksum {
        return Err(outcome.fail(format!(
            "checksum mismatch: {} changed while it was fetched; validate_checksum=false accepts that",
            src.display()
        )));
    }
    Ok(outcome
        .with("remote_checksum", checksum)
        .with("remote_md5sum", Value::Null))
}
