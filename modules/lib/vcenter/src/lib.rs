//! What the vCenter appliance modules share: a session, and read, compare, write.

mod login;
mod setting;

pub use login::Login;
pub use setting::{Setting, overlaid};
use wexec_sdk::{Map, Result, Value, bail};

pub const DNS: &str = "/networking/dns/servers";
pub const NO_PROXY: &str = "/networking/noproxy";
pub const NTP: &str = "/ntp";
pub const PROXY: &str = "/networking/proxy";
pub const SERVICES: &str = "/services";
pub const TIMESYNC: &str = "/timesync";
pub const TIMEZONE: &str = "/system/time/timezone";

/// Declares a module that can reach its vCenter and nothing else. The deadline leaves room for
/// four requests of the longest `session_timeout`.
#[macro_export]
macro_rules! module {
    (example = $example:tt; $($function:tt)+) => {
        #[wexec_sdk::module(
            net = ["https://{vcenter_hostname}"],
            probe_request = ["* /rest/com/vmware/cis/session", "POST *?action=test"],
            deadline = 14400,
            example = $example
        )]
        $($function)+
    };
}

/// The `state` of a setting that can only be set.
#[derive(wexec_sdk::Args)]
pub enum OnlySet {
    Set,
}

/// An object without its unset keys.
pub fn given(object: Value) -> Map {
    let mut map = object.as_object().cloned().unwrap_or_default();
    map.retain(|_, value| !value.is_null());
    map
}

/// Fails for a parameter that is set although this state has no use for it.
pub fn refuse_unused(state: &str, parameters: Value) -> Result<()> {
    match given(parameters).keys().next() {
        Some(name) => bail!("`{name}` has no effect with state={state}; remove it"),
        None => Ok(()),
    }
}
