//! A request, and the redirects that follow it.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use ureq::http::{self, HeaderValue, header};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Proxy};
use url::Url;

use super::resolver::Remembering;
use super::tls::TlsConnector;
use super::{require, shown};
use crate::bindings::files::Content;
use crate::bindings::http::{Redirects, Request, Response, Tls};
use crate::bindings::types::ErrorKind;
use crate::environment::Environment;
use crate::fault::{Fault, Result};
use crate::state::State;

const MOST_REDIRECTS: usize = 10;
/// The headers that may go to another origin. Any other could be a credential.
const HARMLESS_HEADERS: [&str; 8] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-type",
    "if-modified-since",
    "range",
    "user-agent",
];

/// The connections that a call keeps open, and the settings that they were made with.
#[derive(Default)]
pub struct Connections(Option<(Tls, Agent)>);

impl Connections {
    pub(super) fn agent(&mut self, tls: &Tls, environment: &Environment) -> &Agent {
        let key = |tls: &Tls| (tls.verify, tls.authorities.clone(), tls.identity.clone());
        self.0.take_if(|(known, _)| key(known) != key(tls));
        let (_, agent) = self.0.get_or_insert_with(|| {
            let secure = TlsConnector::new(tls.clone(), environment.get("SSL_CERT_FILE"));
            let connector =
                ().chain(ConnectProxyConnector::default())
                    .chain(TcpConnector::default())
                    .chain(secure);
            let config = Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .allow_non_standard_methods(true);
            (
                tls.clone(),
                Agent::with_parts(
                    config.user_agent("wexec").proxy(None).build(),
                    connector,
                    Remembering::default(),
                ),
            )
        });
        agent
    }
}

impl State {
    /// The last response, and its body.
    pub(super) fn exchange(
        &mut self,
        mut request: Request,
        mut url: Url,
        within: Option<Duration>,
    ) -> Result<(Response, Box<dyn Read>)> {
        let total = request
            .timeouts
            .total
            .map(|total| Duration::from_millis(total.into()));
        // A little early, so that the module hears of it and can name the request.
        let until = total
            .into_iter()
            .chain(within.map(|left| left.mul_f64(0.95)))
            .min()
            .map(|time| Instant::now() + time);
        let mut cookies: Vec<(String, String)> = Vec::new();
        for _ in 0..=MOST_REDIRECTS {
            self.control.progress()?;
            self.control
                .record
                .lock()
                .request(&request.method, &shown(&url));
            let (head, body) = self.transmit(&request, &url, until)?.into_parts();
            let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
            let mut headers: Vec<_> = head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), text(value)))
                .collect();
            let status = head.status.as_u16();
            let follows = match request.redirects {
                Redirects::None => false,
                Redirects::Safe => matches!(&*request.method, "GET" | "HEAD"),
                Redirects::All => true,
            };
            let Some(location) = head
                .headers
                .get(header::LOCATION)
                .filter(|_| follows && matches!(status, 301..=303 | 307 | 308))
            else {
                headers.splice(..0, cookies);
                return Ok((
                    Response {
                        status,
                        url: url.into(),
                        headers,
                        body: Vec::new(),
                    },
                    Box::new(Body(body.into_reader())),
                ));
            };

            let next = url.join(&text(location)).map_err(|why| {
                Fault::new(ErrorKind::Invalid, format!("it redirects to no URL: {why}"))
            })?;
            headers.retain(|(name, _)| name == "set-cookie");
            if next.origin() == url.origin() {
                headers
                    .iter()
                    .for_each(|(_, cookie)| add_cookie(&mut request.headers, cookie));
            } else {
                let allowed = [&self.grants.net[..], &self.grants.redirect].concat();
                require(
                    &allowed,
                    |granted| granted.origin() == next.origin(),
                    &next.origin().ascii_serialization(),
                )?;
                request
                    .headers
                    .retain(|(name, _)| HARMLESS_HEADERS.contains(&&*name.to_lowercase()));
                request.tls.identity = None;
                let has_body = !matches!(&request.body, Content::Bytes(bytes) if bytes.is_empty());
                if has_body && status > 303 {
                    let why = format!(
                        "it redirects to {}, and a body is not sent to another origin",
                        shown(&next)
                    );
                    return Err(Fault::new(ErrorKind::Other, why));
                }
            }
            cookies.append(&mut headers);
            if status <= 303 && request.method != "HEAD" {
                (request.method, request.body) = ("GET".to_owned(), Content::Bytes(Vec::new()));
                request
                    .headers
                    .retain(|(name, _)| !name.to_lowercase().starts_with("content-"));
            }
            url = next;
        }
        Err(Fault::new(
            ErrorKind::Other,
            format!("it redirects more than {MOST_REDIRECTS} times"),
        ))
    }

    fn transmit(
        &mut self,
        request: &Request,
        url: &Url,
        until: Option<Instant>,
    ) -> Result<http::Response<ureq::Body>> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Fault::new(
                ErrorKind::Invalid,
                "only http and https are supported",
            ));
        }
        let mut builder = http::Request::builder()
            .method(&*request.method)
            .uri(&url[..url::Position::AfterQuery]);
        for (name, value) in &request.headers {
            builder = builder.header(name, value.as_bytes());
        }
        if let Some(rehearsal) = self.environment.rehearsal().cloned() {
            builder.body(()).map_err(|error| explain(error.into()))?;
            let mut body = Vec::new();
            match &request.body {
                Content::Bytes(bytes) => body.clone_from(bytes),
                Content::File(path) => {
                    let (mut file, _) = self.open_regular(crate::files::as_path(path))?;
                    file.read_to_end(&mut body)?;
                }
            }
            return rehearsal.request(request, url, body, self.is_probe(&request.method, url));
        }
        let proxy = if request.use_proxy {
            proxy_for(url, &self.environment)?
        } else {
            None
        };
        let agent = self
            .connections
            .agent(&request.tls, &self.environment)
            .clone();
        let milliseconds = |count: u32| Some(Duration::from_millis(count.max(1).into()));
        let (connect, silence) = (
            milliseconds(request.timeouts.connect),
            milliseconds(request.timeouts.silence),
        );
        let run = |body: ureq::SendBody, length: Option<u64>| {
            let has_length = request
                .headers
                .iter()
                .any(|(name, _)| name.eq_ignore_ascii_case("content-length"));
            let builder = length
                .filter(|_| !has_length)
                .into_iter()
                .fold(builder, |builder, length| {
                    builder.header(header::CONTENT_LENGTH, length)
                });
            let configured = agent
                .configure_request(builder.body(body)?)
                .proxy(proxy)
                .timeout_resolve(connect)
                .timeout_connect(connect)
                .timeout_per_read(silence)
                .timeout_per_write(silence)
                .timeout_global(until.map(|until| until.saturating_duration_since(Instant::now())));
            agent.run(configured.build())
        };
        let answered = match &request.body {
            Content::Bytes(bytes)
                if bytes.is_empty() && !matches!(&*request.method, "POST" | "PUT" | "PATCH") =>
            {
                run(ureq::SendBody::none(), None)
            }
            Content::Bytes(bytes) => run(
                ureq::SendBody::from_reader(&mut &bytes[..]),
                Some(bytes.len() as u64),
            ),
            Content::File(path) => {
                let (mut file, stat) = self.open_regular(crate::files::as_path(path))?;
                run(
                    ureq::SendBody::from_reader(&mut file),
                    Some(stat.st_size as u64),
                )
            }
        };
        answered.map_err(|error| explain(error).into())
    }
}

pub(super) struct Body(pub ureq::BodyReader<'static>);

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| explain(error.into()))
    }
}

pub(super) fn explain(error: ureq::Error) -> io::Error {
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

fn add_cookie(headers: &mut Vec<(String, String)>, set_cookie: &str) {
    let pair = set_cookie.split(';').next().unwrap_or_default();
    match headers
        .iter_mut()
        .find(|(name, _)| name.eq_ignore_ascii_case("cookie"))
    {
        Some((_, cookies)) => cookies.extend(["; ", pair]),
        None => headers.push(("cookie".to_owned(), pair.to_owned())),
    }
}

pub(super) fn proxy_for(url: &Url, environment: &Environment) -> Result<Option<Proxy>> {
    let variable = |name: &str| {
        environment
            .get(name)
            .or_else(|| environment.get(&name.to_uppercase()))
            .filter(|value| !value.is_empty())
    };
    let (host, port) = super::endpoint(url).unwrap_or_default();
    let is_exempt = |entry: &str| {
        let entry = entry.trim().trim_start_matches('.').to_lowercase();
        let matches = |name: &str| name == entry || name.ends_with(&format!(".{entry}"));
        entry == "*" || matches(&host) || matches(&format!("{host}:{port}"))
    };
    if variable("no_proxy").is_some_and(|list| list.split(',').any(is_exempt)) {
        return Ok(None);
    }
    let name = format!("{}_proxy", url.scheme());
    let unusable = |_| {
        Fault::new(
            ErrorKind::Invalid,
            format!("{name} or all_proxy is not the URL of an HTTP proxy"),
        )
    };
    variable(&name)
        .or_else(|| variable("all_proxy"))
        .map(|proxy| Proxy::new(&proxy).map_err(unusable))
        .transpose()
}
