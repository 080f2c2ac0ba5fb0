//! Requests from the target, to the origins of the `net` grant.
//!
//! ```no_run
//! use wexec_sdk::http::Request;
//!
//! # fn health() -> wexec_sdk::Result<bool> {
//! let response = Request::get("https://app.example.test/health").header("accept", "text/plain").send()?;
//! # Ok(response.status == 200)
//! # }
//! ```

use std::path::Path;
use std::time::Duration;

use crate::host::files::Content;
use crate::host::http as host;
pub use crate::host::http::Redirects;
use crate::path::bytes;
use crate::{Error, Result};

/// A request that is being put together. In check mode, sending one whose method is not GET, HEAD
/// or OPTIONS ends the call as skipped, unless the `probe_request` grant covers it.
///
/// ```no_run
/// # use wexec_sdk::http;
/// use std::time::Duration;
/// use wexec_sdk::files;
/// use wexec_sdk::http::{Redirects, Request};
///
/// let upload = Request::new("PUT", "https://backup.example.test/app.db")
///     .authorities(files::read("/etc/app/ca.pem")?)
///     .identity(files::read("/etc/app/client.pem")?)
///     .redirects(Redirects::None)
///     .use_proxy(false)
///     .timeout(Duration::from_secs(5))
///     .total_timeout(Duration::from_secs(600));
/// upload.body_from("/var/lib/app.db").send()?;
///
/// Request::new("POST", "https://localhost/reload").verify(false).body("now").send()?;
/// Request::get("https://app.example.test/app.tar").download(files::scratch()?.join("app.tar"))?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Clone)]
pub struct Request(host::Request);

/// The server's answer, whatever its status.
///
/// ```no_run
/// # use wexec_sdk::http;
/// let response = http::Request::get("https://app.example.test/").send()?;
/// let is_page = response.status == 200 && response.header("content-type") == Some("text/html");
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Response {
    /// The HTTP status, such as 200.
    pub status: u16,
    /// The URL that answered, after any redirects.
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The body, which is empty after [`Request::download`].
    pub body: Vec<u8>,
}

impl Request {
    /// Makes a request that checks certificates, uses the environment's proxy, follows the
    /// redirects of GET and HEAD, and waits 30 seconds for a connection or a byte.
    pub fn new(method: &str, url: &str) -> Request {
        Request(host::Request {
            method: method.to_owned(),
            url: url.to_owned(),
            headers: Vec::new(),
            body: Content::Bytes(Vec::new()),
            tls: host::Tls {
                verify: true,
                authorities: None,
                identity: None,
            },
            redirects: Redirects::Safe,
            timeouts: host::Timeouts {
                connect: 30_000,
                silence: 30_000,
                total: None,
            },
            use_proxy: true,
        })
    }

    /// A GET request.
    pub fn get(url: &str) -> Request {
        Request::new("GET", url)
    }

    pub(crate) fn aim(mut self, method: &str, url: String) -> Request {
        (self.0.method, self.0.url) = (method.to_owned(), url);
        self
    }

    /// Sets a header, in place of any with that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Request {
        self.0
            .headers
            .retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.0.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Sends these bytes.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Request {
        self.0.body = Content::Bytes(body.into());
        self
    }

    /// Sends a readable file of the target. Its bytes do not enter the module.
    pub fn body_from(mut self, path: impl AsRef<Path>) -> Request {
        self.0.body = Content::File(bytes(&path).to_vec());
        self
    }

    /// Whether to check the server's certificate and name.
    pub fn verify(mut self, verify: bool) -> Request {
        self.0.tls.verify = verify;
        self
    }

    /// Trusts these PEM certificates in place of the target's trust store.
    pub fn authorities(mut self, pem: Vec<u8>) -> Request {
        self.0.tls.authorities = Some(pem);
        self
    }

    /// Presents the PEM certificates and key in `pem`.
    pub fn identity(mut self, pem: Vec<u8>) -> Request {
        self.0.tls.identity = Some(pem);
        self
    }

    /// Chooses which redirects to follow. No redirect carries credentials to another origin.
    pub fn redirects(mut self, redirects: Redirects) -> Request {
        self.0.redirects = redirects;
        self
    }

    /// Whether to use the proxy that the environment names.
    pub fn use_proxy(mut self, use_proxy: bool) -> Request {
        self.0.use_proxy = use_proxy;
        self
    }

    /// The longest wait for the connection, and for each byte.
    pub fn timeout(mut self, timeout: Duration) -> Request {
        (self.0.timeouts.connect, self.0.timeouts.silence) =
            (milliseconds(timeout), milliseconds(timeout));
        self
    }

    /// The longest that the whole request may take.
    pub fn total_timeout(mut self, timeout: Duration) -> Request {
        self.0.timeouts.total = Some(milliseconds(timeout));
        self
    }

    /// Makes the request, and reads the whole answer.
    pub fn send(&self) -> Result<Response> {
        host::send(&self.0)
            .map(Response::from_host)
            .map_err(Error::from_host)
    }

    /// Makes the request, and adds the answer's body to a file in [`files::scratch`](crate::files::scratch).
    pub fn download(&self, path: impl AsRef<Path>) -> Result<Response> {
        host::download(&self.0, bytes(&path))
            .map(Response::from_host)
            .map_err(Error::from_host)
    }
}

impl Response {
    /// The first header with this name, which must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.as_str())
    }

    fn from_host(
        host::Response {
            status,
            url,
            headers,
            body,
        }: host::Response,
    ) -> Response {
        Response {
            status,
            url,
            headers,
            body,
        }
    }
}

/// Connects by TCP, and returns up to `most` bytes that the peer sends within `timeout`.
///
/// ```no_run
/// # use wexec_sdk::http;
/// let greeting = http::reach("db.example.test", 22, std::time::Duration::from_secs(3), 256)?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn reach(host: &str, port: u16, timeout: Duration, most: u32) -> Result<Vec<u8>> {
    host::reach(host, port, milliseconds(timeout), most).map_err(Error::from_host)
}

fn milliseconds(time: Duration) -> u32 {
    time.as_millis().try_into().unwrap_or(u32::MAX)
}
