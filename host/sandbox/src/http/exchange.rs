//! A request, and the redirects that follow it.

use std::io::Read;
use std::time::{Duration, Instant};

use ureq::Agent;
use ureq::http::{self, header};
use url::Url;
use wexec_common::http::{Body, Tls, agent, explain, headers, proxy_for};

use super::{require, shown};
use crate::bindings::files::Content;
use crate::bindings::http::{Redirects, Request, Response};
use crate::bindings::types::ErrorKind;
use crate::environment::Environment;
use crate::fault::{Fault, Result};
use crate::state::State;

const MAX_REDIRECTS: usize = 10;
/// A request with this header, which is not sent, takes a 307 or 308 to its POST as the answer.
const NO_REPOST: &str = ":no-repost";
/// The headers that may go to another origin. Any other could be a credential.
const HARMLESS_HEADERS: [&str; 9] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "connection",
    "content-type",
    "if-modified-since",
    "range",
    "user-agent",
];

/// The connections that a call keeps open, and the settings that they were made with.
#[derive(Default)]
pub struct Connections(Option<(Tls, Agent)>);

impl Connections {
    fn agent(&mut self, request: &Request, environment: &Environment) -> &Agent {
        let tls = Tls {
            verify: request.tls.verify,
            authorities: request.tls.authorities.clone(),
            identity: request.tls.identity.clone(),
        };
        self.0.take_if(|(known, _)| *known != tls);
        let new = || (tls.clone(), agent(tls, &|name| environment.get(name)));
        &self.0.get_or_insert_with(new).1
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
        let may_repost = request.headers.iter().all(|(name, _)| name != NO_REPOST);
        request.headers.retain(|(name, _)| name != NO_REPOST);
        for _ in 0..=MAX_REDIRECTS {
            self.control.progress()?;
            self.control
                .record
                .lock()
                .request(&request.method, &shown(&url));
            let (head, body) = self.transmit(&request, &url, until)?.into_parts();
            let mut headers = headers(&head.headers);
            let status = head.status.as_u16();
            let follows = match request.redirects {
                Redirects::None => false,
                Redirects::Safe => matches!(&*request.method, "GET" | "HEAD"),
                Redirects::All => may_repost || status <= 303 || request.method != "POST",
            };
            let Some((_, location)) = headers
                .iter()
                .find(|(name, _)| name == "location")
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

            let next = url.join(location).map_err(|why| {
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
                // A DELETE that has moved is still a DELETE.
                if status != 301 || request.method == "POST" {
                    request.method = "GET".to_owned();
                }
                request.body = Content::Bytes(Vec::new());
                request
                    .headers
                    .retain(|(name, _)| !name.to_lowercase().starts_with("content-"));
            }
            url = next;
        }
        Err(Fault::new(
            ErrorKind::Other,
            format!("it redirects more than {MAX_REDIRECTS} times"),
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
            proxy_for(url, &|name| self.environment.get(name))?
        } else {
            None
        };
        let agent = self.connections.agent(request, &self.environment).clone();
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
