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
    /// For `set`: whether the servers come from DHCP or from `servers`.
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
    let body = given(json!({"mode": mode, "servers": servers}));
    if body.is_empty() {
        bail!("state=set needs `mode` or `servers`");
    }
    let mut compared = body.clone();
    if mode == Some("dhcp") && servers.is_none_or(|servers| servers.is_empty()) {
        // The vCenter lists what DHCP gave it.
        compared.remove("servers");
    }
    login.open(DNS, |dns| {
        let write = dns.put(&body.into());
        dns.converge(dns.read()?, |now| overlaid(now, &compared), write)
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
