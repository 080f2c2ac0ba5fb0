use vcenter::{DNS, Login, given, overlaid, refuse_unused};
use wexec_sdk::{Outcome, Result, Value, bail, json};

/// Set, add or test a vCenter's DNS servers.
#[derive(wexec_sdk::Args)]
#[args(
    required_if(name = "state", equals = "add", needs = ["server"]),
    required_if(name = "state", equals = "test", needs = ["servers"])
)]
struct Args {
    /// `test` reports in `value` which of `servers` answer.
    #[arg(default = "set")]
    state: State,
    /// For `set`: whether the servers come from DHCP or from `servers`. Giving servers implies
    /// `is_static`.
    mode: Option<Mode>,
    /// For `set` and `test`: all servers, in order.
    servers: Option<Vec<String>>,
    /// For `add`: one more server.
    server: Option<String>,
    #[arg(flatten)]
    login: Login,
}

#[derive(wexec_sdk::Args)]
enum State {
    Set,
    Add,
    Test,
}

#[derive(wexec_sdk::Args)]
enum Mode {
    Dhcp,
    IsStatic,
}

vcenter::module! {
    example = "- appliance_networking_dns_servers:\n    mode: is_static\n    servers: [192.0.2.53]";
    fn appliance_networking_dns_servers(args: Args) -> Result<Outcome> {
        let Args { state, mode, servers, server, login } = args;
        let mode = mode.map(|mode| match mode {
            Mode::Dhcp => "dhcp",
            Mode::IsStatic => "is_static",
        });
        match state {
            State::Set => {
                refuse_unused("set", json!({"server": server}))?;
                set(&login, mode, servers)
            }
            State::Add => {
                refuse_unused("add", json!({"mode": mode, "servers": servers}))?;
                add(&login, server.into())
            }
            State::Test => {
                refuse_unused("test", json!({"mode": mode, "server": server}))?;
                login.open(DNS, |dns| dns.test(&json!({"servers": servers})))
            }
        }
    }
}

fn set(login: &Login, mode: Option<&str>, servers: Option<Vec<String>>) -> Result<Outcome> {
    if mode.is_none() && servers.is_none() {
        bail!("state=set needs `mode` or `servers`");
    }
    let has_servers = servers.as_ref().is_some_and(|servers| !servers.is_empty());
    let mode = mode.or(has_servers.then_some("is_static"));
    let mut keys = given(json!({"mode": mode, "servers": servers}));
    login.open(DNS, |dns| {
        let before = dns.read()?;
        // The vCenter refuses a write that lacks either key.
        let mut body = overlaid(&before, &keys);
        if body["mode"] == "dhcp" && !has_servers {
            // It lists what DHCP gave it.
            keys.remove("servers");
            body["servers"] = json!([]);
        }
        dns.converge(before, |now| overlaid(now, &keys), dns.put(&body))
    })
}

fn add(login: &Login, server: Value) -> Result<Outcome> {
    let wanted = |now: &Value| {
        let mut servers = now["servers"].as_array().cloned().unwrap_or_default();
        if !servers.contains(&server) {
            servers.push(server.clone());
        }
        overlaid(now, &given(json!({"servers": servers})))
    };
    login.open(DNS, |dns| {
        let write = dns.call("POST").json(&json!({"server": server}));
        dns.converge(dns.read()?, wanted, write)
    })
}
