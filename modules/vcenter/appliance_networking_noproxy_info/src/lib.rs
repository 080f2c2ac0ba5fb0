use vcenter::{Login, Setting};
use wexec_sdk::{Outcome, Result};

/// Read the hosts that a vCenter reaches without a proxy, as `value`.
#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_networking_noproxy_info:\n  register: direct";
    fn appliance_networking_noproxy_info(args: Args) -> Result<Outcome> {
        args.login.open(vcenter::NO_PROXY, Setting::info)
    }
}
