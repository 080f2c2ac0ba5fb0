//! The `http` capability: which requests a call may make, and where their answers go.

mod redirects;

use std::io::Write;
use std::mem::take;
use std::time::Duration;

use url::Url;
use wexec_common::http::endpoint;
use wexec_manifest::{Bound, without_logins};
use wexec_wire::Limits;

use super::files::Files;
use crate::bindings::http::{Host, Request, Response};
use crate::bindings::{ErrorKind, HostError, Result, denied};
use crate::call::{Activity, Effect};
use crate::disk::copy_chunks;
use crate::targets::local::Connections;
use crate::targets::socket_address;

/// The slowest download that does not use up the call's deadline.
const MIN_BYTES_A_SECOND: f64 = 16384.0;

#[derive(Default)]
pub struct HttpState {
    net: Vec<String>,
    redirect: Vec<String>,
    probe_request: Vec<String>,
    connections: Connections,
}

impl HttpState {
    pub fn grant(&mut self, grants: &mut Bound) {
        self.net = take(&mut grants.net);
        self.redirect = take(&mut grants.redirect);
        self.probe_request = take(&mut grants.probe_request);
    }
}

capability!(http => Http(all) {
    state: &'a mut HttpState = &mut all.http,
    files: Files<'a> = all.files.view(&all.call, &mut all.table, &all.process),
});

impl Host for Http<'_> {
    fn send(&mut self, request: Request) -> Result<Response> {
        let (time_left, limit) = (
            self.call.control.time_left(),
            self.call.control.limits.result,
        );
        self.request(request, Some(time_left), &mut |_, response, chunk| {
            if (response.body.len() + chunk.len()) as u64 > limit {
                let what = format!("the answer is larger than {}", Limits::show_size(limit));
                let message = Limits::broken("result", &what);
                return Err(HostError::new(ErrorKind::TooLarge, message));
            }
            response.body.extend_from_slice(chunk);
            Ok(())
        })
    }

    fn download(&mut self, request: Request, path: Vec<u8>) -> Result<Response> {
        let mut file = self.files.on_path("write", &path, Files::open_in_scratch)?;
        let control = &self.call.control;
        self.request(request, None, &mut |files, _, chunk| {
            files.charge_scratch(chunk.len() as u64)?;
            let seconds = chunk.len() as f64 / MIN_BYTES_A_SECOND;
            control.allow(Duration::from_secs_f64(seconds));
            Ok(file.write_all(chunk)?)
        })
    }

    fn reach(&mut self, host: String, port: u16, timeout_ms: u32, max: u32) -> Result<Vec<u8>> {
        let host = host.trim_matches(['[', ']']);
        let address = socket_address(host, port);
        self.call.host_call("connect to", &address, || {
            let wanted = format!("tcp://{address}");
            let url = parse(&wanted)?;
            let is_bare = url.username().is_empty() && url.path().is_empty();
            let is_same = |granted: &Url| is_bare && endpoint(granted) == endpoint(&url);
            require(&self.state.net, is_same, &wanted)?;
            self.call.control.enter(Activity::Request);
            let timeout = Duration::from_millis(timeout_ms.into());
            self.call.target().reach(host, port, timeout, max)
        })
    }
}

/// A function that takes the next piece of a response's body.
type BodySink<'a> = &'a mut dyn FnMut(&mut Files, &mut Response, &[u8]) -> Result<()>;

impl Http<'_> {
    fn is_probe(&self, method: &str, url: &Url) -> bool {
        let mut declared = self.state.probe_request.iter();
        matches!(method, "GET" | "HEAD" | "OPTIONS")
            || declared.any(|pattern| covers(pattern, method, url))
    }

    /// Makes a request if it is granted, and passes the body of the last response to `sink`.
    fn request(
        &mut self,
        request: Request,
        within: Option<Duration>,
        sink: BodySink,
    ) -> Result<Response> {
        let (call, url) = (self.call, parse(&request.url)?);
        let subject = format!("{} {}", request.method, shown(&url));
        call.host_call("request", &subject, || {
            require_origin(&self.state.net, &url)?;
            if !self.is_probe(&request.method, &url) {
                call.permit_unknown_change(&subject, || effect(&request, &url))?;
            }
            call.control.enter(Activity::Request);
            let (mut response, mut body) = self.follow_redirects(request, url, within)?;
            let mut take = |chunk: &[u8]| sink(&mut self.files, &mut response, chunk);
            copy_chunks(&call.control, &mut body, &mut take)?;
            Ok(response)
        })
    }
}

fn effect(request: &Request, url: &Url) -> Effect {
    let (method, url) = (request.method.clone(), shown(url));
    Effect::Request { method, url }
}

/// Whether a pattern, `METHOD PATH?PARAMETER`, covers a request. The method and the path may be
/// `*`, and the query, if the pattern names a parameter, must have it.
fn covers(pattern: &str, method: &str, url: &Url) -> bool {
    let (wanted_method, target) = pattern.split_once(' ').unwrap_or((pattern, "*"));
    let (path, parameter) = target.split_once('?').unwrap_or((target, ""));
    let mut query = url.query().unwrap_or_default().split('&');
    [method, "*"].contains(&wanted_method)
        && [url.path(), "*"].contains(&path)
        && (parameter.is_empty() || query.any(|given| given == parameter))
}

fn parse(url: &str) -> Result<Url> {
    let invalid =
        |why| HostError::invalid(format!("{:?} is not a URL: {why}", without_logins(url)));
    Url::parse(url).map_err(invalid)
}

/// Returns a URL without its credentials, and without its query, which often holds some.
fn shown(url: &Url) -> String {
    let query = if url.query().is_some() { "?..." } else { "" };
    let location = &url[url::Position::BeforeHost..url::Position::AfterPath];
    format!("{}://{location}{query}", url.scheme())
}

fn require_origin(grants: &[String], url: &Url) -> Result<()> {
    let origin = url.origin();
    let is_same = |granted: &Url| granted.origin() == origin;
    require(grants, is_same, &origin.ascii_serialization())
}

fn require(grants: &[String], covers: impl Fn(&Url) -> bool, wanted: &str) -> Result<()> {
    let allows = |grant: &String| {
        // A checksum names its list as `sha256:https://...`.
        let unlabelled = grant.split_once(':').map_or("", |(_, rest)| rest);
        let mut urls = [grant, unlabelled].into_iter().flat_map(Url::parse);
        grant == "*" || urls.any(|granted| covers(&granted))
    };
    if grants.iter().any(allows) {
        return Ok(());
    }
    Err(denied!(
        "reaching {wanted} needs the grant net = [{wanted:?}]"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_request_covers_no_other() {
        let covers = |pattern, method, url| covers(pattern, method, &Url::parse(url).unwrap());
        assert!(covers("POST /login", "POST", "https://a/login?x=1"));
        assert!(!covers("POST /login", "PUT", "https://a/login"));
        assert!(!covers("POST /login", "POST", "https://a/login/../wipe"));
        assert!(covers("* *?dry=All", "PATCH", "https://a/b?c=d&dry=All"));
        assert!(!covers("* *?dry=All", "PATCH", "https://a/b?c=dry=All"));
    }
}
