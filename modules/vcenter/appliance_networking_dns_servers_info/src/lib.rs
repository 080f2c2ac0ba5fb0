use vcenter::{Login, Setting};
use wexec_sdk::{Outcome, Result};

/// Read a vCenter's DNS mode and servers, as `value`.
#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_networking_dns_servers_info:\n  register: dns";
    fn appliance_networking_dns_servers_info(args: Args) -> Result<Outcome> {
        args.login.open(vcenter::DNS, Setting::info)
    }
}
