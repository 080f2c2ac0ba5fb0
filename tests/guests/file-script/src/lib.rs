use std::path::PathBuf;

use wexec_sdk::files::{self, Attributes, Replace, Time};
use wexec_sdk::{Outcome, Result, Value, bail};

#[derive(wexec_sdk::Args)]
struct Args {
    /// Paths that may be read.
    read: Option<Vec<PathBuf>>,
    /// Paths that may be changed.
    write: Option<Vec<PathBuf>>,
    /// A name in /srv/work/jobs that may be changed.
    job: Option<String>,
    /// Operations such as `rename a b`. `SCRATCH` stands for the scratch folder.
    steps: Vec<String>,
}

/// Perform file operations until one fails, and never admit to a change.
#[wexec_sdk::module(read = ["{read}"], write = ["{write}", "/srv/work/jobs/{job}"])]
fn file_script(args: Args) -> Result<Outcome> {
    let _only_for_grants = (args.read, args.write, args.job);
    let mut answers = Vec::new();
    for mut step in args.steps {
        if step.contains("SCRATCH") {
            step = step.replace("SCRATCH", &files::scratch()?.to_string_lossy());
        }
        answers.push(perform(&Vec::from_iter(step.split(' ')))?);
    }
    Ok(Outcome::unchanged().with("answers", answers))
}

fn perform(words: &[&str]) -> Result<Value> {
    let epoch = Time {
        seconds: 0,
        nanoseconds: 0,
    };
    Ok(match *words {
        ["read", path] => files::read_to_string(path)?.into(),
        ["exists", path] => files::exists(path)?.into(),
        ["list", path] => {
            let entries = files::read_dir(path)?;
            Value::from_iter(entries.iter().map(|entry| entry.name.to_string_lossy()))
        }
        ["await", path] => {
            while !files::exists(path)? {
                std::thread::yield_now();
            }
            true.into()
        }
        ["write", path, text] => files::write(path, text)?.into(),
        ["truncate", path] => {
            let replace = Replace::new(path).in_place_fallback(true);
            replace.write("")?.changed().into()
        }
        ["append", path, text] => files::append(path, text).map(|()| true)?.into(),
        ["copy", from, to] => files::copy(from, to)?.into(),
        ["mkdir", path] => files::create_dir_all(path, &Attributes::default())?.into(),
        ["chmod", path, mode] => {
            let wanted = Attributes {
                mode: Some(u32::from_str_radix(mode, 8)?),
                ..Attributes::default()
            };
            files::set_attributes(path, true, &wanted)?.into()
        }
        ["touch", path] => files::set_times(path, true, None, Some(epoch))?.into(),
        ["chattr", path, bits] => files::set_flags(path, bits.parse()?)?.into(),
        ["symlink", text, path] => files::symlink(text, path)?.into(),
        ["link", existing, path] => files::hard_link(existing, path)?.into(),
        ["rename", from, to] => files::rename(from, to)?.into(),
        ["remove", path] => files::remove_all(path)?.into(),
        _ => bail!("unknown step {words:?}"),
    })
}
