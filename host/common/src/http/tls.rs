//! TLS on rustls, with the target's trust store or the operator's authorities.

use std::io::{self, Read, Write};
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme,
    StreamOwned,
};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

use super::Tls;
use super::trust::Trust;

pub struct TlsConnector {
    settings: Tls,
    trust_store: Option<String>,
    /// Made for the first `https` request.
    config: OnceLock<Result<Arc<ClientConfig>, String>>,
}

impl TlsConnector {
    pub fn new(settings: Tls, trust_store: Option<String>) -> TlsConnector {
        TlsConnector {
            settings,
            trust_store,
            config: OnceLock::new(),
        }
    }

    // ring has no post-quantum key exchange, but the provider that does would not fit in the agent.
    #[allow(deprecated)]
    fn make_config(&self) -> Result<Arc<ClientConfig>, String> {
        use crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
        let provider = Arc::new(crypto::CryptoProvider {
            // The default puts P-384 first, which is half of the work of an API call.
            kx_groups: vec![X25519, SECP256R1, SECP384R1],
            ..crypto::ring::default_provider()
        });
        let trust = self
            .settings
            .verify
            .then(|| match &self.settings.authorities {
                Some(pem) => Trust::of_authorities(pem),
                None => Trust::of_target(self.trust_store.as_deref()),
            });
        let verifier = Verifier {
            trust: trust.transpose()?,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some(pem) = &self.settings.identity else {
            return Ok(Arc::new(builder.with_no_client_auth()));
        };
        let key = PrivateKeyDer::from_pem_slice(pem)
            .map_err(|_| "the client's key is missing, encrypted, or not PEM")?;
        let config = builder
            .with_client_auth_cert(CertificateDer::pem_slice_iter(pem).flatten().collect(), key);
        config
            .map(Arc::new)
            .map_err(|error| format!("the client's certificate cannot be used: {error}"))
    }
}

/// Without the settings, which hold a key.
impl std::fmt::Debug for TlsConnector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TlsConnector")
    }
}

impl<Plain: Transport> Connector<Plain> for TlsConnector {
    type Out = Either<Plain, Secured>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        plain: Option<Plain>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(plain) = plain else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(Either::A(plain)));
        }
        let config = self
            .config
            .get_or_init(|| self.make_config())
            .clone()
            .map_err(io::Error::other)?;
        let host = details
            .uri
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connection = ClientConnection::new(config, name).map_err(io::Error::other)?;
        Ok(Some(Either::B(Secured {
            buffers: LazyBuffers::new(
                details.config.input_buffer_size(),
                details.config.output_buffer_size(),
            ),
            stream: StreamOwned::new(
                connection,
                TransportAdapter::new(plain.boxed(), details.current_time.clone()),
            ),
        })))
    }
}

pub struct Secured {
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

#[derive(Debug)]
struct Verifier {
    /// `None` if the operator turned checking off.
    trust: Option<Arc<Trust>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trust) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            match rustls::client::verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &trust.roots,
                chain,
                now,
                self.algorithms.all,
            ) {
                // A self-signed certificate is usually marked as an authority, which webpki refuses
                // in a server, after it has checked the dates. OpenSSL accepts one that is trusted.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(why)))
                    if format!("{why:?}").contains("CaUsedAsEndEntity") =>
                {
                    if !trust
                        .certificates
                        .iter()
                        .any(|known| known.as_ref() == certificate.as_ref())
                    {
                        return Err(CertificateError::UnknownIssuer.into());
                    }
                }
                other => other?,
            }
            rustls::client::verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            Some(_) => {
                crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
            }
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            Some(_) => {
                crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
            }
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
