use std::path::PathBuf;

use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, bail, files, json, task};

#[derive(wexec_sdk::Args)]
enum Ending {
    Result,
    Error,
    Panic,
    Flood,
}

#[derive(wexec_sdk::Args)]
struct Login {
    /// A nested secret.
    #[arg(secret)]
    password: String,
}

#[derive(wexec_sdk::Args)]
struct Args {
    /// The secret, unless `logins` has one.
    #[arg(secret, env = "BLABBER_TOKEN")]
    token: Option<String>,
    /// The first one's password is the secret.
    logins: Vec<Login>,
    /// A file to write the secret to.
    path: Option<PathBuf>,
    /// A script that gets the secret on stdin.
    script: Option<String>,
    /// Also give the script a URL with the secret in it.
    url: bool,
    /// How the call ends.
    #[arg(default = "result")]
    ending: Ending,
}

/// Repeat a secret wherever a module can.
#[wexec_sdk::module(write = ["{path}"], run = ["sh -c"])]
fn blabber(args: Args) -> Result<Outcome> {
    let nested = args.logins.into_iter().next().map(|login| login.password);
    let secret = nested.or(args.token).unwrap_or_default();
    task::info(format!("logged {secret}"));
    task::warn(format!("warned {secret:?}"));
    println!("printed {secret}");
    if let Some(path) = args.path {
        files::write(path, format!("written {secret}\n"))?;
    }
    let mut outcome = Outcome::new(true).with("rc", 0);
    if let Some(script) = args.script {
        let url = args.url.then(|| format!("https://ann:{secret}@git.test/"));
        let mut command = Command::new("sh");
        command.args(["-c", &script]).args(url).stdin(&*secret);
        outcome = outcome.with("stdout", command.run()?.stdout_text());
    }
    match args.ending {
        Ending::Result => Ok(outcome
            .with("deep", json!([{format!("key {secret}"): [secret]}]))
            .with("secret", secret)),
        Ending::Error => bail!("refused {secret}"),
        Ending::Panic => panic!("choked on {secret:?}"),
        Ending::Flood => loop {
            print!("{secret}");
        },
    }
}
