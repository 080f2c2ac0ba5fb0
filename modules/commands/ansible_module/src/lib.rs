mod program;
mod python;
mod result;

use wexec_sdk::files::{self, Kind};
use wexec_sdk::transfer::Item;
use wexec_sdk::{Map, Outcome, Result, Source, Value, bail, json, task};

use crate::program::Style;
use crate::python::Python;

/// The verbosity from which a result has its `invocation`, and a failure its traceback.
const VERBOSITY_OF_DETAILS: u8 = 3;

/// Run a packed Ansible module with the target's Python, outside the sandbox.
///
/// The engine calls this for an approved module that wexec lacks. Called by hand, it runs a file
/// that the operator names, as `script` does.
#[derive(wexec_sdk::Args)]
struct Args {
    /// A zip file of the module and all that it imports from Ansible, or the module itself if its
    /// `style` is not `new`.
    package: Source,
    /// How the module takes its arguments: through `module_utils`, from a file of JSON, in its own
    /// text, or from a file of `key=value` words.
    #[arg(default = "new")]
    style: Style,
    /// The dotted name under which the package holds the module.
    entry: String,
    /// The module's name, as the task has it.
    name: String,
    /// The module's arguments.
    arguments: Option<Map>,
    /// The Python to use, with any options. By default it is looked for in Ansible's order. For
    /// a script of another style it is the interpreter, or `python` to look for one.
    interpreter: Option<String>,
    /// The version of the ansible-core that was packed.
    ansible_version: String,
    /// Keep the module from writing to the target's log.
    no_log: bool,
    /// How many `-v` the operator gave.
    #[arg(default = 0)]
    verbosity: u8,
    /// Where the module makes its temporary folder. By default it has the call's scratch folder.
    remote_tmp: Option<String>,
    /// The shell for the command lines that the module runs in one.
    #[arg(default = "/bin/sh")]
    shell_executable: String,
    /// The name of Ansible's rules for writing arguments and results as JSON.
    #[arg(default = "legacy")]
    profile: String,
}

#[wexec_sdk::module(
    run = ["*"],
    probe = ["*"],
    example = "- ansible_module: {package: ping.zip, entry: ansible.modules.ping, name: ping, ansible_version: 2.19.0}"
)]
fn ansible_module(args: Args) -> Result<Outcome> {
    let arguments = with_settings(&args)?;
    let (package, interpreter) = (file_of(&args.package)?, args.interpreter.as_deref());
    let output = if args.style == Style::New {
        Python::find(interpreter, &args.name)?.launch(&json!({
            "package": package.keep()?.to_string_lossy(),
            "entry": args.entry,
            "profile": args.profile,
            "arguments": arguments,
            "marker": result::MARKER,
        }))?
    } else {
        let words = match interpreter {
            None => Vec::new(),
            Some(line) => {
                Python::find(Some(line).filter(|it| *it != "python"), &args.name)?.first()
            }
        };
        program::run(&package, &words, args.style, &arguments)?
    };
    let with_details = args.verbosity >= VERBOSITY_OF_DETAILS;
    Ok(result::of(&args.name, &output, with_details).with("unsandboxed", true))
}

fn file_of(package: &Source) -> Result<Item> {
    match package.items()?.into_iter().next() {
        Some(item) if item.kind == Kind::File => Ok(item),
        _ => bail!("the package {} is not a file", package.path().display()),
    }
}

/// The task's arguments, and those by which Ansible tells a module about the call.
fn with_settings(args: &Args) -> Result<Map> {
    const PREFIX: &str = "_ansible_";
    let mut all = args.arguments.clone().unwrap_or_default();
    if let Some(name) = all.keys().find(|name| name.starts_with(PREFIX)) {
        bail!(
            "{}: remove the argument {name}, since names that start with {PREFIX} are reserved",
            args.name
        );
    }
    let tmpdir = match args.remote_tmp {
        Some(_) => Value::Null,
        None => format!("{}/", files::scratch()?.display()).into(),
    };
    let tracebacks = Vec::from_iter((args.verbosity >= VERBOSITY_OF_DETAILS).then_some("error"));
    let special_file_systems = ["fuse", "nfs", "vboxsf", "ramfs", "9p", "vfat"];
    let settings = [
        ("check_mode", json!(task::check_mode())),
        ("diff", json!(task::diff_mode())),
        ("no_log", json!(args.no_log)),
        ("debug", json!(false)),
        ("verbosity", json!(args.verbosity)),
        ("version", json!(args.ansible_version)),
        ("module_name", json!(args.name)),
        ("syslog_facility", json!("LOG_USER")),
        ("selinux_special_fs", json!(special_file_systems)),
        ("shell_executable", json!(args.shell_executable)),
        ("keep_remote_files", json!(false)),
        ("tmpdir", tmpdir),
        (
            "remote_tmp",
            json!(args.remote_tmp.as_deref().unwrap_or("~/.ansible/tmp")),
        ),
        ("tracebacks_for", json!(tracebacks)),
    ];
    all.extend(settings.map(|(name, value)| (format!("{PREFIX}{name}"), value)));
    Ok(all)
}
