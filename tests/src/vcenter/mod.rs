//! Stand-ins for vCenter appliances: `vc1.lab.test` to `vc250.lab.test`, on ports 443 and 8443.
//! They follow the API's description, and `cargo xtask record vcenter` runs Ansible against them.

mod appliance;

use std::fs;
use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

pub use self::appliance::{Appliance, BASIC, SESSION, SESSION_PREFIX};
use self::appliance::{Request, error};
use crate::playbooks::{Case, Transcript};
use crate::web::read_request;
use crate::{HOSTS, Lab, Output, Program, built};

pub const USER: &str = "administrator@vsphere.local";
pub const PASSWORD: &str = "vc-hunter2";
/// The lab's trust store, to which the stand-ins' authority is added.
pub const TRUST_STORE: &str = "/etc/ssl/certs/ca-certificates.crt";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// It reads a request, even a login, and never answers.
    Silent,
    /// After the login, answers come a byte at a time and never end.
    Drips,
    /// It answers 503 this many more times.
    Busy(u32),
    /// Something else answers, with an HTML page.
    Page,
    /// Its certificate is signed by itself.
    BadCertificate,
    SessionExpires,
    /// After the login, it redirects to `vc1.lab.test`.
    Redirects,
    /// As vSphere 7.0.2, it answers a change of DNS servers with 500.
    DnsFails {
        applied: bool,
    },
    /// It gives back the passwords of proxies.
    ShowsPasswords,
}

pub fn name(number: usize) -> String {
    format!("vc{number}.lab.test")
}

/// A file in `tests/vcenter`.
pub fn file(name: &str) -> PathBuf {
    built::root().join("tests/vcenter").join(name)
}

/// An inventory of the first stand-ins for `tests/vcenter/settings.yml`. Every third has no proxy.
pub fn inventory(count: usize) -> String {
    let mut text = format!("[vcenters:vars]\nvc_user={USER}\nvc_pass={PASSWORD}\n[vcenters]\n");
    for number in 1..=count {
        text += &name(number);
        if number % 3 != 0 {
            text += " proxy_url=http://proxy.example.test proxy_port=3128";
        }
        text.push('\n');
    }
    text
}

/// The names, certificates and sockets of a fleet.
pub struct Site {
    listeners: [TcpListener; 2],
    trusted: Arc<ServerConfig>,
    untrusted: Arc<ServerConfig>,
}

impl Site {
    /// It changes `/etc`, so call it only inside a lab, once.
    pub fn prepare() -> Site {
        let mut script = Command::new("sh");
        script.arg(file("site.sh")).arg(HOSTS.to_string());
        let output = script.arg(TRUST_STORE).output().expect("sh starts");
        assert!(output.status.success(), "{output:?}");
        let listen = |port| {
            let listener = TcpListener::bind(("0.0.0.0", port)).expect("the port is free");
            // SAFETY: it only lengthens the queue of an open socket. The whole fleet shares it.
            unsafe { libc::listen(listener.as_raw_fd(), 1024) };
            listener
        };
        Site {
            listeners: [443, 8443].map(listen),
            trusted: tls("vcenter"),
            untrusted: tls("vcenter-own"),
        }
    }

    /// Each answer comes after `delay`.
    pub fn serve(self, delay: Duration) -> Fleet {
        let appliances = (0..=HOSTS).map(|_| Mutex::default()).collect();
        let fleet = Fleet { appliances, delay };
        for listener in self.listeners {
            let fleet = fleet.clone();
            let configs = [self.trusted.clone(), self.untrusted.clone()];
            thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let (fleet, configs) = (fleet.clone(), configs.clone());
                    thread::spawn(move || fleet.converse(stream, configs));
                }
            });
        }
        fleet
    }
}

fn tls(name: &str) -> Arc<ServerConfig> {
    let read = |kind| fs::read(format!("{name}.{kind}")).expect("site.sh made it");
    crate::web::presenting(&read("pem"), &read("key"))
}

#[derive(Clone)]
pub struct Fleet {
    appliances: Arc<[Mutex<Appliance>]>,
    delay: Duration,
}

impl Fleet {
    pub fn start(lab: &Lab) -> Fleet {
        lab.inside(Site::prepare).serve(Duration::ZERO)
    }

    /// It answers nothing while this is held.
    pub fn at(&self, number: usize) -> MutexGuard<'_, Appliance> {
        self.appliances[number].lock().expect("no panic")
    }

    /// Every stand-in becomes as new.
    pub fn reset(&self) {
        (1..=HOSTS).for_each(|number| *self.at(number) = Appliance::default());
    }

    pub fn open_sessions(&self) -> usize {
        let open = |number| self.at(number).open_sessions.len();
        (1..=HOSTS).map(open).sum()
    }

    /// Runs `tests/vcenter/site.yml`, and notes each task's status and the settings it leaves.
    pub fn observe<'a>(
        &self,
        lab: &'a Lab,
        engine: impl Fn() -> Program<'a>,
        read: impl Fn(&Output) -> Transcript,
    ) -> Value {
        let mut seen = Case::at(file("")).observe(lab, engine, read)["run"].take();
        let settings = |number| (name(number), self.at(number).settings.clone());
        seen["settings"] = (1..=3).map(settings).collect();
        seen.sort_all_objects();
        seen
    }

    fn converse(&self, stream: TcpStream, configs: [Arc<ServerConfig>; 2]) -> io::Result<()> {
        let IpAddr::V4(address) = stream.local_addr()?.ip() else {
            return Ok(());
        };
        let number = usize::from(address.octets()[3]);
        let [trusted, untrusted] = configs;
        let config = match self.at(number).fault {
            Some(Fault::BadCertificate) => untrusted,
            _ => trusted,
        };
        stream.set_nodelay(true)?;
        let connection = ServerConnection::new(config).map_err(io::Error::other)?;
        let mut stream = StreamOwned::new(connection, stream);
        loop {
            let text = read_request(&mut stream)?;
            thread::sleep(self.delay);
            self.respond(number, &parse(&text), &mut stream)?;
            stream.flush()?;
        }
    }

    fn respond(
        &self,
        number: usize,
        request: &Request,
        stream: &mut (impl Read + Write),
    ) -> io::Result<()> {
        let mut appliance = self.at(number);
        (appliance.requests).push(format!("{} {}", request.method, request.target));
        let is_logged_in = request.target != SESSION;
        let (status, body) = match appliance.fault {
            Some(Fault::Silent) => {
                drop(appliance);
                return stream.read_exact(&mut [0]);
            }
            Some(Fault::Drips) if is_logged_in => {
                drop(appliance);
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")?;
                loop {
                    stream.write_all(b" ")?;
                    thread::sleep(Duration::from_millis(50));
                }
            }
            Some(Fault::Redirects) if is_logged_in => {
                let header = format!("Location: https://{}{}", name(1), request.target);
                return send(stream, 307, &header, "");
            }
            Some(Fault::Page) => {
                let page = "<html>\n<head><title>Bad Gateway</title></head>\n<p>Sorry</p></html>";
                return send(stream, 502, "Content-Type: text/html", page);
            }
            Some(Fault::Busy(times @ 1..)) => {
                appliance.fault = Some(Fault::Busy(times - 1));
                error(503, "SERVICE_UNAVAILABLE", "The service is starting.")
            }
            _ => appliance.answer(request),
        };
        match body {
            Value::Null => send(stream, status, "Server: stand-in", ""),
            body => {
                let header = "Content-Type: application/json";
                send(stream, status, header, &body.to_string())
            }
        }
    }
}

fn send(stream: &mut impl Write, status: u16, header: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    let text =
        format!("HTTP/1.1 {status} Some\r\n{header}\r\nContent-Length: {length}\r\n\r\n{body}");
    stream.write_all(text.as_bytes())
}

fn parse(text: &str) -> Request<'_> {
    let (head, body) = text.split_once("\r\n\r\n").expect("a whole head");
    let header = |name| crate::web::header(head, name);
    let mut words = head.split(' ');
    let is_json = header("content-type") == Some("application/json");
    let body = serde_json::from_str(body).ok().filter(|_| is_json);
    Request {
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        authorization: header("authorization"),
        session: header("vmware-api-session-id"),
        body: body.unwrap_or_default(),
    }
}
