mod section;
mod settings;

use std::path::PathBuf;

use file_attributes::FileArgs;
use presence::State;
use wexec_sdk::files::{self, Replace};
use wexec_sdk::{Outcome, Result, bail};

use settings::Settings;

/// Keep a repository in dnf's or yum's configuration.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The repository's id.
    name: String,
    /// The file's name without `.repo`. The default is `name`.
    file: Option<String>,
    /// The folder of that file.
    #[arg(default = "/etc/yum.repos.d")]
    reposdir: PathBuf,
    /// Whether it must be there. A file goes with its last repository.
    #[arg(default = "present")]
    state: State,
    #[arg(flatten)]
    settings: Settings,
    #[arg(flatten)]
    permissions: FileArgs,
}

#[wexec_sdk::module(
    write = ["{reposdir}/{file}.repo", "{reposdir}/{name}.repo"],
    example = "- yum_repository:\n    name: app\n    description: Our packages\n    baseurl: https://rpm.example.com/el$releasever"
)]
fn yum_repository(args: Args) -> Result<Outcome> {
    let name = &args.name;
    if name.is_empty() || name.contains(['[', ']', '\n', '\r']) {
        bail!("`name` cannot be empty, or hold a bracket or a line break");
    }
    let is_present = args.state == State::Present;
    let pairs = is_present.then(|| args.settings.pairs()).transpose()?;
    let path = args
        .reposdir
        .join(format!("{}.repo", args.file.as_ref().unwrap_or(name)));
    let wanted = args.permissions.resolve()?;
    let mut is_emptied = false;
    let replace = Replace::new(&path).attributes(wanted.for_file(&path, true)?);
    let replaced = replace
        .in_place_fallback(args.permissions.unsafe_writes)
        .edit(|old| {
            let Ok(old) = str::from_utf8(old.unwrap_or_default()) else {
                bail!("{} is not UTF-8 text", path.display());
            };
            let new = section::set(old, name, pairs.as_deref());
            is_emptied = new != old && !section::has_any(&new);
            Ok((new != old && !is_emptied).then(|| new.into_bytes()))
        })?;
    let changed = match files::stat(&path)? {
        Some(_) if is_emptied => files::remove(&path)?,
        Some(found) => wanted.apply(&path, true, &found)?,
        None => false,
    };
    let outcome = Outcome::new(changed || replaced.changed()).with("repo", name.as_str());
    Ok(outcome.with("state", if is_present { "present" } else { "absent" }))
}
