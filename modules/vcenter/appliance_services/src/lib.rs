use vcenter::{Login, SERVICES, given, overlaid};
use wexec_sdk::{Outcome, Result, Value, json};

/// Start, stop or restart a service of a vCenter appliance.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Its name, such as `ntpd`.
    service: String,
    /// What to do. `restart` is always a change.
    state: State,
    #[arg(flatten)]
    login: Login,
}

#[derive(wexec_sdk::Args)]
enum State {
    Start,
    Stop,
    Restart,
}

fn in_state(state: &str) -> impl Fn(&Value) -> Value {
    move |now| overlaid(now, &given(json!({"state": state})))
}

vcenter::module! {
    example = "- appliance_services:\n    service: ntpd\n    state: restart";
    fn appliance_services(args: Args) -> Result<Outcome> {
        args.login.open(SERVICES, |all| {
            let service = all.item(&args.service);
            let (now, started) = (service.read()?, in_state("STARTED"));
            match args.state {
                State::Start => service.converge(now, started, service.action("start")),
                State::Stop => service.converge(now, in_state("STOPPED"), service.action("stop")),
                State::Restart => service.force(now, started, service.action("restart")),
            }
        })
    }
}
