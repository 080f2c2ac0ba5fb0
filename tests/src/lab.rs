//! A throwaway machine: namespaces with a real sshd. `lab.sh` furnishes it.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{panic, thread};

use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};
use serde_json::Value;

use crate::{Outcome, Program, Running, built};

/// The home of root, who runs the controller. It holds `.ssh/{id_ed25519,known_hosts,config}`.
pub const HOME: &str = "/home/root";
/// Where programs start and relative paths lead. Every user may write there.
pub const WORK: &str = "/srv/work";
/// The names `web1` to `web250` lead to 127.0.1.1 to 127.0.1.250, port 22.
pub const HOSTS: usize = 250;
/// The password of the user `asker`, also for logging in.
/// `deploy` needs none for sudo; `plain` has no sudo.
pub const SUDO_PASSWORD: &str = "open sesame";

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// How a lab differs from the usual one.
#[derive(Default)]
pub struct Setup {
    sshd_config: String,
    ssh_config: String,
    cold: bool,
    python: bool,
    kept: Vec<PathBuf>,
}

impl Setup {
    /// Lines for sshd_config. They win over the lab's own; `Port` adds to port 22.
    pub fn sshd_config(mut self, lines: &str) -> Setup {
        self.sshd_config = lines.to_owned();
        self
    }

    /// The controller's `~/.ssh/config`.
    pub fn ssh_config(mut self, lines: &str) -> Setup {
        self.ssh_config = lines.to_owned();
        self
    }

    /// Starts without the compiled components that labs share.
    pub fn cold(mut self) -> Setup {
        self.cold = true;
        self
    }

    /// Leaves the machine's Python in place.
    pub fn python(mut self) -> Setup {
        self.python = true;
        self
    }

    /// Keeps a folder of the machine visible, and writable, at its path.
    pub fn keep(mut self, folder: impl Into<PathBuf>) -> Setup {
        self.kept.push(folder.into());
        self
    }

    /// Keeps a virtual environment, and the Python that it runs on.
    pub fn venv(self, venv: &Path) -> anyhow::Result<Setup> {
        use anyhow::Context;
        let python = venv.join("bin/python").canonicalize();
        let python = python.context("the venv has no Python")?;
        let prefix = python.ancestors().nth(2);
        let prefix = prefix.context("Python is not in PREFIX/bin")?;
        let setup = self.python().keep(venv);
        // The lab has its own writable view of /usr.
        Ok(if prefix == Path::new("/usr") {
            setup
        } else {
            setup.keep(prefix)
        })
    }

    /// An error says what this machine lacks. Tests use [`lab!`](crate::lab!).
    pub fn start(self) -> Result<Lab, String> {
        if !rustix::process::geteuid().is_root() {
            return Err("it needs root; run `cargo xtask test`".to_owned());
        }
        for program in ["sshd", "ssh-keygen", "sudo", "ip", "unshare"] {
            if !PATH
                .split(':')
                .any(|folder| Path::new(folder).join(program).exists())
            {
                return Err(format!(
                    "{program} is not installed; run `cargo xtask test`"
                ));
            }
        }
        let compiled = built::root().join("target/lab/compiled");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&compiled)
            .expect("target is writable");

        let mut command = Command::new("unshare");
        command
            .args([
                "--mount",
                "--net",
                "--uts",
                "--pid",
                "--fork",
                "--kill-child",
                "--mount-proc",
            ])
            .args(["sh", "-c", include_str!("lab.sh"), "lab"])
            .args([built::root(), &built::binaries()])
            .args(built::installed().as_deref().and_then(Path::parent))
            .args(&self.kept)
            .env_clear()
            .env("PATH", PATH)
            .env("HOSTS", HOSTS.to_string())
            .env("SSHD_CONFIG", &self.sshd_config)
            .env("SSH_CONFIG", &self.ssh_config)
            .env("KEEP_PYTHON", if self.python { "yes" } else { "" })
            .env(
                "COMPILED",
                if self.cold { Path::new("") } else { &compiled },
            );
        let mut init = Running::outside(command, "the lab's set-up");
        if !init.prints("ready\n") {
            let output = init.wait();
            assert!(output.stderr.starts_with("unshare:"), "{output}");
            return Err(output.stderr.trim().to_owned());
        }
        let namespaces = ["net", "uts", "pid_for_children", "mnt"].map(|kind| {
            File::open(format!("/proc/{}/ns/{kind}", init.id())).expect("the lab is alive")
        });
        Ok(Lab {
            namespaces,
            _init: init,
        })
    }
}

/// Its processes, files and mounts end when it is dropped, or when the test's process dies.
pub struct Lab {
    namespaces: [File; 4],
    _init: Running,
}

impl Lab {
    /// Runs `work` on a thread whose files, sockets and child processes are the lab's.
    /// That thread cannot start threads; return a socket to serve it from outside.
    pub fn inside<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let enter_and_work = || {
            // SAFETY: only the working folder, root and umask are unshared, not the descriptors.
            unsafe { unshare_unsafe(UnshareFlags::FS) }.expect("a thread can have its own root");
            for namespace in &self.namespaces {
                move_into_link_name_space(namespace.as_fd(), None).expect("root can enter the lab");
            }
            rustix::process::chdir(WORK).expect("the working folder exists");
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
            work()
        };
        thread::scope(|scope| scope.spawn(enter_and_work).join())
            .unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// A program to run as root in [`WORK`], with none of the test's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Program<'_> {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs([("PATH", PATH), ("HOME", HOME), ("LANG", "C.UTF-8")]);
        command.envs([("USER", "root"), ("LOGNAME", "root")]);
        if built::installed().is_none() {
            command.envs(built::rebuilt_builtins().map(|folder| ("WEXEC_BUILTINS", folder)));
            // `cargo xtask test` sets it, since only that knows the static agent to be up to date.
            command.envs(std::env::var_os("WEXEC_AGENTS").map(|list| ("WEXEC_AGENTS", list)));
        }
        Program::new(self, command)
    }

    /// The binary under test. `arguments` are split as a shell splits them, with no expansion.
    pub fn wexec(&self, arguments: &str) -> Program<'_> {
        self.program(built::wexec())
            .args(shlex::split(arguments).expect("quotes are closed"))
    }

    /// Runs a built-in module or a [`built::guest`] on `localhost`.
    #[track_caller]
    pub fn module(&self, module: &str, arguments: Value) -> Outcome {
        let run = self.wexec("run localhost --json");
        run.args(["-m", module, "-a", &arguments.to_string()])
            .run()
            .result("localhost")
    }

    /// Runs lines of `sh -e`, which must succeed, and returns their stdout.
    #[track_caller]
    pub fn sh(&self, lines: &str) -> String {
        let output = self.program("sh").args(["-ec", lines]).run();
        output.assert_code(0);
        output.stdout
    }

    /// Writes a file as root, making its folders.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let (path, content) = (Path::new(WORK).join(path), content.as_ref());
        let write = || {
            fs::create_dir_all(path.parent().expect("a file is in a folder"))?;
            fs::write(&path, content)
        };
        self.inside(write)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }

    #[track_caller]
    pub fn read_bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = path.as_ref();
        self.inside(|| fs::read(path))
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.read_bytes(path)).expect("the file is UTF-8")
    }

    /// A dangling link exists.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        self.inside(|| fs::symlink_metadata(path).is_ok())
    }

    pub fn sshd_log(&self) -> String {
        self.read("/run/lab/sshd.log")
    }

    /// How many logins sshd has accepted.
    pub fn logins(&self) -> usize {
        self.sshd_log()
            .lines()
            .filter(|line| line.starts_with("Accepted "))
            .count()
    }

    /// The public host key, as known_hosts has it after the names.
    pub fn host_key(&self) -> String {
        self.read("/run/lab/host_key.pub").trim().to_owned()
    }
}
