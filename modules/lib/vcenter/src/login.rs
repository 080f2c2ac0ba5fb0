//! One session for each call.

use std::net::Ipv6Addr;
use std::time::Duration;

use wexec_sdk::api::Client;
use wexec_sdk::{Outcome, Result, bail, task};

use crate::Setting;

const SESSION: &str = "/rest/com/vmware/cis/session";
const LONGEST_TIMEOUT: f64 = 3600.0;
/// A server that has just timed out must not cost as much again.
const LONGEST_LOGOUT: Duration = Duration::from_secs(10);

#[derive(wexec_sdk::Args)]
#[args(refused(
    vcenter_rest_log_file = "it would hold the session's id; `effects` in the result lists each request"
))]
pub struct Login {
    /// The vCenter's name or address, perhaps with `:port`.
    #[arg(env = "VMWARE_HOST")]
    vcenter_hostname: String,
    /// Who logs in.
    #[arg(env = "VMWARE_USER")]
    vcenter_username: String,
    /// That user's password.
    #[arg(secret, env = "VMWARE_PASSWORD")]
    vcenter_password: String,
    /// Whether to check the vCenter's certificate.
    #[arg(default = true, env = "VMWARE_VALIDATE_CERTS")]
    vcenter_validate_certs: bool,
    /// Seconds that each request may take in all, the login too. At most 3600.
    #[arg(default = 300, env = "VMWARE_SESSION_TIMEOUT")]
    session_timeout: f64,
}

impl Login {
    /// Logs in, works on the setting at `path`, and logs out, whatever came of the work.
    pub fn open<'a>(
        &self,
        path: &'a str,
        work: impl FnOnce(Setting<'a>) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let timeout = self.timeout()?;
        let server = Client::new(&self.origin()?)
            .timeout(timeout)
            .configure(|request| request.verify(self.vcenter_validate_certs));
        let id = self.log_in(server.clone())?;
        let session = server.configure(|request| request.header("vmware-api-session-id", id));
        let outcome = work(Setting::new(session.clone(), path));
        let logout = session.timeout(timeout.min(LONGEST_LOGOUT)).delete(SESSION);
        match logout.answer() {
            // With 401, the session has ended already.
            Ok(answer) if answer.is_success() || answer.status == 401 => {}
            failure => {
                let why = failure.map_or_else(|error| error, |answer| answer.error());
                task::warn(format!("the session stays open until it expires: {why}"));
            }
        }
        outcome
    }

    fn log_in(&self, server: Client) -> Result<String> {
        let (user, password) = (&self.vcenter_username, &self.vcenter_password);
        let answer = server.basic(user, password).post(SESSION).answer()?;
        if answer.status == 401 {
            return Err((answer.error()).context("check vcenter_username and vcenter_password"));
        }
        let body = answer.success()?;
        let Some(id) = body["value"].as_str() else {
            let host = &self.vcenter_hostname;
            bail!("{host} answered POST {SESSION} without a session; is it a vCenter?");
        };
        task::keep_secret(id);
        Ok(id.to_owned())
    }

    fn origin(&self) -> Result<String> {
        let host = &self.vcenter_hostname;
        for (name, value) in [
            ("vcenter_hostname", host),
            ("vcenter_username", &self.vcenter_username),
            ("vcenter_password", &self.vcenter_password),
        ] {
            if value.is_empty() {
                bail!("`{name}` is empty");
            }
        }
        if host.contains(['/', '\\', '@', '?', '#', '*', ' ']) {
            bail!("`vcenter_hostname` must be a name or an address, perhaps with :port, not a URL");
        }
        Ok(match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("https://[{host}]"),
            Err(_) => format!("https://{host}"),
        })
    }

    fn timeout(&self) -> Result<Duration> {
        let seconds = self.session_timeout;
        if !(seconds > 0.0 && seconds <= LONGEST_TIMEOUT) {
            bail!("`session_timeout` must be above 0 and at most 3600 seconds");
        }
        Ok(Duration::from_secs_f64(seconds))
    }
}
