//! Running git so that it never asks a question.

use std::path::PathBuf;

use umask::Umask;
use wexec_sdk::process::{Command, Output};
use wexec_sdk::{Error, Result, bail, system};

use crate::args::Args;

#[derive(Clone)]
pub struct Git {
    program: String,
    ssh: String,
    umask: Umask,
    /// The checkout, once there is one.
    pub folder: Option<PathBuf>,
}

impl Git {
    pub fn new(args: &Args) -> Result<Git> {
        let program = args.executable.as_deref().unwrap_or("git".as_ref());
        Ok(Git {
            program: program.display().to_string(),
            ssh: ssh_command(args)?,
            umask: Umask::parse(args.umask.as_ref())?,
            folder: None,
        })
    }

    /// Runs a command that only reads, and returns its output.
    pub fn read(&self, words: &[&str]) -> Result<String> {
        checked(words, &self.start(Command::new(&self.program), words)?)
    }

    /// Does what `read` does, but status 1 means that there is no such thing.
    pub fn find(&self, words: &[&str]) -> Result<Option<String>> {
        let output = self.start(Command::new(&self.program), words)?;
        (output.status != 1)
            .then(|| checked(words, &output))
            .transpose()
    }

    /// Does what `read` does, for a command that answers on standard error.
    pub fn output(&self, words: &[&str]) -> Result<Output> {
        self.start(Command::new(&self.program), words)
    }

    pub fn change(&self, words: &[&str]) -> Result<String> {
        checked(
            words,
            &self.start(self.umask.command(&self.program), words)?,
        )
    }

    /// The id of the commit that `name` stands for here.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        self.find(&[
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("{name}^{{commit}}"),
        ])
    }

    fn start(&self, mut command: Command, words: &[&str]) -> Result<Output> {
        command
            .args(words)
            .env("GIT_SSH_COMMAND", &self.ssh)
            .locale("C");
        command
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_OPTIONAL_LOCKS", "0");
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
            // A damaged checkout must not lead git to a repository around it.
            let real = wexec_sdk::files::canonicalize(folder)?;
            let parent = real.parent().unwrap_or(&real);
            command.env("GIT_CEILING_DIRECTORIES", parent.to_string_lossy());
        }
        command.output()
    }
}

fn checked(words: &[&str], output: &Output) -> Result<String> {
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    if output.success() {
        return Ok(stdout.trim_end().to_owned());
    }
    let error = Error::new(format!("git {} failed: {}", words[0], stderr.trim()));
    Err(error
        .with("rc", output.status)
        .with("stdout", stdout)
        .with("stderr", stderr))
}

fn ssh_command(args: &Args) -> Result<String> {
    let Some(mut words) = shlex::split(args.ssh_opts.as_deref().unwrap_or_default()) else {
        bail!("ssh_opts has a quotation mark that is not closed");
    };
    if let Some(key) = args
        .key_file
        .as_ref()
        .filter(|key| !key.as_os_str().is_empty())
    {
        words.extend([
            "-i".to_owned(),
            key.display().to_string(),
            "-oIdentitiesOnly=yes".to_owned(),
        ]);
    }
    if args.accept_hostkey == Some(true) {
        words.push("-oStrictHostKeyChecking=no".to_owned());
    } else if args.accept_newhostkey == Some(true) {
        words.push("-oStrictHostKeyChecking=accept-new".to_owned());
    }
    words.push("-oBatchMode=yes".to_owned());
    let program = match (system::var("GIT_SSH_COMMAND")?, system::var("GIT_SSH")?) {
        (Some(line), _) => line,
        (None, path) => shlex::try_quote(path.as_deref().unwrap_or("ssh"))?.into_owned(),
    };
    Ok(format!(
        "{program} {}",
        shlex::try_join(words.iter().map(String::as_str))?
    ))
}
