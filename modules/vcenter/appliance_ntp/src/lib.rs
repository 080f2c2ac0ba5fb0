use vcenter::{Login, NTP};
use wexec_sdk::{Outcome, Result, json};

/// Set or test a vCenter's NTP servers.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Their names or addresses.
    #[arg(required)]
    servers: Vec<String>,
    /// `test` reports in `value` which of them the vCenter reaches.
    #[arg(default = "set")]
    state: State,
    #[arg(flatten)]
    login: Login,
}

#[derive(wexec_sdk::Args)]
enum State {
    Set,
    Test,
}

vcenter::module! {
    example = "- appliance_ntp:\n    servers: [ntp.example.test]";
    fn appliance_ntp(args: Args) -> Result<Outcome> {
        args.login.open(NTP, |ntp| match args.state {
            State::Set => ntp.set("servers", args.servers.into()),
            State::Test => ntp.test(&json!({"servers": args.servers})),
        })
    }
}
