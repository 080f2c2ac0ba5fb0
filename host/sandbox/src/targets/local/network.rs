//! Requests and connections to real servers.

use std::io::{self, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use ureq::http::{self, header::CONTENT_LENGTH};
use ureq::{Agent, SendBody};
use wexec_common::http::{Tls, agent, explain, proxy_for};

use super::Local;
use crate::bindings::Result;
use crate::targets::{Network, Outgoing};

/// Once a peer has spoken, a pause of this length means that it is done.
const PAUSE_AFTER_GREETING: Duration = Duration::from_millis(100);

/// The connections that a call keeps open, and the settings that they were made with.
pub type Connections = Option<(Tls, Agent)>;

impl Network for Local {
    fn send(&self, outgoing: Outgoing) -> Result<http::Response<ureq::Body>> {
        let (request, mut head) = (outgoing.request, outgoing.head);
        let variable = |name: &str| outgoing.environment.get(name);
        let proxy = request
            .use_proxy
            .then(|| proxy_for(outgoing.url, &variable));
        let proxy = proxy.unwrap_or(Ok(None))?;
        let tls = Tls {
            verify: request.tls.verify,
            authorities: request.tls.authorities.clone(),
            identity: request.tls.identity.clone(),
        };
        outgoing.connections.take_if(|(known, _)| *known != tls);
        let new = || (tls.clone(), agent(tls, &variable));
        let (_, agent) = outgoing.connections.get_or_insert_with(new);

        let is_length = |(name, _): &(String, _)| name.eq_ignore_ascii_case("content-length");
        if let Some(length) = outgoing.length
            && !request.headers.iter().any(is_length)
        {
            head = head.header(CONTENT_LENGTH, length);
        }
        let milliseconds = |count: u32| Some(Duration::from_millis(count.max(1).into()));
        let time_left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let run = |body: SendBody| {
            let configured = agent
                .configure_request(head.body(body)?)
                .proxy(proxy)
                .timeout_resolve(milliseconds(request.timeouts.connect))
                .timeout_connect(milliseconds(request.timeouts.connect))
                .timeout_per_read(milliseconds(request.timeouts.silence))
                .timeout_per_write(milliseconds(request.timeouts.silence))
                .timeout_global(outgoing.deadline.map(time_left));
            agent.run(configured.build())
        };
        let answer = match outgoing.length {
            Some(_) => run(SendBody::from_reader(outgoing.body)),
            None => run(SendBody::none()),
        };
        Ok(answer.map_err(explain)?)
    }

    fn reach(&self, host: &str, port: u16, timeout: Duration, max: u32) -> Result<Vec<u8>> {
        let deadline = Instant::now() + timeout;
        // A socket takes no timeout of zero.
        let left = || (deadline - Instant::now()).max(Duration::from_millis(1));
        let mut connected = Err(io::ErrorKind::NotFound.into());
        for address in (host, port).to_socket_addrs()? {
            connected = connected.or_else(|_| TcpStream::connect_timeout(&address, left()));
        }
        let (mut stream, mut greeting) = (connected?, vec![0; max.min(1 << 20) as usize]);
        let (mut length, mut longest_pause) = (0, Duration::MAX);
        while length < greeting.len() && Instant::now() < deadline {
            stream.set_read_timeout(Some(left().min(longest_pause)))?;
            match stream.read(&mut greeting[length..]) {
                Ok(more @ 1..) => length += more,
                _ => break,
            }
            longest_pause = PAUSE_AFTER_GREETING;
        }
        greeting.truncate(length);
        Ok(greeting)
    }
}
