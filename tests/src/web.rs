//! A small HTTP and HTTPS server, and proxy, on a lab's loopback interface.
//!
//! | path | answer |
//! |---|---|
//! | `/to/STATUS/URL` | a redirect |
//! | `/silent`, `/drip` | nothing; a body that never ends |
//! | `/zeros/N` | N bytes |
//! | `/short` | less than it announces |
//! | `/cached` | 304 to a conditional request |
//! | `/header/NAME` | that header |
//! | `/text/HEX` | those bytes |
//! | `/raw/HEX` | those bytes, as the whole response |
//! | any other | `hello` |

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::Lab;

/// Makes `NAME.pem` and `NAME.key` in the working folder. `ca` signs `server`, `client` and
/// `misnamed`; `own` signs itself.
pub fn make_certificates(lab: &Lab) {
    lab.sh(r#"
        new() { n=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$n -keyout $n.key -out $n.pem "$@"; }
        signed() { new $1 -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:$2; }
        new ca; new own -addext subjectAltName=DNS:localhost
        signed server localhost; signed client client; signed misnamed elsewhere.test"#);
}

/// For a server that asks for no client certificate. Both arguments are PEM.
pub(crate) fn presenting(certificate: &[u8], key: &[u8]) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_slice(certificate).expect("PEM");
    let key = PrivateKeyDer::from_pem_slice(key).expect("PEM");
    #[allow(deprecated, reason = "it is the provider that wexec is built with")]
    let mut provider = rustls::crypto::ring::default_provider();
    // rustls would insist on it, where other servers take the client's much cheaper first choice.
    (provider.kx_groups).retain(|group| group.name() != rustls::NamedGroup::secp384r1);
    let builder = ServerConfig::builder_with_provider(provider.into());
    let builder = builder.with_safe_default_protocol_versions();
    let builder = builder.expect("ring has them").with_no_client_auth();
    let config = builder.with_single_cert(vec![certificate], key);
    config.expect("a pair").into()
}

type Log = Arc<Mutex<Vec<String>>>;

pub struct Server {
    pub url: String,
    log: Log,
}

impl Server {
    pub fn http(lab: &Lab) -> Server {
        Server::start(lab, None, None)
    }

    /// It notes a certificate of the client's as a line `client-certificate`.
    pub fn https(lab: &Lab, name: &str) -> Server {
        let pem = |name: &str| {
            CertificateDer::from_pem_slice(&lab.read_bytes(format!("{name}.pem"))).expect("PEM")
        };
        let key = PrivateKeyDer::from_pem_slice(&lab.read_bytes(format!("{name}.key")));
        let mut roots = RootCertStore::empty();
        roots.add(pem("ca")).expect("a CA");
        #[allow(deprecated, reason = "it is the provider that wexec is built with")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring has them")
            .with_client_cert_verifier(clients.allow_unauthenticated().build().expect("a root"))
            .with_single_cert(vec![pem(name)], key.expect("PEM"));
        Server::start(lab, Some(config.expect("a pair").into()), None)
    }

    /// A proxy whose first `CONNECT` leads to `behind`. It answers plain requests itself.
    pub fn proxy(lab: &Lab, behind: &Server) -> Server {
        let (_, address) = behind.url.split_once("://").expect("a URL");
        let tunnel = lab.inside(|| TcpStream::connect(address));
        Server::start(lab, None, Some(tunnel.expect("it listens")))
    }

    /// A URL at which it sends `response` as it is, and closes.
    pub fn answering(&self, response: &[u8]) -> String {
        let hex = String::from_iter(response.iter().map(|byte| format!("{byte:02x}")));
        format!("{}/raw/{hex}", self.url)
    }

    /// Each request so far, with its body, in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.log.lock().expect("no panic").clone()
    }

    fn start(lab: &Lab, tls: Option<Arc<ServerConfig>>, tunnel: Option<TcpStream>) -> Server {
        let listener = lab
            .inside(|| TcpListener::bind("127.0.0.1:0"))
            .expect("a free port");
        let scheme = if tls.is_some() { "https" } else { "http" };
        let port = listener.local_addr().expect("it is bound").port();
        let (log, tunnel) = (Log::default(), tunnel.map(Arc::new));
        let server = Server {
            url: format!("{scheme}://localhost:{port}"),
            log: log.clone(),
        };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (tls, log, tunnel) = (tls.clone(), log.clone(), tunnel.clone());
                thread::spawn(move || serve(stream, tls, &log, tunnel));
            }
        });
        server
    }
}

fn serve(
    mut stream: TcpStream,
    tls: Option<Arc<ServerConfig>>,
    log: &Log,
    tunnel: Option<Arc<TcpStream>>,
) -> io::Result<()> {
    let note = |request: &str| log.lock().expect("no panic").push(request.to_lowercase());
    if let Some(config) = tls {
        let mut stream = StreamOwned::new(
            ServerConnection::new(config).map_err(io::Error::other)?,
            stream,
        );
        let mut request = read_request(&mut stream)?;
        if stream.conn.peer_certificates().is_some() {
            request += "\nclient-certificate";
        }
        note(&request);
        return answer(&mut stream, &request);
    }
    let request = read_request(&mut stream)?;
    note(&request);
    let Some(far) = tunnel.filter(|_| request.starts_with("CONNECT ")) else {
        return answer(&mut stream, &request);
    };
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let (mut near, back) = (stream.try_clone()?, far.clone());
    thread::spawn(move || io::copy(&mut &*back, &mut near));
    io::copy(&mut stream, &mut &*far).map(drop)
}

/// A request's first line and headers, with the empty line that ends them.
pub(crate) fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

pub(crate) fn header<'a>(head: &'a str, wanted: &str) -> Option<&'a str> {
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    headers.find_map(|(name, value)| name.eq_ignore_ascii_case(wanted).then_some(value))
}

pub(crate) fn read_request(stream: impl Read) -> io::Result<String> {
    let mut reader = BufReader::new(stream);
    let mut request = read_head(&mut reader)?;
    let length = header(&request, "content-length").and_then(|length| length.parse().ok());
    reader
        .take(length.unwrap_or(0))
        .read_to_string(&mut request)?;
    Ok(request)
}

fn answer(stream: &mut (impl Read + Write), request: &str) -> io::Result<()> {
    let target = request.split(' ').nth(1).unwrap_or_default();
    // A proxy is sent the whole URL.
    let path = (target.strip_prefix("http://"))
        .map_or(target, |rest| rest.trim_start_matches(|c| c != '/'));
    let head = |status: &str, length: usize, header: &str| {
        format!("HTTP/1.1 {status} Some\r\nConnection: close\r\nContent-Length: {length}\r\n{header}\r\n").into_bytes()
    };
    match path.splitn(4, '/').skip(1).collect::<Vec<_>>()[..] {
        ["to", status, url] => stream.write_all(&head(status, 0, &format!("Location: {url}\r\n"))),
        ["silent"] => stream.read_exact(&mut [0]),
        ["drip"] => {
            stream.write_all(&head("200", 1 << 20, ""))?;
            loop {
                stream.write_all(b".")?;
                thread::sleep(Duration::from_millis(50));
            }
        }
        ["zeros", count] => {
            let count = count.parse().map_err(io::Error::other)?;
            stream.write_all(&head("200", count, ""))?;
            io::copy(&mut io::repeat(0).take(count as u64), stream).map(drop)
        }
        ["short"] => stream.write_all(&[head("200", 100, ""), b"half".into()].concat()),
        ["cached"] if request.to_lowercase().contains("if-modified-since") => {
            stream.write_all(&head("304", 0, ""))
        }
        ["header", name] => stream.write_all(&head("200", 0, &format!("{name}: 1\r\n"))),
        ["text", hex] => stream.write_all(&[head("200", hex.len() / 2, ""), unhex(hex)].concat()),
        ["raw", hex] => stream.write_all(&unhex(hex)),
        _ => stream.write_all(&[head("200", 5, ""), b"hello".into()].concat()),
    }?;
    stream.flush()
}

fn unhex(hex: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).ok();
    (0..hex.len()).step_by(2).filter_map(byte).collect()
}
