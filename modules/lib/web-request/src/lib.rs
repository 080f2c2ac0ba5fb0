//! The arguments and behaviour that `uri` and `get_url` share.

mod digest;
mod login;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use http_challenge::Challenge;
use percent_encoding::percent_decode_str;
use wexec_sdk::files::{self, Reader, Time};
use wexec_sdk::http::{Request, Response};
use wexec_sdk::{Map, Result, Value, bail};

pub use digest::quoted;
pub use login::without_login;

#[derive(wexec_sdk::Args)]
#[args(
    required_if(name = "client_key", needs = ["client_cert"]),
    refused(
        ciphers = "only the cipher suites of TLS 1.2 and 1.3 that are safe are offered",
        unredirected_headers = "no header that could be a credential follows a redirect to another origin",
        use_gssapi = "Kerberos is not supported"
    )
)]
pub struct WebArgs {
    /// The user, for basic or digest authentication.
    #[arg(alias = ["user", "username"])]
    url_username: Option<String>,
    /// The user's password.
    #[arg(secret, alias = "password")]
    url_password: Option<String>,
    /// Send the password at once, rather than when the server asks for it.
    force_basic_auth: bool,
    /// Without another login, use the one in `~/.netrc`.
    #[arg(default = true)]
    use_netrc: bool,
    /// The file to read in place of `~/.netrc`.
    #[arg(env = "NETRC")]
    netrc: Option<PathBuf>,
    /// Further headers of the request.
    headers: Option<Map>,
    /// The `User-Agent` header.
    #[arg(default = "ansible-httpget")]
    http_agent: String,
    /// Check the server's certificate and name.
    #[arg(default = true)]
    validate_certs: bool,
    /// A PEM file of the certificates to trust, in place of the target's trust store.
    ca_path: Option<PathBuf>,
    /// A PEM file with the client's certificates, and perhaps its key.
    client_cert: Option<PathBuf>,
    /// A PEM file with the client's key.
    client_key: Option<PathBuf>,
    /// Use the proxy that the environment names.
    #[arg(default = true)]
    use_proxy: bool,
    /// Unpack an answer whose `Content-Encoding` is gzip.
    #[arg(default = true)]
    decompress: bool,
    /// Fetch anew, whatever the age of the file or of a cache.
    pub force: bool,
}

impl WebArgs {
    /// Makes a request. `shape` adds to it, before the operator's headers; `send` sends it.
    pub fn fetch(
        &self,
        (method, url): (&str, &str),
        timeout: u32,
        shape: impl FnOnce(Request) -> Result<Request>,
        mut send: impl FnMut(&Request) -> Result<Response>,
    ) -> Result<Response> {
        let plain = without_login(url);
        let scheme = plain.trim_start().split("://").next().unwrap_or_default();
        if !matches!(&*scheme.to_lowercase(), "http" | "https") {
            bail!("the URL must start with http:// or https://, unlike {plain:?}");
        }
        let mut request = Request::new(method, &plain)
            .header("user-agent", &self.http_agent)
            .header("accept-encoding", "identity")
            // A server that gives no usable length then ends its answer by closing.
            .header("connection", "close")
            .timeout(Duration::from_secs(timeout.into()))
            .use_proxy(self.use_proxy);
        if self.force {
            request = request.header("cache-control", "no-cache");
        }
        request = self.secure(shape(request)?)?;
        let mut login = self.login(url);
        if let Some(known) = login.take_if(|login| login.is_unprompted) {
            request = request.header("authorization", known.header());
        }
        for (name, value) in self.headers.iter().flatten() {
            request = request.header(name, text(value).trim_end_matches(['\r', '\n']));
        }

        let response = send(&request)?;
        let (Some(login), 401) = (login, response.status) else {
            return Ok(response);
        };
        let offered = Vec::from_iter(
            (response.headers.iter())
                .filter(|(name, _)| name == "www-authenticate")
                .flat_map(|(_, offer)| Challenge::all_in(offer)),
        );
        let is_digest_first = offered.first().is_some_and(|it| it.scheme == "digest");
        let (digests, others): (Vec<_>, Vec<_>) =
            offered.into_iter().partition(|it| it.scheme == "digest");
        let has_basic = others.iter().any(|challenge| challenge.scheme == "basic");
        let authorization = if has_basic && !is_digest_first {
            login.header()
        } else if digests.is_empty() {
            return Ok(response);
        } else {
            digest::authorization(&login, (method, &response.url), &digests)?
        };
        send(&request.header("authorization", authorization))
    }

    /// Leaves out one of the operator's headers.
    pub fn drop_header(&mut self, unwanted: &str) {
        if let Some(headers) = &mut self.headers {
            headers.retain(|name, _| !name.eq_ignore_ascii_case(unwanted));
        }
    }

    fn secure(&self, request: Request) -> Result<Request> {
        let read = |path: &Option<PathBuf>| {
            let given = path.as_ref().filter(|path| !path.as_os_str().is_empty());
            given.map(files::read).transpose()
        };
        let mut request = request.verify(self.validate_certs);
        if let Some(pem) = read(&self.ca_path)? {
            request = request.authorities(without_mark(pem));
        }
        if let Some(pem) = read(&self.client_cert)? {
            let key = read(&self.client_key)?.unwrap_or_default();
            request = request.identity([without_mark(pem), without_mark(key)].join(&b'\n'));
        }
        Ok(request)
    }

    fn is_packed(&self, response: &Response) -> bool {
        let encoding = response.header("content-encoding");
        self.decompress && encoding.is_some_and(|name| name.eq_ignore_ascii_case("gzip"))
    }

    /// Sends a request whose answer is kept in memory.
    pub fn send(&self, request: &Request) -> Result<Response> {
        let mut response = request.send()?;
        if self.is_packed(&response) && !response.body.is_empty() {
            let packed = std::mem::take(&mut response.body);
            MultiGzDecoder::new(&packed[..]).read_to_end(&mut response.body)?;
        }
        Ok(response)
    }

    /// Sends a request whose answer becomes the file [`downloaded`].
    pub fn download(&self, request: &Request) -> Result<Response> {
        let path = downloaded()?;
        files::remove(&path)?;
        let response = request.download(&path)?;
        if self.is_packed(&response) && files::stat(&path)?.is_some_and(|file| file.size > 0) {
            let mut unpacker = MultiGzDecoder::new(Reader::open(&path)?);
            files::remove(&path)?;
            let mut piece = Vec::new();
            loop {
                piece.clear();
                unpacker.by_ref().take(1 << 20).read_to_end(&mut piece)?;
                files::append(&path, &piece)?;
                if piece.is_empty() {
                    break;
                }
            }
        }
        Ok(response)
    }
}

fn without_mark(text: Vec<u8>) -> Vec<u8> {
    let rest = text.strip_prefix("\u{feff}".as_bytes()).map(Vec::from);
    rest.unwrap_or(text)
}

/// Returns the file in which [`WebArgs::download`] leaves the answer.
pub fn downloaded() -> Result<PathBuf> {
    Ok(files::scratch()?.join("download"))
}

/// Asks for an answer only if it is newer than `time`.
pub fn if_newer(request: Request, time: Option<Time>) -> Result<Request> {
    let Some(time) = time else {
        return Ok(request);
    };
    let utc = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(time.seconds)?);
    let date = jiff::fmt::strtime::format("%a, %d %b %Y %H:%M:%S GMT", utc)?;
    Ok(request.header("if-modified-since", date))
}

/// The last part of a URL's path.
pub fn last_name(url: &str) -> String {
    let place = url.split(['?', '#']).next().unwrap_or_default();
    let path = place.splitn(4, '/').nth(3).unwrap_or_default();
    let name = path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

/// The name for an answer that is saved in a folder. It never leads out of the folder.
pub fn file_name(response: &Response) -> PathBuf {
    let disposition = response.header("content-disposition").unwrap_or_default();
    let offered = disposition.split_once("filename=").and_then(|(_, rest)| {
        let quoted = rest.strip_prefix('"').map(|name| name.split('"'));
        quoted.unwrap_or_else(|| rest.split(';')).next()
    });
    let name = offered.map_or_else(|| last_name(&response.url), str::to_owned);
    Path::new(&name)
        .file_name()
        .map_or("index.html".into(), PathBuf::from)
}

/// The `msg` for an answer.
pub fn summary(response: &Response) -> String {
    let length = response.header("content-length").unwrap_or("unknown");
    match response.status {
        200..300 => format!("OK ({length} bytes)"),
        status => {
            let reason = response.header(":reason").unwrap_or_default();
            format!("HTTP Error {status}: {reason}")
        }
    }
}

/// A value in a header or a form, spelled as Python does.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        other => other.to_string(),
    }
}
