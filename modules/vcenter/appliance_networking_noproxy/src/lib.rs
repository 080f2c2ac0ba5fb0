use std::collections::BTreeSet;

use vcenter::{Login, NO_PROXY, OnlySet};
use wexec_sdk::{Outcome, Result, Value, json};

/// Set the hosts that a vCenter reaches without a proxy.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Names or addresses, each perhaps with `:port`. `localhost` and `127.0.0.1` always count.
    #[arg(required)]
    servers: Vec<String>,
    /// There is no other.
    #[arg(default = "set")]
    state: OnlySet,
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_networking_noproxy:\n    servers: [intra.example.test]";
    fn appliance_networking_noproxy(args: Args) -> Result<Outcome> {
        let OnlySet::Set = args.state;
        let servers = Value::from(args.servers);
        let wanted = |now: &Value| {
            let is_same = direct(now) == direct(&servers);
            Value::clone(if is_same { now } else { &servers })
        };
        args.login.open(NO_PROXY, |list| {
            list.converge(list.read()?, wanted, list.put(&json!({"servers": servers})))
        })
    }
}

fn direct(list: &Value) -> BTreeSet<&str> {
    let listed = list.as_array().into_iter().flatten();
    let names = listed.filter_map(Value::as_str);
    names.chain(["localhost", "127.0.0.1"]).collect()
}
