//! The `http` capability: which requests a call may make, and where their answers go.

mod exchange;

use std::io::Read;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use url::Url;
use wexec_common::http::endpoint;
use wexec_wire::Limits;

pub use self::exchange::Connections;
use crate::bindings::http::{Host, Request, Response};
use crate::bindings::types::ErrorKind;
use crate::control::{Activity, Stop};
use crate::fault::{Fault, Result};
use crate::files::pour;
use crate::state::State;

/// A download that is slower than this uses up the call's deadline.
const SLOWEST_BYTES_A_SECOND: f64 = 16384.0;

impl Host for State {
    fn send(&mut self, request: Request) -> Result<Response> {
        let (time_left, limit) = (self.control.time_left(), self.control.limits.result);
        self.request(request, Some(time_left), |_, response, chunk| {
            if (response.body.len() + chunk.len()) as u64 > limit {
                let what = format!("the answer is larger than {}", Limits::show_size(limit));
                return Err(Fault::new(
                    ErrorKind::TooLarge,
                    Limits::broken("result", &what),
                ));
            }
            response.body.extend_from_slice(chunk);
            Ok(())
        })
    }

    fn download(&mut self, request: Request, path: Vec<u8>) -> Result<Response> {
        let mut file = self.on_path("write", &path, State::open_in_scratch)?;
        self.request(request, None, |state, _, chunk| {
            state.charge_scratch(chunk.len() as u64)?;
            state.control.allow(Duration::from_secs_f64(
                chunk.len() as f64 / SLOWEST_BYTES_A_SECOND,
            ));
            Ok(std::io::Write::write_all(&mut file, chunk)?)
        })
    }

    fn reach(&mut self, host: String, port: u16, timeout_ms: u32, most: u32) -> Result<Vec<u8>> {
        let host = host.trim_matches(['[', ']']);
        let place = if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        };
        self.host_call("connect to", &place, |state| {
            let url = parse(&format!("tcp://{place}"))?;
            let is_same = |granted: &Url| {
                endpoint(granted) == endpoint(&url)
                    && url.username().is_empty()
                    && url.path().is_empty()
            };
            require(&state.grants.net, is_same, &format!("tcp://{place}"))?;
            state.control.enter(Activity::Request);
            if let Some(rehearsal) = state.environment.rehearsal() {
                return rehearsal.reach(&place, most);
            }
            let until = Instant::now() + Duration::from_millis(timeout_ms.into());
            let left = || {
                until
                    .saturating_duration_since(Instant::now())
                    .max(Duration::from_millis(1))
            };
            let mut connected = Err(std::io::ErrorKind::NotFound.into());
            for address in (host, port).to_socket_addrs()? {
                connected = connected.or_else(|_| TcpStream::connect_timeout(&address, left()));
            }
            let (mut stream, mut said) = (connected?, vec![0; most.min(1 << 20) as usize]);
            let mut length = 0;
            while length < said.len() && Instant::now() < until {
                // Once the peer has spoken, a short pause means that it is done.
                stream.set_read_timeout(Some(if length == 0 {
                    left()
                } else {
                    left().min(Duration::from_millis(100))
                }))?;
                match stream.read(&mut said[length..]) {
                    Ok(more @ 1..) => length += more,
                    _ => break,
                }
            }
            said.truncate(length);
            Ok(said)
        })
    }
}

impl State {
    fn is_probe(&self, method: &str, url: &Url) -> bool {
        let mut declared = self.grants.probe_request.iter();
        matches!(method, "GET" | "HEAD" | "OPTIONS")
            || declared.any(|pattern| covers(pattern, method, url))
    }

    /// `take` gets the body of the last response, piece by piece.
    fn request(
        &mut self,
        request: Request,
        within: Option<Duration>,
        mut take: impl FnMut(&mut State, &mut Response, &[u8]) -> Result<()>,
    ) -> Result<Response> {
        let url = parse(&request.url)?;
        let subject = format!("{} {}", request.method, shown(&url));
        self.host_call("request", &subject, |state| {
            require(
                &state.grants.net,
                |granted| granted.origin() == url.origin(),
                &url.origin().ascii_serialization(),
            )?;
            if state.check && !state.is_probe(&request.method, &url) {
                state
                    .control
                    .record
                    .lock()
                    .request(&request.method, &shown(&url));
                return Err(Stop::Skipped(subject.clone()).into());
            }
            state.control.enter(Activity::Request);
            let (mut response, mut body) = state.exchange(request, url, within)?;
            let control = state.control.clone();
            pour(&control, &mut body, &mut |chunk| {
                take(state, &mut response, chunk)
            })?;
            Ok(response)
        })
    }
}

/// A pattern is `METHOD PATH?PARAMETER`. The method and the path may be `*`, and the query, if the
/// pattern names a parameter, must have it.
fn covers(pattern: &str, method: &str, url: &Url) -> bool {
    let (wanted_method, target) = pattern.split_once(' ').unwrap_or((pattern, "*"));
    let (path, parameter) = target.split_once('?').unwrap_or((target, ""));
    let mut query = url.query().unwrap_or_default().split('&');
    [method, "*"].contains(&wanted_method)
        && [url.path(), "*"].contains(&path)
        && (parameter.is_empty() || query.any(|given| given == parameter))
}

fn parse(url: &str) -> Result<Url> {
    let hidden = crate::record::without_credentials(url);
    Url::parse(url).map_err(|why| {
        Fault::new(
            ErrorKind::Invalid,
            format!("{hidden:?} is not a URL: {why}"),
        )
    })
}

/// Without its credentials, and without its query, which often holds some.
fn shown(url: &Url) -> String {
    let query = if url.query().is_some() { "?..." } else { "" };
    format!(
        "{}://{}{query}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPath]
    )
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
    Err(Fault::new(
        ErrorKind::Denied,
        format!("denied: reaching {wanted} needs the grant net = [{wanted:?}]"),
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
