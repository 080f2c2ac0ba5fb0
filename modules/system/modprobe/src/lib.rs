mod persist;

use presence::State;
use wexec_sdk::process::Command;
use wexec_sdk::{ErrorKind, Outcome, Result, bail, files, system, task};

/// Load or unload a kernel module, now and at boot.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The module.
    name: String,
    /// Whether it must be loaded.
    #[arg(default = "present")]
    state: State,
    /// Its parameters, with spaces between them. A module that is loaded is not loaded again.
    #[arg(default = "")]
    params: String,
    /// Whether it is loaded at boot, with `params`. `disabled` leaves that as it is.
    #[arg(default = "disabled")]
    persistent: Persistent,
}

#[derive(wexec_sdk::Args)]
enum Persistent {
    Absent,
    Disabled,
    Present,
}

#[wexec_sdk::module(
    read = ["/proc/modules", "/lib/modules"],
    write = ["/etc/modules-load.d", "/etc/modprobe.d", "/etc/modules"],
    run = ["modprobe"],
    example = "- modprobe:\n    name: br_netfilter\n    persistent: present"
)]
fn modprobe(args: Args) -> Result<Outcome> {
    let name = args.name.as_str();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain) {
        bail!("{name:?} is not the name of a kernel module");
    }
    if args.params.trim().contains(['\n', '\r']) {
        bail!("`params` must be one line");
    }
    let params = words(&args.params);
    let is_wanted = args.state == State::Present;
    let mut changed = is_loaded(name)? != is_wanted;
    if changed && !task::check_mode() {
        let mut command = Command::new("modprobe");
        if is_wanted {
            command.args(["--", name]).args(&params).run()?;
        } else {
            command.args(["-r", "--", name]).run()?;
        }
        // The name may be an alias, or configured to load nothing.
        if is_wanted && !is_loaded(name)? {
            task::warn(format!(
                "modprobe succeeded, but no module {name} is loaded"
            ));
            changed = false;
        }
    }
    changed |= match args.persistent {
        Persistent::Disabled => false,
        Persistent::Present => persist::keep(name, true, &params)?,
        Persistent::Absent => persist::keep(name, false, &[])?,
    };
    Ok(Outcome::new(changed)
        .with("name", name)
        .with("params", args.params.as_str())
        .with("state", if is_wanted { "present" } else { "absent" }))
}

/// Splits at white space outside double quotes. The quotes stay, for the kernel reads them.
fn words(text: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let parts = text.split(|letter: char| {
        is_quoted ^= letter == '"';
        letter.is_whitespace() && !is_quoted
    });
    parts.filter(|word| !word.is_empty()).collect()
}

fn is_same_module(one: &str, other: &str) -> bool {
    one.replace('-', "_") == other.replace('-', "_")
}

fn is_loaded(name: &str) -> Result<bool> {
    let lists = |file: &str, name_in: fn(&str) -> Option<&str>| match files::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        read => read.map(|text| {
            text.lines()
                .filter_map(name_in)
                .any(|it| is_same_module(it, name))
        }),
    };
    let built_in = format!("/lib/modules/{}/modules.builtin", system::uname().release);
    Ok(lists("/proc/modules", |line| line.split(' ').next())?
        || lists(&built_in, |line| {
            line.rsplit('/').next()?.strip_suffix(".ko")
        })?)
}
