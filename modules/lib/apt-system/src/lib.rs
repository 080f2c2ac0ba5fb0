//! What the modules for Debian's packages share: dpkg's database, and running apt.

pub mod status;
pub mod version;

use std::thread::sleep;
use std::time::{Duration, Instant};

use wexec_sdk::process::{Command, Output};
use wexec_sdk::{Error, ErrorKind, Result, files, task};

/// Options that undo whatever apt.conf says of the form of the output, which is parsed.
pub const PLAIN_OUTPUT: [&str; 3] = ["-oquiet=1", "-oAPT::Output-Version=0", "-oAPT::Color=false"];

/// A program that asks nothing and answers in English.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .env("DEBIAN_FRONTEND", "noninteractive")
        .env("DEBIAN_PRIORITY", "critical")
        .locale("C.UTF-8")
        .env("LANGUAGE", "");
    command
}

/// Runs a command again while another program holds one of apt's locks, for at most `patience`.
pub fn when_unlocked(command: &Command, patience: Duration) -> Result<Output> {
    let start = Instant::now();
    loop {
        let output = command.output()?;
        let left = patience.saturating_sub(start.elapsed());
        if !is_locked_out(&output) || left.is_zero() {
            return Ok(output);
        }
        task::info("waiting for another program to release apt's lock");
        let pause = (start.elapsed() / 4).clamp(Duration::from_millis(250), Duration::from_secs(3));
        sleep(pause.min(left));
    }
}

fn is_locked_out(output: &Output) -> bool {
    let said = output.stderr_text();
    let signs = ["Could not get lock", "locked by another process"];
    !output.success() && signs.iter().any(|sign| said.contains(sign))
}

/// The failure of a program that was to do `what`.
pub fn failure(what: &str, output: &Output) -> Error {
    let hint = if is_locked_out(output) {
        "\nAnother program still holds the lock; wait for it, or raise `lock_timeout`."
    } else {
        ""
    };
    let said = output.stderr_text();
    Error::new(format!("{what} failed: {}{hint}", said.trim()))
        .with("rc", output.status)
        .with("stdout", output.stdout_text())
        .with("stderr", said)
}

/// The text of a file, which is empty if the file is missing.
pub fn text_of(path: &str) -> Result<String> {
    match files::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error),
    }
}

#[derive(wexec_sdk::Args)]
pub struct Retries {
    /// How often to try fetching the package lists.
    #[arg(default = 5)]
    update_cache_retries: u32,
    /// The pause between tries doubles, up to this many seconds.
    #[arg(default = 12)]
    update_cache_retry_max_delay: u32,
}

impl Retries {
    /// Fetches the package lists.
    pub fn update_lists(&self, lock_patience: Duration) -> Result<()> {
        let mut update = command("apt-get");
        update.arg("update").args(PLAIN_OUTPUT);
        let mut tries = 0;
        loop {
            let output = when_unlocked(&update, lock_patience)?;
            // apt-get only warns of a server that it cannot reach.
            if output.success() && !output.stderr_text().contains("Failed to fetch") {
                return Ok(());
            }
            let is_hopeless =
                is_locked_out(&output) || output.stderr_text().contains("Could not open lock file");
            let pause = 2u32
                .saturating_pow(tries)
                .min(self.update_cache_retry_max_delay);
            tries += 1;
            if is_hopeless || tries >= self.update_cache_retries {
                return Err(failure("Updating the apt cache", &output));
            }
            task::info(format!(
                "updating the apt cache failed; trying again in {pause} s"
            ));
            sleep(Duration::from_secs(pause.into()));
        }
    }
}
