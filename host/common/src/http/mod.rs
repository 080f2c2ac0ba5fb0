//! One setup of TLS, proxies and name lookups, for the requests of modules and of the controller.

mod controller;
mod head;
mod lenient;
mod proxy;
mod resolver;
mod tls;

use std::io::{self, Read};

use ureq::Agent;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use url::Url;

pub use self::controller::HttpClient;
pub use self::head::headers;
use self::lenient::LenientConnector;
pub use self::proxy::proxy_for;
use self::resolver::CachingResolver;
use self::tls::TlsConnector;

/// A function that looks a variable up.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The TLS settings of a request.
#[derive(Clone, PartialEq)]
pub struct Tls {
    /// Whether the server's certificate and name are checked.
    pub verify: bool,
    /// PEM certificates to trust in place of the trust store.
    pub authorities: Option<Vec<u8>>,
    /// The client's certificates and its key, as PEM.
    pub identity: Option<Vec<u8>>,
}

/// Returns an agent that follows no redirect, and uses only the proxy that a request names.
/// `environment` may name a trust store.
pub fn agent(tls: Tls, environment: Environment) -> Agent {
    let connector =
        ().chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(TlsConnector::new(tls, environment));
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true);
    let config = config.user_agent("wexec").proxy(None).build();
    Agent::with_parts(
        config,
        LenientConnector(connector.into()),
        CachingResolver::default(),
    )
}

/// A response's body, whose errors pass through [`explain`].
pub struct Body(pub ureq::BodyReader<'static>);

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| explain(error.into()))
    }
}

/// A failed handshake in an operator's words, and the error of rustls behind them.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct TlsError(String, #[source] rustls::Error);

/// Puts an error of ureq into an operator's words.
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
        ureq::Error::Io(error) => {
            let of_tls = error.get_ref().and_then(|inner| inner.downcast_ref());
            let explained = of_tls.and_then(|it| Some(TlsError(tls::explain(it)?, it.clone())));
            explained.map_or(error, io::Error::other)
        }
        ureq::Error::Http(_) => io::Error::new(
            io::ErrorKind::InvalidInput,
            "the method, the URL or a header holds a character that it may not",
        ),
        other => io::Error::other(other.to_string()),
    }
}

/// Returns a URL's host, in lower case, and its port.
pub fn endpoint(url: &Url) -> Option<(String, u16)> {
    Some((url.host_str()?.to_lowercase(), url.port_or_known_default()?))
}
