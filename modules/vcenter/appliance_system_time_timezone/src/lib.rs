use vcenter::{Login, OnlySet, TIMEZONE};
use wexec_sdk::{Outcome, Result};

/// Set a vCenter's time zone.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The zone, such as `Etc/UTC`.
    name: String,
    /// There is no other.
    #[arg(default = "set")]
    state: OnlySet,
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_system_time_timezone:\n    name: Europe/Oslo";
    fn appliance_system_time_timezone(args: Args) -> Result<Outcome> {
        let OnlySet::Set = args.state;
        args.login.open(TIMEZONE, |zone| zone.set("name", args.name.into()))
    }
}
