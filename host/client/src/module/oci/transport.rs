//! One request to a registry or its token service, and the redirects that follow it.

use std::io::{self, Read};
use std::time::Duration;

use ureq::http::{self, HeaderMap, Method, header};
use url::{Host, Origin, Url};
use wexec_common::HttpClient;

use crate::outcome::error::reason;

/// Lists the hosts, with their ports, that are reached without TLS.
const PLAIN_HTTP: &str = "WEXEC_PLAIN_HTTP";
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LONGEST_REQUEST: Duration = Duration::from_secs(15 * 60);
const MAX_REDIRECTS: usize = 10;
pub const FORM_TYPE: &str = "application/x-www-form-urlencoded";

pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub accept: &'a str,
    /// With its media type.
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

pub struct Answer {
    pub status: u16,
    /// Of the last request.
    pub url: Url,
    pub headers: HeaderMap,
    body: Box<dyn Read>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn location(&self) -> Option<Url> {
        self.url.join(self.header("location")?).ok()
    }

    pub fn read(self, most: u64) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let read = self.body.take(most + 1).read_to_end(&mut bytes);
        let from = origin_of(&self.url);
        match read {
            Err(error) => Err(format!(
                "the answer of {from} broke off: {}",
                reason(&error)
            )),
            Ok(length) if length as u64 > most => Err(format!("{from} sent over {most} bytes")),
            Ok(_) => Ok(bytes),
        }
    }
}

/// The rest of a URL may hold a signature.
pub fn origin_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub struct Transport {
    client: HttpClient,
    /// The registry's own scheme and host.
    pub base: Url,
}

impl Transport {
    pub fn to(host: &str) -> Result<Transport, String> {
        let url = |scheme| Url::parse(&format!("{scheme}://{host}/v2/")).map_err(|e| e.to_string());
        let mut transport = Transport {
            client: HttpClient::new(LONGEST_SILENCE, LONGEST_REQUEST),
            base: url("http")?,
        };
        let is_plain = is_listed(&transport.base)
            || (is_loopback(&transport.base) && transport.answers_without_tls()?);
        if !is_plain {
            transport.base = url("https")?;
        }
        Ok(transport)
    }

    /// A server that wants TLS hangs up, or says that the request is bad.
    fn answers_without_tls(&self) -> Result<bool, String> {
        match self.once(
            &Request::new(Method::GET, self.base.clone()),
            &self.base,
            None,
        ) {
            Ok(answer) => Ok(answer.status != 400),
            Err(error) => match error.kind() {
                io::ErrorKind::TimedOut | io::ErrorKind::ConnectionRefused => {
                    Err(unreachable(&self.base, &error))
                }
                _ => Ok(false),
            },
        }
    }

    /// `authorization` goes only to the origin that it is given with.
    pub fn send(
        &self,
        request: &Request,
        authorization: Option<(&Origin, &str)>,
    ) -> Result<Answer, String> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            self.allow(&url)?;
            let value = authorization.filter(|(origin, _)| **origin == url.origin());
            let answer = self.once(request, &url, value.map(|(_, value)| value));
            let answer = answer.map_err(|error| unreachable(&url, &error))?;
            let follows = match answer.status {
                301..=303 => request.body.is_none(),
                status => matches!(status, 307 | 308),
            };
            let Some(next) = answer.location().filter(|_| follows) else {
                return Ok(answer);
            };
            if matches!(request.body, Some((FORM_TYPE, _))) && next.origin() != url.origin() {
                let (from, to) = (origin_of(&url), origin_of(&next));
                return Err(format!("{from} redirects a login to {to}"));
            }
            url = next;
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    }

    fn allow(&self, url: &Url) -> Result<(), String> {
        let may_be_plain = is_listed(url) || (is_loopback(url) && is_loopback(&self.base));
        match url.scheme() {
            _ if !url.username().is_empty() || url.password().is_some() => {
                Err("the registry points to a URL with a user or password in it".to_owned())
            }
            "https" => Ok(()),
            "http" if may_be_plain => Ok(()),
            "http" => Err(format!(
                "the registry points to {}, without TLS; {}",
                origin_of(url),
                advice(url)
            )),
            _ => Err("the registry points to a URL that is not HTTP".to_owned()),
        }
    }

    fn once(
        &self,
        request: &Request,
        url: &Url,
        authorization: Option<&str>,
    ) -> io::Result<Answer> {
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
        Ok(Answer {
            status: head.status.as_u16(),
            url: url.clone(),
            headers: head.headers,
            body,
        })
    }
}

fn unreachable(url: &Url, error: &io::Error) -> String {
    let why = format!("cannot reach {}: {}", origin_of(url), reason(error));
    if why.contains("InvalidContentType") {
        format!("{} does not speak TLS; {}", authority(url), advice(url))
    } else if why.contains("UnknownIssuer") {
        format!("{why}; name its authority in SSL_CERT_FILE")
    } else {
        why
    }
}

fn advice(url: &Url) -> String {
    format!("to allow that, set {PLAIN_HTTP}={}", authority(url))
}

fn authority(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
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
