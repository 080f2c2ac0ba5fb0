use vcenter::{Login, PROXY, Setting};
use wexec_sdk::{Outcome, Result};

/// Read a vCenter's proxies, as `value`.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Only the proxy for `http`, `https` or `ftp`. Otherwise all, by protocol.
    protocol: Option<String>,
    #[arg(flatten)]
    login: Login,
}

vcenter::module! {
    example = "- appliance_networking_proxy_info:\n    protocol: https\n  register: proxy";
    fn appliance_networking_proxy_info(args: Args) -> Result<Outcome> {
        let Some(protocol) = args.protocol.as_deref() else {
            return args.login.open(PROXY, Setting::info);
        };
        let outcome = args.login.open(PROXY, |all| all.item(protocol).info())?;
        Ok(outcome.with("id", protocol))
    }
}
