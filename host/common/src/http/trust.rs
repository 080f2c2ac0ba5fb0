//! The authorities that a connection trusts.

use std::sync::Arc;

use parking_lot::Mutex;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Where Debian, Red Hat, SUSE and Alpine keep all trusted certificates in one file.
const TRUST_STORES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The last trust store that was parsed. Its bytes are the key, so any change to the file is seen.
static PARSED: Mutex<Option<(Vec<u8>, Arc<Trust>)>> = Mutex::new(None);

#[derive(Debug)]
pub struct Trust {
    pub roots: RootCertStore,
    pub certificates: Vec<CertificateDer<'static>>,
}

impl Trust {
    pub fn of_authorities(pem: &[u8]) -> Result<Arc<Trust>, &'static str> {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
        if certificates.is_empty() {
            return Err("the CA file holds no PEM certificate");
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().map(|der| der.as_ref().into()));
        Ok(Arc::new(Trust {
            roots,
            certificates,
        }))
    }

    /// From the file `preferred`, or else the distribution's.
    pub fn of_target(preferred: Option<&str>) -> Result<Arc<Trust>, &'static str> {
        let mut paths = preferred.into_iter().chain(TRUST_STORES);
        let pem = paths.find_map(|path| std::fs::read(path).ok());
        let pem = pem.unwrap_or_default();
        let mut parsed = PARSED.lock();
        if let Some((_, trust)) = parsed.as_ref().filter(|(known, _)| *known == pem) {
            return Ok(trust.clone());
        }
        let trust = Trust::of_authorities(&pem)
            .map_err(|_| "the target has no trust store; install ca-certificates, or name a CA")?;
        *parsed = Some((pem, trust.clone()));
        Ok(trust)
    }
}
