//! TLS on rustls, with the machine's trust store or the operator's authorities.

mod certificate;
mod der;
mod p521;
mod trust;
mod verifier;

use std::io::{self, Read, Write};
use std::sync::{Arc, OnceLock};

use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, alg_id};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection, StreamOwned};
use ureq::Timeout;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

use self::certificate::Certificate;
use self::trust::Store;
use self::verifier::Verifier;
use super::{Environment, Tls};

pub struct TlsConnector {
    /// The verifier, or the error that the first `https` request will get.
    verifier: Result<Arc<Verifier>, &'static str>,
    identity: Option<Vec<u8>>,
    /// The configuration, made for the first `https` request.
    config: OnceLock<Result<Arc<ClientConfig>, String>>,
}

impl TlsConnector {
    pub fn new(settings: Tls, environment: Environment) -> TlsConnector {
        let stores = settings.verify.then(|| match &settings.authorities {
            Some(pem) => Store::given(pem).map(|store| vec![store]),
            None => Ok(Store::of_machine(environment)),
        });
        TlsConnector {
            verifier: stores.transpose().map(Verifier::new).map(Arc::new),
            identity: settings.identity,
            config: OnceLock::new(),
        }
    }

    fn make_config(&self, verifier: Arc<Verifier>) -> Result<Arc<ClientConfig>, String> {
        let builder = ClientConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let Some(pem) = &self.identity else {
            return Ok(Arc::new(builder.with_no_client_auth()));
        };
        let key = PrivateKeyDer::from_pem_slice(pem)
            .map_err(|_| "the client's key is missing, encrypted, or not PEM")?;
        let identity = identity(CertificateDer::pem_slice_iter(pem).flatten().collect(), key)
            .map_err(|error| format!("the client's certificate cannot be used: {error}"))?;
        let resolver = Arc::new(SingleCertAndKey::from(identity));
        Ok(Arc::new(builder.with_client_cert_resolver(resolver)))
    }
}

// ring has no post-quantum key exchange, but the provider that does would not fit in the agent.
#[allow(deprecated)]
fn provider() -> CryptoProvider {
    use crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
    CryptoProvider {
        // The default puts P-384 first, which is half of the work of an API call.
        kx_groups: vec![X25519, SECP256R1, SECP384R1, &p521::Group],
        ..crypto::ring::default_provider()
    }
}

fn identity(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<CertifiedKey, rustls::Error> {
    let certificate = chain
        .first()
        .ok_or(rustls::Error::NoCertificatesPresented)?;
    let certificate = Certificate::parse(certificate)?;
    let key = if certificate.key_algorithm() == Some(&alg_id::ECDSA_P521) {
        p521::client_key(&key).ok_or(rustls::InconsistentKeys::KeyMismatch)?
    } else {
        provider().key_provider.load_private_key(key)?
    };
    CertifiedKey::new(vec![certificate.normalized().der], key.clone()).keys_match()?;
    Ok(CertifiedKey::new(chain, key))
}

/// Says what went wrong, where the words of rustls would not tell an operator.
pub fn explain(error: &rustls::Error) -> Option<String> {
    use AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    use rustls::Error::{AlertReceived, General, InvalidCertificate, PeerIncompatible};
    match error {
        InvalidCertificate(CertificateError::UnknownIssuer) => Some(
            "the server's certificate is invalid: no trusted authority signed it (UnknownIssuer)"
                .to_owned(),
        ),
        AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion)
        | PeerIncompatible(_) => Some(format!(
            "the TLS handshake failed ({error}): the server wants a client certificate, or has \
             only what wexec refuses as weak, such as CBC ciphers or TLS 1.1; it needs TLS 1.3, \
             or TLS 1.2 with ECDHE and AES-GCM or ChaCha20"
        )),
        General(why) => Some(why.clone()),
        _ => None,
    }
}

/// This leaves out the identity, which holds a key.
impl std::fmt::Debug for TlsConnector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TlsConnector")
    }
}

impl<Plain: Transport> Connector<Plain> for TlsConnector {
    type Out = Either<Plain, Box<dyn Transport>>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        plain: Option<Plain>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(plain) = plain else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(Either::A(plain)));
        }
        let verifier = self.verifier.clone().map_err(io::Error::other)?;
        let config = self
            .config
            .get_or_init(|| self.make_config(verifier.clone()))
            .clone()
            .map_err(io::Error::other)?;
        let host = details
            .uri
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let offered_sha512 = verifier.offers_sha512();
        let mut connection = ClientConnection::new(config, name).map_err(io::Error::other)?;
        let mut socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        let mut timeout = details.timeout;
        if timeout.reason == Timeout::Connect {
            // The server has accepted the connection by now.
            timeout.reason = Timeout::PerRead;
        }
        socket.set_timeout(timeout);
        let secured = match connection.complete_io(&mut socket) {
            Ok(_) => Box::new(Secured {
                buffers: LazyBuffers::new(
                    details.config.input_buffer_size(),
                    details.config.output_buffer_size(),
                ),
                stream: StreamOwned::new(connection, socket),
            }),
            Err(_) if offered_sha512 && !verifier.offers_sha512() => {
                drop(socket);
                (details.run_connector)(details)?
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Some(Either::B(secured)))
    }
}

struct Secured {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl std::fmt::Debug for Secured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secured")
    }
}

impl Transport for Secured {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let length = match self.stream.read(self.buffers.input_append_buf()) {
            // Many servers just close. HTTP's own framing tells whether the body was whole.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => 0,
            other => other?,
        };
        self.buffers.input_appended(length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
