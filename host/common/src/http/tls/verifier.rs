//! Checking a server's certificate, its name and its signature of the handshake.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, UnixTime, alg_id,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::{Certificate, Normalized};
use super::p521;
use super::trust::Store;

const UNTRUSTED: Error = Error::InvalidCertificate(CertificateError::UnknownIssuer);

static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| p521::added_to(super::provider().signature_verification_algorithms));

#[derive(Debug)]
pub struct Verifier {
    /// The trusted certificates, unless the operator turned checking off.
    stores: Option<Vec<Store>>,
    /// In TLS 1.2 the scheme of P-521 means SHA-512 with any curve, and some servers prefer that.
    /// ring cannot check it for the smaller curves, so such a server is not offered it again.
    offers_sha512: AtomicBool,
}

impl Verifier {
    pub fn new(stores: Option<Vec<Store>>) -> Verifier {
        Verifier {
            stores,
            offers_sha512: true.into(),
        }
    }

    pub fn offers_sha512(&self) -> bool {
        self.offers_sha512.load(Ordering::Relaxed)
    }
}

/// What a server presented, and what it is checked for.
struct Presented<'a> {
    der: &'a CertificateDer<'a>,
    certificate: Certificate<'a>,
    /// The further certificates that may be authorities.
    chain: Vec<CertificateDer<'a>>,
    name: &'a ServerName<'a>,
    now: UnixTime,
}

impl Presented<'_> {
    fn verify(&self, trusted: &[CertificateDer], is_named: bool) -> Result<(), Error> {
        let is_itself_trusted = trusted.iter().any(|known| **known == **self.der);
        let needs_common_name = matches!(self.name, ServerName::DnsName(_))
            && !self.certificate.has_alternative_names();
        let normalized = if needs_common_name {
            self.certificate.normalized_with_common_names()
        } else {
            self.certificate.normalized()
        };
        if is_itself_trusted {
            verify_alone(&normalized, self.now)?;
        } else {
            self.verify_chain(&normalized, &self.roots(trusted)?)?;
        }
        verify_server_name(&ParsedCertificate::try_from(&normalized.der)?, self.name)?;
        // A public authority vouches only for alternative names.
        if needs_common_name && !is_itself_trusted && !is_named {
            return Err(Error::General(
                "the server's certificate has its name only as the common name, which counts only \
                 from an authority that the task names; give that as ca_path or SSL_CERT_FILE, or \
                 issue the certificate with a subjectAltName"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    /// The authorities that the chain names. webpki would take one that has expired, or is none.
    fn roots(&self, trusted: &[CertificateDer]) -> Result<RootCertStore, Error> {
        let mut issuers = vec![self.certificate.issuer()];
        let chain = self.chain.iter().flat_map(|der| Certificate::parse(der));
        issuers.extend(chain.map(|certificate| certificate.issuer()));
        let (mut roots, mut failure) = (RootCertStore::empty(), UNTRUSTED);
        for der in trusted {
            let Ok(root) = Certificate::parse(der) else {
                continue;
            };
            if !issuers.contains(&root.subject()) || !root.may_be_authority() {
                continue;
            }
            match verify_alone(&root.without_extensions(), self.now) {
                Ok(()) => _ = roots.add(der.as_ref().into()),
                Err(error) => {
                    failure = Error::General(format!("the authority is not valid now: {error}"));
                }
            }
        }
        if roots.is_empty() {
            return Err(failure);
        }
        Ok(roots)
    }

    fn verify_chain(&self, normalized: &Normalized, roots: &RootCertStore) -> Result<(), Error> {
        let algorithms = Vec::from_iter(ALGORITHMS.all.iter().map(|algorithm| OverOriginal {
            algorithm: *algorithm,
            normalized: &normalized.signed,
            original: self.certificate.signed(),
        }));
        let algorithms = Vec::from_iter(algorithms.iter().map(|algorithm| algorithm as _));
        let parsed = ParsedCertificate::try_from(&normalized.der)?;
        verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            &self.chain,
            self.now,
            &algorithms,
        )
    }
}

/// Checks the dates and the purpose, which webpki does before it looks for an issuer.
fn verify_alone(certificate: &Normalized, now: UnixTime) -> Result<(), Error> {
    let parsed = ParsedCertificate::try_from(&certificate.der)?;
    match verify_server_cert_signed_by_trust_anchor(&parsed, &RootCertStore::empty(), &[], now, &[])
    {
        Err(error) if error != UNTRUSTED => Err(error),
        _ => Ok(()),
    }
}

/// An algorithm that checks the signature of a normalized certificate over the original's bytes.
#[derive(Debug)]
struct OverOriginal<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    normalized: &'a [u8],
    original: &'a [u8],
}

impl SignatureVerificationAlgorithm for OverOriginal<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let message = if message == self.normalized {
            self.original
        } else {
            message
        };
        self.algorithm.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(stores) = &self.stores else {
            return Ok(ServerCertVerified::assertion());
        };
        // webpki disregards the key usage of an issuer.
        let mut chain = chain.to_vec();
        chain.retain(|der| Certificate::parse(der).is_ok_and(|issuer| issuer.may_be_authority()));
        let presented = Presented {
            der,
            certificate: Certificate::parse(der)?,
            chain,
            name,
            now,
        };
        let mut failure = None;
        for store in stores {
            let trusted = store.certificates();
            match presented.verify(&trusted, store.is_named) {
                Ok(()) => return Ok(ServerCertVerified::assertion()),
                Err(_) if trusted.is_empty() => {}
                Err(error) => {
                    // The store that knows the issuer has the most to say.
                    failure.take_if(|earlier| *earlier == UNTRUSTED);
                    failure.get_or_insert(error);
                }
            }
        }
        let advice = "there is no trust store; install ca-certificates, or name a CA";
        Err(failure.unwrap_or_else(|| Error::General(advice.to_owned())))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.stores.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let certificate = Certificate::parse(der)?;
        if signed.scheme == p521::SCHEME && certificate.key_algorithm() != Some(&alg_id::ECDSA_P521)
        {
            self.offers_sha512.store(false, Ordering::Relaxed);
        }
        crypto::verify_tls12_signature(message, &certificate.normalized().der, signed, &ALGORITHMS)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.stores.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let normalized = Certificate::parse(der)?.normalized();
        crypto::verify_tls13_signature(message, &normalized.der, signed, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = ALGORITHMS.supported_schemes();
        schemes.retain(|scheme| *scheme != p521::SCHEME || self.offers_sha512());
        schemes
    }
}
