use std::path::{Path, PathBuf};

use wexec_sdk::files::{self, Kind, Replace};
use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, Source, bail, task};

/// Run a script of the controller's on the target.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The script, and then its arguments as a shell reads them.
    cmd: Source,
    /// The folder to run in.
    chdir: Option<PathBuf>,
    /// Do not run if this path exists.
    creates: Option<PathBuf>,
    /// Run only if this path exists.
    removes: Option<PathBuf>,
    /// The program, with any options, that runs the script.
    executable: Option<String>,
}

#[wexec_sdk::module(
    run = ["/bin/sh -c"],
    read = ["{creates}", "{removes}", "{chdir}"],
    free_form = "cmd",
    example = "- script: install.sh --prefix /opt/app creates=/opt/app"
)]
fn script(args: Args) -> Result<Outcome> {
    let (creates, removes) = (given(&args.creates), given(&args.removes));
    for (path, is_due_if_there, fact) in [
        (creates, false, "exists"),
        (removes, true, "does not exist"),
    ] {
        if let Some(path) = path
            && files::exists(path)? != is_due_if_there
        {
            return Ok(Outcome::skipped(format!("{} {fact}", path.display())));
        }
    }
    if task::check_mode() {
        return Ok(match creates.or(removes) {
            Some(_) => Outcome::new(true),
            None => Outcome::skipped("check mode runs no script"),
        });
    }

    // The engine has found the script, and left its bare name as the first word.
    let line = args.cmd.path().to_string_lossy();
    let (name, arguments) = line.split_once(' ').unwrap_or((&line, ""));
    let items = args.cmd.items()?;
    let (Some(item), Some(file_name)) = (
        items.first().filter(|item| item.kind == Kind::File),
        Path::new(name).file_name(),
    ) else {
        bail!("the script {name} is not a file");
    };
    let path = files::scratch()?.join(file_name);
    item.place(&Replace::new(&path).mode(0o700))?;

    let executable = args.executable.unwrap_or_default();
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", &format!("{executable} \"$0\" {arguments}")])
        .arg(&path);
    if let Some(folder) = given(&args.chdir) {
        command.current_dir(folder);
    }
    let output = command.output()?;
    let outcome = Outcome::new(true)
        .with("rc", output.status)
        .with("stdout", output.stdout_text())
        .with("stderr", output.stderr_text());
    if !output.success() {
        return Err(outcome.fail("non-zero return code"));
    }
    Ok(outcome)
}

fn given(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| !path.as_os_str().is_empty())
}
