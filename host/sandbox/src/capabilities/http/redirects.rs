//! A request, and the redirects that follow it.

use std::io::Read;
use std::time::{Duration, Instant};

use ureq::http;
use url::Url;
use wexec_common::http::{Body, headers};

use super::{Http, effect, require_origin, shown};
use crate::bindings::files::Content;
use crate::bindings::http::{Redirects, Request, Response};
use crate::bindings::{HostError, Result};
use crate::disk::as_path;
use crate::targets::Outgoing;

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

impl Http<'_> {
    /// Returns the last response, and its body.
    pub(super) fn follow_redirects(
        &mut self,
        mut request: Request,
        mut url: Url,
        within: Option<Duration>,
    ) -> Result<(Response, Box<dyn Read>)> {
        let total = request.timeouts.total;
        let total = total.map(|total| Duration::from_millis(total.into()));
        // It ends a little early, so that the module hears of it and can name the request.
        let within = within.map(|left| left.mul_f64(0.95));
        let shortest = total.into_iter().chain(within).min();
        let deadline = shortest.map(|time| Instant::now() + time);
        let mut cookies: Vec<(String, String)> = Vec::new();
        let may_repost = request.headers.iter().all(|(name, _)| name != NO_REPOST);
        request.headers.retain(|(name, _)| name != NO_REPOST);
        for _ in 0..=MAX_REDIRECTS {
            self.call.control.progress()?;
            self.call.record().effect(effect(&request, &url));
            let (head, body) = self.transmit(&request, &url, deadline)?.into_parts();
            let mut headers = headers(&head.headers);
            let status = head.status.as_u16();
            let follows = match request.redirects {
                Redirects::None => false,
                Redirects::Safe => matches!(&*request.method, "GET" | "HEAD"),
                Redirects::All => may_repost || status <= 303 || request.method != "POST",
            };
            let is_redirect = follows && matches!(status, 301..=303 | 307 | 308);
            let location = headers.iter().find(|(name, _)| name == "location");
            let (true, Some((_, location))) = (is_redirect, location) else {
                headers.splice(..0, cookies);
                let response = Response {
                    status,
                    url: url.into(),
                    headers,
                    body: Vec::new(),
                };
                return Ok((response, Box::new(Body(body.into_reader()))));
            };

            let next = url
                .join(location)
                .map_err(|why| HostError::invalid(format!("it redirects to no URL: {why}")))?;
            headers.retain(|(name, _)| name == "set-cookie");
            if next.origin() == url.origin() {
                for (_, cookie) in &headers {
                    add_cookie(&mut request.headers, cookie);
                }
            } else {
                let allowed = [&self.state.net[..], &self.state.redirect].concat();
                require_origin(&allowed, &next)?;
                keep_headers(&mut request, |name| HARMLESS_HEADERS.contains(&name));
                request.tls.identity = None;
                let has_body = !matches!(&request.body, Content::Bytes(bytes) if bytes.is_empty());
                if has_body && status > 303 {
                    let why = format!(
                        "it redirects to {}, and a body is not sent to another origin",
                        shown(&next)
                    );
                    return Err(HostError::other(why));
                }
            }
            cookies.append(&mut headers);
            if status <= 303 && request.method != "HEAD" {
                // A DELETE that has moved is still a DELETE.
                if status != 301 || request.method == "POST" {
                    request.method = "GET".to_owned();
                }
                request.body = Content::Bytes(Vec::new());
                keep_headers(&mut request, |name| !name.starts_with("content-"));
            }
            url = next;
        }
        Err(HostError::other(format!(
            "it redirects more than {MAX_REDIRECTS} times"
        )))
    }

    fn transmit(
        &mut self,
        request: &Request,
        url: &Url,
        deadline: Option<Instant>,
    ) -> Result<http::Response<ureq::Body>> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(HostError::invalid("only http and https are supported"));
        }
        let mut head = http::Request::builder()
            .method(&*request.method)
            .uri(&url[..url::Position::AfterQuery]);
        for (name, value) in &request.headers {
            head = head.header(name, value.as_bytes());
        }
        let expects_body = matches!(&*request.method, "POST" | "PUT" | "PATCH");
        let (body, length): (&mut dyn Read, _) = match &request.body {
            Content::Bytes(bytes) => {
                let has_body = expects_body || !bytes.is_empty();
                (&mut &bytes[..], has_body.then_some(bytes.len() as u64))
            }
            Content::File(path) => {
                let (file, stat) = self.files.open_regular(as_path(path))?;
                (&mut { file }, Some(stat.st_size as u64))
            }
        };
        self.call.target().send(Outgoing {
            request,
            url,
            head,
            body,
            length,
            is_probe: self.is_probe(&request.method, url),
            deadline,
            environment: &self.call.environment,
            connections: &mut self.state.connections,
        })
    }
}

/// Keeps the headers whose name, in lower case, passes the test.
fn keep_headers(request: &mut Request, test: fn(&str) -> bool) {
    (request.headers).retain(|(name, _)| test(&name.to_lowercase()));
}

fn add_cookie(headers: &mut Vec<(String, String)>, set_cookie: &str) {
    let pair = set_cookie.split(';').next().unwrap_or_default();
    let mut all = headers.iter_mut();
    match all.find(|(name, _)| name.eq_ignore_ascii_case("cookie")) {
        Some((_, cookies)) => cookies.extend(["; ", pair]),
        None => headers.push(("cookie".to_owned(), pair.to_owned())),
    }
}
