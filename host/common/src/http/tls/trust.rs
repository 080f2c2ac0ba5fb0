//! Where the certificates that a connection trusts come from.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::http::Environment;

/// Where Debian, Red Hat, SUSE and Alpine keep all trusted certificates in one file.
const BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Where they keep them one by one, under the names that `openssl rehash` gives.
const HASHED_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";
/// The folders whose certificate files Ansible trusts too, whatever the variables say.
const FURTHER_FOLDERS: [&str; 4] = [
    "/etc/pki/ca-trust/extracted/pem",
    "/etc/pki/tls/certs",
    "/usr/share/ca-certificates/cacert.org",
    "/etc/ansible",
];

type Certificates = Arc<[CertificateDer<'static>]>;

/// The last bundle that was decoded. Its bytes are the key, so any change to the file is seen.
static DECODED: Mutex<Option<(Vec<u8>, Certificates)>> = Mutex::new(None);

/// Some trusted certificates. Files are read when a handshake gets as far as this store.
#[derive(Debug)]
pub struct Store {
    source: Source,
    /// Whether the task or its environment named it, unlike the system's.
    pub is_named: bool,
}

#[derive(Debug)]
enum Source {
    Given(Certificates),
    /// The first of these files that can be read.
    Bundle(Vec<PathBuf>),
    /// The files in these folders whose extension passes the test.
    Folders(Vec<PathBuf>, fn(&str) -> bool),
}

impl Store {
    pub fn given(pem: &[u8]) -> Result<Store, &'static str> {
        let certificates = decode(pem);
        if certificates.is_empty() {
            return Err("the CA file holds no PEM certificate");
        }
        Ok(Store {
            source: Source::Given(certificates),
            is_named: true,
        })
    }

    /// As in OpenSSL, `SSL_CERT_FILE` replaces the system's file, and `SSL_CERT_DIR` its folder.
    pub fn of_machine(environment: Environment) -> Vec<Store> {
        let [file, folders] = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
            .map(|name| environment(name).filter(|value| !value.is_empty()));
        let bundles = file.as_deref().map_or(BUNDLES.into(), |file| vec![file]);
        let hashed = folders.as_deref().unwrap_or(HASHED_FOLDERS).split(':');
        let is_hashed = |extension: &str| extension.parse::<u32>().is_ok();
        let is_certificate = |extension: &str| matches!(extension, "pem" | "cer" | "crt");
        vec![
            Store {
                source: Source::Bundle(bundles.into_iter().map(PathBuf::from).collect()),
                is_named: file.is_some(),
            },
            Store {
                source: Source::Folders(hashed.map(PathBuf::from).collect(), is_hashed),
                is_named: folders.is_some(),
            },
            Store {
                source: Source::Folders(FURTHER_FOLDERS.map(PathBuf::from).into(), is_certificate),
                is_named: false,
            },
        ]
    }

    pub fn certificates(&self) -> Certificates {
        match &self.source {
            Source::Given(certificates) => certificates.clone(),
            Source::Bundle(paths) => {
                let pem = paths.iter().find_map(|path| read(path)).unwrap_or_default();
                let mut decoded = DECODED.lock();
                decoded.take_if(|(known, _)| *known != pem);
                let (_, certificates) = decoded.get_or_insert_with(|| {
                    let certificates = decode(&pem);
                    (pem, certificates)
                });
                certificates.clone()
            }
            Source::Folders(folders, is_wanted) => {
                let mut certificates = Vec::new();
                for entry in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
                    let path = entry.path();
                    if (path.extension().and_then(|text| text.to_str())).is_some_and(is_wanted) {
                        certificates.extend_from_slice(&decode(&read(&path).unwrap_or_default()));
                    }
                }
                certificates.into()
            }
        }
    }
}

/// Reads a regular file. Reading a pipe or a device might never end.
fn read(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

fn decode(pem: &[u8]) -> Certificates {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}
