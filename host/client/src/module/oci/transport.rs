//! One request to a registry or its token service, and the redirects that follow it.

use std::io::{self, Read};
use std::time::Duration;

use rustls::{CertificateError::UnknownIssuer, InvalidMessage::InvalidContentType};
use ureq::http::{self, HeaderMap, Method, header};
use url::{Host, Origin, Url};
use wexec_common::HttpClient;

use super::error::RegistryError::{self, BadAnswer};

/// The variable that lists the hosts, with their ports, that are reached without TLS.
pub const PLAIN_HTTP: &str = "WEXEC_PLAIN_HTTP";
const MAX_SILENCE: Duration = Duration::from_secs(30);
const MAX_REQUEST: Duration = Duration::from_secs(15 * 60);
pub const MAX_REDIRECTS: usize = 10;
pub const FORM_TYPE: &str = "application/x-www-form-urlencoded";

pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub accept: &'a str,
    /// The body's media type and its bytes.
    pub body: Option<(&'a str, &'a [u8])>,
}

impl Request<'_> {
    pub fn new(method: Method, url: Url) -> Self {
        Request {
            method,
            url,
            accept: "*/*",
            body: None,
        }
    }
}

pub struct Response {
    pub status: u16,
    /// The URL of the last request, after any redirects.
    pub url: Url,
    pub headers: HeaderMap,
    body: Box<dyn Read>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn location(&self) -> Option<Url> {
        self.url.join(self.header("location")?).ok()
    }

    pub fn read(self, limit: u64) -> Result<Vec<u8>, RegistryError> {
        let mut bytes = Vec::new();
        let read = self.body.take(limit + 1).read_to_end(&mut bytes);
        let from = origin_of(&self.url);
        match read {
            Err(error) => Err(RegistryError::BrokeOff(from, error.into())),
            Ok(length) if length as u64 > limit => Err(RegistryError::TooLarge(from, limit)),
            Ok(_) => Ok(bytes),
        }
    }
}

/// Returns the part of a URL that is safe to show. The rest may hold a signature.
pub fn origin_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub struct Transport {
    client: HttpClient,
    /// The registry's own scheme and host.
    pub base: Url,
}

impl Transport {
    pub fn to(host: &str) -> Result<Transport, RegistryError> {
        let url = |scheme| Url::parse(&format!("{scheme}://{host}/v2/"));
        let mut transport = Transport {
            client: HttpClient::new(MAX_SILENCE, MAX_REQUEST),
            base: url("http")?,
        };
        let is_plain = is_listed(&transport.base)
            || (is_loopback(&transport.base) && transport.answers_without_tls()?);
        if !is_plain {
            transport.base = url("https")?;
        }
        Ok(transport)
    }

    /// Tries plain HTTP. A server that wants TLS hangs up, or says that the request is bad.
    fn answers_without_tls(&self) -> Result<bool, RegistryError> {
        let request = Request::new(Method::GET, self.base.clone());
        match self.once(&request, &self.base, None) {
            Ok(response) => Ok(response.status != 400),
            Err(error) => match error.kind() {
                io::ErrorKind::TimedOut | io::ErrorKind::ConnectionRefused => {
                    Err(unreachable(&self.base, error))
                }
                _ => Ok(false),
            },
        }
    }

    /// Sends a request and follows its redirects. `authorization` goes only to the origin that it
    /// is given with.
    pub fn send(
        &self,
        request: &Request,
        authorization: Option<(&Origin, &str)>,
    ) -> Result<Response, RegistryError> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            self.allow(&url)?;
            let value = authorization.filter(|(origin, _)| **origin == url.origin());
            let response = self.once(request, &url, value.map(|(_, value)| value));
            let response = response.map_err(|error| unreachable(&url, error))?;
            let follows = match response.status {
                301..=303 => request.body.is_none(),
                status => matches!(status, 307 | 308),
            };
            let next = if follows { response.location() } else { None };
            let Some(next) = next else {
                return Ok(response);
            };
            if matches!(request.body, Some((FORM_TYPE, _))) && next.origin() != url.origin() {
                let (from, to) = (origin_of(&url), origin_of(&next));
                return Err(RegistryError::LoginRedirected(from, to));
            }
            url = next;
        }
        Err(RegistryError::TooManyRedirects)
    }

    fn allow(&self, url: &Url) -> Result<(), RegistryError> {
        let may_be_plain = is_listed(url) || (is_loopback(url) && is_loopback(&self.base));
        match url.scheme() {
            _ if !url.username().is_empty() || url.password().is_some() => Err(BadAnswer(
                "the registry points to a URL with a user or password in it",
            )),
            "https" => Ok(()),
            "http" if may_be_plain => Ok(()),
            "http" => Err(RegistryError::PointsToPlainHttp(
                origin_of(url),
                authority(url),
            )),
            _ => Err(BadAnswer("the registry points to a URL that is not HTTP")),
        }
    }

    fn once(
        &self,
        request: &Request,
        url: &Url,
        authorization: Option<&str>,
    ) -> io::Result<Response> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(&url[..url::Position::AfterQuery])
            .header(header::ACCEPT, request.accept);
        if let Some(value) = authorization {
            builder = builder.header(header::AUTHORIZATION, value);
        }
        if let Some((kind, bytes)) = request.body {
            builder = builder.header(header::CONTENT_TYPE, kind);
            builder = builder.header(header::CONTENT_LENGTH, bytes.len());
        }
        let built = builder.body(request.body.map(|(_, bytes)| bytes));
        let response = (self.client).send(built.map_err(io::Error::other)?, !is_loopback(url))?;
        let (head, body) = response.into_parts();
        Ok(Response {
            status: head.status.as_u16(),
            url: url.clone(),
            headers: head.headers,
            body,
        })
    }
}

fn unreachable(url: &Url, error: io::Error) -> RegistryError {
    let inner = error.get_ref().map(|inner| inner as &dyn std::error::Error);
    let mut causes = std::iter::successors(inner, |cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(InvalidContentType)) => {
            RegistryError::NoTls(authority(url))
        }
        Some(rustls::Error::InvalidCertificate(UnknownIssuer)) => {
            RegistryError::UnknownIssuer(origin_of(url), error.into())
        }
        _ => RegistryError::Unreachable(origin_of(url), error.into()),
    }
}

fn authority(url: &Url) -> String {
    url[url::Position::BeforeHost..url::Position::AfterPort].to_owned()
}

fn is_listed(url: &Url) -> bool {
    let list = std::env::var(PLAIN_HTTP).unwrap_or_default();
    let mut listed =
        (list.split(',')).flat_map(|host| Url::parse(&format!("http://{}", host.trim())));
    listed.any(|listed| listed.origin() == url.origin())
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_follows_the_kind_of_a_tls_error_and_not_its_words() {
        let url = Url::parse("https://registry.invalid:5000/v2/").unwrap();
        let kind = |error| unreachable(&url, error);
        let of_tls = |error: rustls::Error| {
            kind(wexec_common::http::explain(io::Error::other(error).into()))
        };
        assert_eq!(
            of_tls(InvalidContentType.into()).to_string(),
            "registry.invalid:5000 does not speak TLS; to allow that, set WEXEC_PLAIN_HTTP=registry.invalid:5000"
        );
        assert!(matches!(
            of_tls(UnknownIssuer.into()),
            RegistryError::UnknownIssuer(..)
        ));
        assert!(matches!(
            kind(io::Error::other("UnknownIssuer")),
            RegistryError::Unreachable(..)
        ));
    }
}
