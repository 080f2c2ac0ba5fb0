use vcenter::{Login, PROXY, Setting, given, overlaid, refuse_unused};
use wexec_sdk::{Map, Outcome, Result, Value, json};

/// Set, remove or test one of a vCenter's proxies.
#[derive(wexec_sdk::Args)]
#[args(
    required_if(name = "state", equals = "set", needs = ["enabled", "server", "port"]),
    required_if(name = "state", equals = "test", needs = ["host", "config"])
)]
struct Args {
    /// What the proxy is for: `http`, `https` or `ftp`.
    protocol: String,
    /// `test` reports in `value` whether `host` can be reached through `config`.
    #[arg(default = "set")]
    state: State,
    #[arg(flatten)]
    proxy: Proxy,
    /// For `test`: the host to reach.
    host: Option<String>,
    /// For `test`: the proxy to try.
    config: Option<Proxy>,
    #[arg(flatten)]
    login: Login,
}

#[derive(wexec_sdk::Args)]
enum State {
    Set,
    Absent,
    Test,
}

#[derive(wexec_sdk::Args)]
struct Proxy {
    /// Whether the proxy is used.
    enabled: Option<bool>,
    /// The proxy's URL.
    server: Option<String>,
    /// Its port, or -1 for the protocol's own.
    port: Option<i32>,
    /// Who logs in to it.
    #[arg(secret)]
    username: Option<String>,
    /// That user's password. If the vCenter does not give it back, it is written on every run.
    #[arg(secret)]
    password: Option<String>,
}

impl Proxy {
    fn keys(&self) -> Map {
        given(json!({
            "enabled": self.enabled, "server": self.server, "port": self.port,
            "username": self.username, "password": self.password,
        }))
    }
}

vcenter::module! {
    example = "- appliance_networking_proxy:\n    protocol: https\n    enabled: true\n    server: http://proxy.example.test\n    port: 3128";
    fn appliance_networking_proxy(args: Args) -> Result<Outcome> {
        let keys = args.proxy.keys();
        let trial = json!({"host": args.host, "config": args.config.as_ref().map(Proxy::keys)});
        match args.state {
            State::Set => refuse_unused("set", trial.clone())?,
            // Operators change only `state` in the task that set the proxy.
            State::Absent => refuse_unused("absent", trial.clone())?,
            State::Test => refuse_unused("test", keys.clone().into())?,
        }
        args.login.open(PROXY, |all| {
            let proxy = all.item(&args.protocol);
            match args.state {
                State::Set => set(&proxy, keys),
                State::Absent => remove(&proxy),
                State::Test => proxy.test(&trial),
            }
        })
    }
}

fn set(proxy: &Setting, mut keys: Map) -> Result<Outcome> {
    let write = proxy.put(&keys.clone().into());
    let before = proxy.read()?;
    let is_unseen = before["password"].is_null() && keys.remove("password").is_some();
    let wanted = |now: &Value| {
        // A write replaces the whole setting, so a login that it lacks goes.
        let mut kept = now.as_object().cloned().unwrap_or_default();
        kept.retain(|key, value| {
            !matches!(&**key, "username" | "password") || value.is_null() || value == ""
        });
        overlaid(&kept.into(), &keys)
    };
    if is_unseen {
        let outcome = proxy.write(before, wanted, write)?;
        return Ok(outcome.msg("the proxy's password cannot be read back, so it is always written"));
    }
    proxy.converge(before, wanted, write)
}

fn remove(proxy: &Setting) -> Result<Outcome> {
    let Some(before) = proxy.read_optional()? else {
        return Ok(Outcome::unchanged().with("value", Map::new()));
    };
    let wanted = |now: &Value| {
        if now["enabled"] == false && now["server"] == "" {
            now.clone()
        } else {
            json!({"enabled": false, "port": -1, "server": ""})
        }
    };
    proxy.converge(before, wanted, proxy.call("DELETE"))
}
