mod sysv;

use systemd_units::UnitArgs;
use wexec_sdk::{Outcome, Result, bail, files, process, task};

/// Start, stop or enable a service: through systemd where that runs, and otherwise its SysV script.
#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    unit: UnitArgs,
    /// Further words for a SysV script that starts or stops.
    #[arg(alias = "args")]
    arguments: Option<String>,
    /// For a SysV script without `status`: the service runs if `ps` shows this text.
    pattern: Option<String>,
    /// Seconds to wait between stopping and starting, when a SysV script is restarted.
    sleep: Option<u32>,
    /// For OpenRC, which is not supported: a warning under systemd, and otherwise an error.
    runlevel: Option<String>,
    /// The service manager.
    #[arg(rename = "use", default = "auto")]
    manager: Manager,
}

#[derive(wexec_sdk::Args)]
enum Manager {
    Auto,
    Service,
    Systemd,
    #[arg(rename = "systemd_service")]
    SystemdService,
    Sysvinit,
}

#[wexec_sdk::module(
    read = [
        "/run/systemd/system", "/proc/1/comm", "/etc/init.d", "/etc/runlevels",
        "/etc/rcS.d", "/etc/rc2.d", "/etc/rc3.d", "/etc/rc4.d", "/etc/rc5.d"
    ],
    probe = ["systemctl show", "systemctl is-enabled", "/etc/init.d/{name} status", "ps auxww"],
    run = ["systemctl", "/etc/init.d/{name}", "update-rc.d", "chkconfig", "sleep"],
    env = ["XDG_RUNTIME_DIR"],
    set_env = ["XDG_RUNTIME_DIR"],
    example = "- service:\n    name: nginx\n    state: reloaded"
)]
fn service(args: Args) -> Result<Outcome> {
    let uses_systemd = match args.manager {
        Manager::Auto | Manager::Service => systemd_units::is_running()? || is_offline_unit(&args)?,
        Manager::Systemd | Manager::SystemdService => true,
        Manager::Sysvinit => false,
    };
    if uses_systemd {
        for (name, is_given) in [
            ("arguments", args.arguments.is_some()),
            ("pattern", args.pattern.is_some()),
            ("runlevel", args.runlevel.is_some()),
            ("sleep", args.sleep.is_some()),
        ] {
            if is_given {
                task::warn(format!("`{name}` has no effect under systemd"));
            }
        }
        return args.unit.apply();
    }
    if let Some(name) = args.unit.needs_systemd() {
        bail!("`{name}` needs systemd, and this service is managed by a SysV script");
    }
    if args.runlevel.is_some() {
        bail!("`runlevel` is for OpenRC, which is not supported; run rc-update with `command`");
    }
    sysv::apply(&args)
}

/// Whether systemd is to manage the service though it does not run, as while an image is built.
fn is_offline_unit(args: &Args) -> Result<bool> {
    let Some(name) = args.unit.checked_name()? else {
        return Ok(false);
    };
    // In a chroot, the first process is that of the machine around it.
    let is_chroot = files::read("/proc/1/comm").is_ok_and(|first| first == b"systemd\n");
    let lacks_script = matches!(files::lstat(format!("/etc/init.d/{name}")), Ok(None));
    Ok((is_chroot || lacks_script) && process::which("systemctl")?.is_some())
}
