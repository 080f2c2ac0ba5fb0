use systemd_units::UnitArgs;
use wexec_sdk::{Outcome, Result};

/// Start, stop, enable or mask a systemd unit.
#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    unit: UnitArgs,
}

#[wexec_sdk::module(
    probe = ["systemctl show", "systemctl is-enabled"],
    run = ["systemctl"],
    env = ["XDG_RUNTIME_DIR"],
    set_env = ["XDG_RUNTIME_DIR"],
    example = "- systemd_service:\n    name: nginx\n    state: started\n    enabled: true"
)]
fn systemd_service(args: Args) -> Result<Outcome> {
    args.unit.apply()
}
