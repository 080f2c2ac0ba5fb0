use vcenter::{Login, OnlySet, TIMESYNC};
use wexec_sdk::{Outcome, Result};

/// Choose where a vCenter takes its time from.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Nowhere, the ESXi host, or the NTP servers.
    mode: Mode,
    /// There is no other.
    #[arg(default = "set")]
    state: OnlySet,
    #[arg(flatten)]
    login: Login,
}

#[derive(wexec_sdk::Args)]
enum Mode {
    #[arg(rename = "DISABLED")]
    Disabled,
    #[arg(rename = "HOST")]
    Host,
    #[arg(rename = "NTP")]
    Ntp,
}

vcenter::module! {
    example = "- appliance_timesync:\n    mode: NTP";
    fn appliance_timesync(args: Args) -> Result<Outcome> {
        let OnlySet::Set = args.state;
        let mode = match args.mode {
            Mode::Disabled => "DISABLED",
            Mode::Host => "HOST",
            Mode::Ntp => "NTP",
        };
        args.login.open(TIMESYNC, |source| source.set("mode", mode.into()))
    }
}
