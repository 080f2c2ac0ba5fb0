use vcenter::{Login, Setting};
use wexec_sdk::{Outcome, Result};

/// Read a vCenter's NTP servers, as `value`.
#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_ntp_info:\n  register: ntp";
    fn appliance_ntp_info(args: Args) -> Result<Outcome> {
        args.login.open(vcenter::NTP, Setting::info)
    }
}
