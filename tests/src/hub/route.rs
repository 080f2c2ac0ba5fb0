//! The cluster proxy: `https://HOST/CLUSTER/PATH` leads to `PATH` on the API server.

use std::collections::HashMap;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use anyhow::Context;
use rustix::net::{Shutdown, shutdown};
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection, StreamOwned};

use crate::Lab;
use crate::kube::{ApiServer, trusting};
use crate::web::{presenting, read_request};

/// More than one request's retries outlast.
const REFUSALS: usize = 5;
const NO_BACKEND: &str = "HTTP/1.0 503 Service Unavailable\r\nContent-Type: text/html\r\n\r\n\
    <html>\n<body>\n<h1>Application is not available</h1>\n</body>\n</html>\n";

struct Route {
    front: Arc<ServerConfig>,
    back: Arc<ClientConfig>,
    backend: String,
    requests: HashMap<String, usize>,
}

/// Serves while `test` runs, which is given the host and port.
pub fn run(lab: &Lab, api: &ApiServer, test: impl FnOnce(&str)) {
    let read = |name| lab.read_bytes(format!("{}/{name}", api.folder));
    let mut route = Route {
        front: presenting(&read("api.crt"), &read("api.key")),
        back: trusting(&read("ca.crt")),
        backend: api.url.replace("https://", ""),
        requests: HashMap::new(),
    };
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:0"));
    let listener = listener.expect("a free port");
    let serve = || {
        for socket in listener.incoming().map_while(Result::ok) {
            if let Err(error) = route.serve(socket) {
                eprintln!("the route dropped a request: {error}");
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| lab.inside(serve));
        let _closing = Closing(&listener);
        test(&listener.local_addr().expect("it is bound").to_string());
    });
}

/// Ends the listener's `accept`, also when the test panics.
struct Closing<'a>(&'a TcpListener);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        shutdown(self.0, Shutdown::Both).expect("it listens");
    }
}

impl Route {
    fn serve(&mut self, socket: TcpStream) -> anyhow::Result<()> {
        socket.set_nodelay(true)?;
        let mut client = StreamOwned::new(ServerConnection::new(self.front.clone())?, socket);
        let request = read_request(&mut client)?;
        let (method, rest) = request.split_once(" /").context("no path")?;
        let (cluster, rest) = rest.split_once('/').context("no cluster")?;
        let count = self.requests.entry(cluster.to_owned()).or_default();
        *count += 1;
        if *count <= REFUSALS || cluster == "offline" {
            client.write_all(NO_BACKEND.as_bytes())?;
        } else {
            let session = ClientConnection::new(self.back.clone(), "localhost".try_into()?)?;
            let mut server = StreamOwned::new(session, TcpStream::connect(&self.backend)?);
            server.sock.set_nodelay(true)?;
            let rest = rest.replacen("\r\n", "\r\nConnection: close\r\n", 1);
            server.write_all(format!("{method} /{rest}").as_bytes())?;
            io::copy(&mut server, &mut client)?;
        }
        client.conn.send_close_notify();
        Ok(client.flush()?)
    }
}
