mod requirement;

use std::path::{Path, PathBuf};

use umask::Umask;
use wexec_sdk::process::{self, Command, Output};
use wexec_sdk::{Error, Outcome, Result, Value, bail, files, system, task};

/// Install and remove Python packages with pip.
#[derive(wexec_sdk::Args)]
#[args(
    one_of = ["name", "requirements"],
    exclusive = ["name", "requirements"],
    exclusive = ["executable", "virtualenv"]
)]
struct Args {
    /// Packages, with or without versions, or their paths or URLs.
    name: Vec<String>,
    /// The version of the one package in `name`.
    version: Option<String>,
    /// A requirements file on the target.
    requirements: Option<String>,
    /// What must become of the packages.
    #[arg(default = "present")]
    state: State,
    /// The virtual environment to use. It is made if it is missing.
    virtualenv: Option<PathBuf>,
    /// The command that makes it, such as `python3 -m venv`.
    #[arg(default = "virtualenv")]
    virtualenv_command: PathBuf,
    /// The Python that `virtualenv` makes it with.
    virtualenv_python: Option<String>,
    /// Let a new environment see the system's packages.
    virtualenv_site_packages: bool,
    /// Further arguments for pip.
    extra_args: Option<String>,
    /// Install links to the source folders.
    editable: bool,
    /// The folder to run in.
    chdir: Option<PathBuf>,
    /// The pip program. The default is the `pip` module of the Python that Ansible would use.
    executable: Option<PathBuf>,
    /// The umask for new files, such as `"0022"`.
    umask: Option<Value>,
    /// Allow changes to a Python that the system's package manager looks after.
    break_system_packages: bool,
    /// The Python whose pip is the default. A task gets it from the variable or the setting of this name.
    ansible_python_interpreter: Option<String>,
}

#[derive(wexec_sdk::Args, PartialEq)]
enum State {
    Absent,
    Forcereinstall,
    Latest,
    Present,
}

#[wexec_sdk::module(
    read = ["{virtualenv}", "{chdir}"],
    run = ["*"],
    probe = [
        "{ansible_python_interpreter} -m pip list", "python3.13 -m pip list", "python3.12 -m pip list",
        "python3.11 -m pip list", "python3.10 -m pip list", "python3.9 -m pip list", "python3.8 -m pip list",
        "/usr/bin/python3 -m pip list", "python3 -m pip list", "pip3 list", "{executable} list",
        "{virtualenv}/bin/pip list"
    ],
    env = ["PATH"],
    set_env = ["LC_ALL", "PATH", "PIP_BREAK_SYSTEM_PACKAGES", "PIP_DISABLE_PIP_VERSION_CHECK", "PIP_NO_INPUT"],
    example = "- pip:\n    name: [flask, gunicorn>=21]\n    virtualenv: /srv/app/venv\n    virtualenv_command: python3 -m venv"
)]
fn pip(args: Args) -> Result<Outcome> {
    let program = args.program()?;
    let is_module = program.len() > 1;
    match converge(&args, &program) {
        // These are Python's words. It has done nothing, and Ansible too would use the program.
        Err(error) if is_module && error.to_string().ends_with("No module named pip") => {
            process::which("pip3")?.ok_or(error)?;
            converge(&args, &["pip3".to_owned()])
        }
        done => done,
    }
}

fn converge(args: &Args, program: &[String]) -> Result<Outcome> {
    let names = args.names()?;
    let umask = Umask::parse(args.umask.as_ref())?;
    let extra = split("extra_args", args.extra_args.as_deref().unwrap_or_default())?;
    let line = [program, &args.arguments(&names, &extra)].concat();
    let report = |changed| {
        Outcome::new(changed)
            .with("cmd", line.clone())
            .with("name", (!args.name.is_empty()).then(|| args.name.clone()))
            .with("version", args.version.clone())
            .with("state", args.state.name())
            .with("requirements", args.requirements.clone())
            .with(
                "virtualenv",
                args.virtualenv.as_deref().map(Path::to_string_lossy),
            )
    };
    if names.is_empty() && args.requirements.is_none() {
        return Ok(report(false).warn("`name` is empty, so there is nothing to do"));
    }
    let maker = args.missing_environment()?;
    if task::check_mode() {
        return Ok(report(
            maker.is_some() || args.would_change(program, &names)?,
        ));
    }

    let mut outputs = Vec::new();
    if let Some(maker) = &maker {
        outputs.push(args.run(umask, maker)?);
    }
    // pip says "Successfully installed" whenever it builds from a repository, and never with -q.
    let is_quiet = extra
        .iter()
        .any(|word| word.starts_with("-q") || word == "--quiet");
    let is_repository = |name: &String| {
        ["git+", "hg+", "svn+", "bzr+"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    let is_built = args.requirements.is_some() || names.iter().any(is_repository);
    let goes_elsewhere = extra.iter().any(|word| {
        ["-t", "--target", "--prefix", "--root"]
            .iter()
            .any(|it| word.starts_with(it))
    });
    let compares = (is_quiet || is_built) && !goes_elsewhere && args.state != State::Forcereinstall;
    let before = compares.then(|| args.snapshot(program)).transpose()?;
    outputs.push(args.run(umask, &line)?);
    let stdout: String = outputs.iter().map(Output::stdout_text).collect();
    let stderr: String = outputs.iter().map(Output::stderr_text).collect();
    let changed = match before {
        Some(before) => before != args.snapshot(program)?,
        None => ["Successfully installed", "Successfully uninstalled"]
            .iter()
            .any(|it| stdout.contains(it)),
    };
    let changed = changed || maker.is_some() || args.state == State::Forcereinstall;
    Ok(report(changed)
        .with("stdout", stdout)
        .with("stderr", stderr))
}

impl State {
    fn name(&self) -> &'static str {
        match self {
            State::Absent => "absent",
            State::Forcereinstall => "forcereinstall",
            State::Latest => "latest",
            State::Present => "present",
        }
    }
}

impl Args {
    fn names(&self) -> Result<Vec<String>> {
        let mut names = requirement::rejoin(&self.name);
        if let Some(name) = names.iter().find(|name| name.starts_with('-')) {
            bail!("`{name}` is no package; give options in extra_args");
        }
        match (self.version.as_deref(), &mut names[..]) {
            (None | Some(""), _) => {}
            _ if self.state == State::Latest => bail!("`version` cannot go with state=latest"),
            (Some(version), [name]) if !requirement::has_version(name) => {
                *name += if requirement::has_version(version) {
                    ""
                } else {
                    "=="
                };
                *name += version;
            }
            _ => bail!("`version` needs one name that has no version; or write each as name==1.0"),
        }
        Ok(names)
    }

    fn program(&self) -> Result<Vec<String>> {
        let mut python = match (&self.executable, &self.virtualenv) {
            (Some(program), _) => return Ok(vec![program.display().to_string()]),
            (_, Some(folder)) => return Ok(vec![format!("{}/bin/pip", folder.display())]),
            _ => self.python()?,
        };
        python.extend(["-m", "pip"].map(String::from));
        Ok(python)
    }

    fn python(&self) -> Result<Vec<String>> {
        let setting = self.ansible_python_interpreter.as_deref();
        if let Some(words) = python_interpreter::configured(setting)? {
            return Ok(words);
        }
        for name in python_interpreter::CANDIDATES {
            if process::which(name)?.is_some() {
                return Ok(vec![name.to_owned()]);
            }
        }
        bail!("this host has no Python: install python3, or give `executable`");
    }

    fn arguments(&self, names: &[String], extra: &[String]) -> Vec<String> {
        let mut words = match self.state {
            State::Absent => vec!["uninstall", "-y"],
            State::Forcereinstall => vec!["install", "-U", "--force-reinstall"],
            State::Latest => vec!["install", "-U"],
            State::Present => vec!["install"],
        };
        words.extend(extra.iter().map(String::as_str));
        for name in names {
            words.extend((self.editable && self.state != State::Absent).then_some("-e"));
            words.push(name);
        }
        words.extend(self.requirements.iter().flat_map(|file| ["-r", file]));
        words.into_iter().map(String::from).collect()
    }

    /// The command that makes the virtual environment, if one is wanted and missing.
    fn missing_environment(&self) -> Result<Option<Vec<String>>> {
        let Some(folder) = &self.virtualenv else {
            return Ok(None);
        };
        let base = self.chdir.clone().unwrap_or_default();
        if files::lstat(base.join(folder).join("bin/activate"))?.is_some() {
            return Ok(None);
        }
        let mut words = split(
            "virtualenv_command",
            &self.virtualenv_command.to_string_lossy(),
        )?;
        if words.is_empty() {
            bail!("virtualenv_command is empty");
        }
        if let Some(python) = &self.virtualenv_python {
            if words
                .iter()
                .any(|word| word == "venv" || word.ends_with("pyvenv"))
            {
                bail!("venv takes no virtualenv_python; name that Python in virtualenv_command");
            }
            words.push(format!("--python={python}"));
        }
        words.extend(
            self.virtualenv_site_packages
                .then(|| "--system-site-packages".to_owned()),
        );
        words.push(Path::new(".").join(folder).display().to_string());
        Ok(Some(words))
    }

    /// Predicts whether pip would change anything. What only an index could tell counts as a
    /// change.
    fn would_change(&self, program: &[String], names: &[String]) -> Result<bool> {
        if names.is_empty() || matches!(self.state, State::Latest | State::Forcereinstall) {
            return Ok(true);
        }
        let listed = self.ask(program, &["list", "--format=freeze"])?;
        Ok(names
            .iter()
            .any(|name| match requirement::installed(name, &listed) {
                Some(version) => self.state == State::Absent || !requirement::allows(name, version),
                None => self.state != State::Absent,
            }))
    }

    /// Unlike `list`, this has the commit of a package that came from a repository.
    fn snapshot(&self, program: &[String]) -> Result<String> {
        self.ask(program, &["freeze", "--all"])
    }

    fn ask(&self, program: &[String], words: &[&str]) -> Result<String> {
        let mut line = program.to_vec();
        line.extend(words.iter().copied().map(String::from));
        Ok(self
            .run(Umask::default(), &line)?
            .stdout_text()
            .into_owned())
    }

    fn run(&self, umask: Umask, line: &[String]) -> Result<Output> {
        let mut command: Command = umask.command(&line[0]);
        command
            .args(&line[1..])
            .locale("C.UTF-8")
            .env("PIP_NO_INPUT", "1");
        command.env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
        if self.break_system_packages {
            command.env("PIP_BREAK_SYSTEM_PACKAGES", "1");
        }
        // A package's build may need a program that the environment has.
        if let Some(folder) = &self.virtualenv
            && let Some(path) = system::var("PATH")?
        {
            command.env("PATH", format!("{}/bin:{path}", folder.display()));
        }
        if let Some(folder) = &self.chdir {
            command.current_dir(folder);
        }
        let output = command.output()?;
        if output.success() {
            return Ok(output);
        }
        let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
        let error = Error::new(format!("{} failed: {}", line[0], stderr.trim()));
        Err(error
            .with("cmd", line)
            .with("rc", output.status)
            .with("stdout", stdout)
            .with("stderr", stderr))
    }
}

fn split(name: &str, line: &str) -> Result<Vec<String>> {
    shlex::split(line)
        .ok_or_else(|| Error::new(format!("{name} has a quotation mark that is not closed")))
}
