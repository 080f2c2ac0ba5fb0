use vcenter::{Login, Setting};
use wexec_sdk::{Outcome, Result};

/// Read where a vCenter takes its time from, as `value`.
#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_timesync_info:\n  register: source";
    fn appliance_timesync_info(args: Args) -> Result<Outcome> {
        args.login.open(vcenter::TIMESYNC, Setting::info)
    }
}
