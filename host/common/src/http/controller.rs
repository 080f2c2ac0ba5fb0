//! Requests that the controller makes itself.

use std::io::{self, Read};
use std::time::Duration;

use ureq::http::{Request, Response};
use ureq::{Agent, SendBody};
use url::Url;

use super::{Body, Tls, agent, explain, proxy_for};

/// A client that checks certificates against this machine's trust store, and follows no redirect.
pub struct HttpClient {
    agent: Agent,
    silence: Duration,
    total: Duration,
}

impl HttpClient {
    /// A request fails if the server is silent for `silence`, or is not done within `total`.
    pub fn new(silence: Duration, total: Duration) -> HttpClient {
        let tls = Tls {
            verify: true,
            authorities: None,
            identity: None,
        };
        HttpClient {
            agent: agent(tls, &variable),
            silence,
            total,
        }
    }

    /// Sends a request. One with a body must have its `Content-Length`.
    pub fn send(
        &self,
        request: Request<Option<&[u8]>>,
        use_proxy: bool,
    ) -> io::Result<Response<Box<dyn Read>>> {
        let url = Url::parse(&request.uri().to_string()).map_err(io::Error::other)?;
        let proxy = use_proxy.then(|| proxy_for(&url, &variable));
        let proxy = proxy.transpose()?;
        let (head, bytes) = request.into_parts();
        let body = match bytes {
            Some(bytes) => SendBody::from_owned_reader(io::Cursor::new(bytes.to_vec())),
            None => SendBody::none(),
        };
        let silence = Some(self.silence);
        let request = (self.agent)
            .configure_request(Request::from_parts(head, body))
            .proxy(proxy.flatten())
            .timeout_resolve(silence)
            .timeout_connect(silence)
            .timeout_per_read(silence)
            .timeout_per_write(silence)
            .timeout_global(Some(self.total));
        let response = self.agent.run(request.build()).map_err(explain)?;
        Ok(response.map(|body| Box::new(Body(body.into_reader())) as _))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
