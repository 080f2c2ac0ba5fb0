//! Finds each host's settings, by asking `ssh -G` as seldom as is safe.

mod account;
mod command_line;
mod files;
mod outline;
mod proxy;
mod settings;
mod tokens;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use file_cache::FileCache;
use rustix::fs::Access;
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::cache::Cache;
use crate::system::SystemSsh;
use crate::{ErrorKind, Login};
use account::Account;
use outline::{Outline, Prediction};
pub use proxy::Proxy;
use settings::SshConfig;
pub use settings::{Family, Settings, UnknownKeys};

/// How long `ssh -G` may take, which is long enough for a `Match exec` that has a person sign in.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PROCESSES: usize = 16;

static ACCOUNT: LazyLock<Account> = LazyLock::new(Account::current);
/// The digests of ssh_config by the arguments of ssh, which may name the file.
static DIGESTS: LazyLock<FileCache<Vec<String>, u64>> = LazyLock::new(FileCache::default);

/// A login as `ssh -G` sees it, with the host's class in place of its name where it has one.
type Question = (Login, Option<Vec<usize>>);

/// Returns a digest of ssh_config as it is now.
pub fn version(ssh_args: &[String]) -> u64 {
    DIGESTS.get(ssh_args.to_vec(), |stamps, _| {
        let flags = command_line::flags(ssh_args).unwrap_or_default();
        files::digest(&flags, &ACCOUNT, stamps)
    })
}

pub struct Resolver {
    ssh: LazyLock<Option<PathBuf>>,
    outlines: Cache<(Vec<String>, u64), Option<Arc<Outline>>>,
    answers: Cache<Question, Result<Arc<SshConfig>, ErrorKind>>,
    processes: Semaphore,
}

/// A checked login whose settings are yet to be looked up.
pub struct Query {
    login: Login,
    prediction: Prediction,
}

impl Query {
    /// Returns where the connection will go, if that is certain before ssh has answered.
    pub fn address(&self) -> Option<(&str, u16)> {
        let configured = self.prediction.direct_port?;
        Some((&self.login.host, self.login.port.unwrap_or(configured)))
    }
}

impl Resolver {
    pub fn new() -> Self {
        Self {
            ssh: LazyLock::new(find_ssh),
            outlines: Cache::default(),
            answers: Cache::default(),
            processes: Semaphore::new(MAX_PROCESSES),
        }
    }

    pub async fn query(&self, login: &Login) -> Result<Query, ErrorKind> {
        let mut login = command_line::checked(login)?;
        login.config_version = version(&login.ssh_args);
        let flags = command_line::flags(&login.ssh_args)?;
        command_line::refuse_forwarding(&flags)?;
        // A wrapper, or a build with another prefix, may read files that the outline does not.
        let standard =
            |ssh: &Path| ssh == Path::new("/usr/bin/ssh") || ssh == Path::new("/bin/ssh");
        let read = async {
            self.ssh.as_deref().filter(|ssh| standard(ssh))?;
            Outline::read(&flags, &ACCOUNT).map(Arc::new)
        };
        let key = (login.ssh_args.clone(), login.config_version);
        let outline = self.outlines.get(key, read).await;
        let prediction = outline
            .map(|outline| outline.predict(&login.host))
            .unwrap_or_default();
        Ok(Query { login, prediction })
    }

    pub async fn settings(
        &self,
        Query { login, prediction }: &Query,
    ) -> Result<Settings, ErrorKind> {
        let Some(ssh) = self.ssh.as_deref() else {
            Self::check_nothing_is_configured(login)?;
            return Settings::new(&SshConfig::default(), login, &ACCOUNT);
        };
        let shared = prediction.class.is_some();
        let key = Login {
            port: login.port,
            user: login.user.clone(),
            ssh_args: login.ssh_args.clone(),
            config_version: login.config_version,
            ..Login::new(if shared { "" } else { &login.host })
        };
        let ask = async {
            let mut answer = self.ask(ssh, login).await?;
            if shared {
                answer.forget_hostname();
            }
            Ok(Arc::new(answer))
        };
        let answer = self
            .answers
            .get((key, prediction.class.clone()), ask)
            .await?;
        // The socket's name depends on the host, so an answer for its class cannot tell.
        if shared && answer.may_have_master() {
            return Settings::new(&self.ask(ssh, login).await?, login, &ACCOUNT);
        }
        Settings::new(&answer, login, &ACCOUNT)
    }

    /// Returns the login as the `ssh` program would make it, if there is such a program.
    pub fn by_system(&self, login: &Login, need: &str) -> Option<Result<SystemSsh, ErrorKind>> {
        let program = login
            .executable
            .as_deref()
            .or_else(|| self.ssh.as_deref())?;
        Some(command_line::checked(login).and_then(|login| SystemSsh::new(program, &login, need)))
    }

    fn check_nothing_is_configured(login: &Login) -> Result<(), ErrorKind> {
        let file = ACCOUNT.expand_tilde("~/.ssh/config");
        let unread = match login.ssh_args.first() {
            Some(arg) => format!("the SSH argument {arg}"),
            None if std::fs::metadata(&file).is_ok_and(|file| file.len() > 0) => file,
            None => return Ok(()),
        };
        Err(ErrorKind::Settings(format!(
            "reading {unread} needs the ssh program, which is not on PATH; install the OpenSSH client"
        )))
    }

    async fn ask(&self, ssh: &Path, login: &Login) -> Result<SshConfig, ErrorKind> {
        let failed = |why: &str| {
            ErrorKind::Settings(format!(
                "`ssh -G` failed ({why}); correct the SSH configuration or arguments"
            ))
        };
        let mut command = Command::new(ssh);
        command.stdin(Stdio::null()).kill_on_drop(true);
        command.args(["-G", "-T"]);
        if let Some(user) = &login.user {
            command.args(["-l", user]);
        }
        if let Some(port) = login.port {
            command.args(["-p", &port.to_string()]);
        }
        command.args(&login.ssh_args).args(["--", &login.host]);

        let _permit = self.processes.acquire().await;
        let output = tokio::time::timeout(ANSWER_TIMEOUT, command.output())
            .await
            .map_err(|_| failed("it did not finish"))?
            .map_err(|error| failed(&error.to_string()))?;
        let answer = SshConfig::parse(&String::from_utf8_lossy(&output.stdout));
        if !output.status.success() || answer.get("hostname").is_none() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(failed(&Vec::from_iter(stderr.lines().take(3)).join("; ")));
        }
        Ok(answer)
    }
}

fn find_ssh() -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut files = std::env::split_paths(&folders).map(|folder| folder.join("ssh"));
    files.find(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok())
}
