use vcenter::{Login, Setting};
use wexec_sdk::{Outcome, Result};

/// Read a vCenter's time zone, as `value`.
#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_system_time_timezone_info:\n  register: zone";
    fn appliance_system_time_timezone_info(args: Args) -> Result<Outcome> {
        args.login.open(vcenter::TIMEZONE, Setting::info)
    }
}
