//! One setup of TLS, proxies and name lookups, for the requests of modules and of the controller.

mod controller;
mod resolver;
mod tls;
mod trust;

use std::io::{self, Read};

use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Proxy};
use url::Url;

pub use self::controller::HttpClient;
use self::resolver::Remembering;
use self::tls::TlsConnector;

#[derive(Clone, PartialEq)]
pub struct Tls {
    /// Check the server's certificate and name.
    pub verify: bool,
    /// PEM certificates to trust in place of the trust store.
    pub authorities: Option<Vec<u8>>,
    /// PEM: the client's certificates and its key.
    pub identity: Option<Vec<u8>>,
}

/// It follows no redirect, and uses only the proxy that a request names. `trust_store` is a file to
/// prefer to the system's.
pub fn agent(tls: Tls, trust_store: Option<String>) -> Agent {
    let connector =
        ().chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(TlsConnector::new(tls, trust_store));
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true);
    let config = config.user_agent("wexec").proxy(None).build();
    Agent::with_parts(config, connector, Remembering::default())
}

pub struct Body(pub ureq::BodyReader<'static>);

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| explain(error.into()))
    }
}

pub fn explain(error: ureq::Error) -> io::Error {
    use ureq::Timeout;
    let timed_out = |when| io::Error::new(io::ErrorKind::TimedOut, format!("timed out: {when}"));
    match error {
        ureq::Error::Timeout(Timeout::Resolve) => timed_out("the name did not resolve"),
        ureq::Error::Timeout(Timeout::Connect) => {
            timed_out("the server did not accept the connection")
        }
        ureq::Error::Timeout(Timeout::Global) => {
            timed_out("the answer was not complete by the deadline")
        }
        ureq::Error::Timeout(_) => timed_out("the server went silent"),
        ureq::Error::Io(error) if is_untrusted(&error) => io::Error::other(
            "the server's certificate is invalid: no trusted authority signed it (UnknownIssuer)",
        ),
        ureq::Error::Io(error) => error,
        ureq::Error::Http(_) => io::Error::new(
            io::ErrorKind::InvalidInput,
            "the method, the URL or a header holds a character that it may not",
        ),
        other => io::Error::other(other.to_string()),
    }
}

fn is_untrusted(error: &io::Error) -> bool {
    let untrusted = rustls::Error::from(rustls::CertificateError::UnknownIssuer);
    error.get_ref().and_then(|inner| inner.downcast_ref()) == Some(&untrusted)
}

pub fn endpoint(url: &Url) -> Option<(String, u16)> {
    Some((url.host_str()?.to_lowercase(), url.port_or_known_default()?))
}

/// The proxy that the variables of `environment` name for the URL.
pub fn proxy_for(
    url: &Url,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, String> {
    let variable = |name: &str| {
        environment(name)
            .or_else(|| environment(&name.to_uppercase()))
            .filter(|value| !value.is_empty())
    };
    let (host, port) = endpoint(url).unwrap_or_default();
    let is_exempt = |entry: &str| {
        let entry = entry.trim().trim_start_matches('.').to_lowercase();
        let matches = |name: &str| name == entry || name.ends_with(&format!(".{entry}"));
        entry == "*" || matches(&host) || matches(&format!("{host}:{port}"))
    };
    if variable("no_proxy").is_some_and(|list| list.split(',').any(is_exempt)) {
        return Ok(None);
    }
    let name = format!("{}_proxy", url.scheme());
    let unusable = |_| format!("{name} or all_proxy is not the URL of an HTTP proxy");
    variable(&name)
        .or_else(|| variable("all_proxy"))
        .map(|proxy| Proxy::new(&proxy).map_err(unusable))
        .transpose()
}
