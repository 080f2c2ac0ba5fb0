//! Why a pull or a push failed.

use std::path::PathBuf;

use wexec_manifest::{Digest, ReadError};

use super::LAYER_TYPE;
use super::transport::{MAX_REDIRECTS, PLAIN_HTTP};
use crate::support::Cause;

/// Why a pull or a push failed. A server is named by its origin alone, since the rest of a URL may
/// hold a signature.
#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    #[error("cannot reach {0}: {1}")]
    Unreachable(String, #[source] Cause),
    #[error("cannot reach {0}: {1}; name its authority in SSL_CERT_FILE")]
    UnknownIssuer(String, #[source] Cause),
    #[error("{0} does not speak TLS; to allow that, set {PLAIN_HTTP}={0}")]
    NoTls(String),
    #[error("the registry points to {0}, without TLS; to allow that, set {PLAIN_HTTP}={1}")]
    PointsToPlainHttp(String, String),
    #[error("{0} redirects a login to {1}")]
    LoginRedirected(String, String),
    #[error("it redirects more than {MAX_REDIRECTS} times")]
    TooManyRedirects,
    #[error("the answer of {0} broke off: {1}")]
    BrokeOff(String, #[source] Cause),
    #[error("{0} sent over {1} bytes")]
    TooLarge(String, u64),
    /// The last field has the server's own message and our advice.
    #[error("{0} answered {1}{2}")]
    Status(String, u16, String),
    /// The registry's answer lacks something, or has something that is not allowed.
    #[error("{0}")]
    BadAnswer(&'static str),
    #[error("it is not a Wasm artifact: it has {0} layers of type {LAYER_TYPE}, and needs one")]
    NotWasm(usize),
    #[error("the registry gives {0} for bytes with another digest")]
    WrongDigest(Digest),
    #[error("what the registry sent for {0} has another digest")]
    WrongContent(Digest),
    #[error("the digests of its pin do not belong together; use `wexec pull --update`")]
    InconsistentPin,
    #[error("it cannot be kept on this machine: {0}")]
    Store(#[source] Cause),
    #[error("name a tag, and no digest")]
    PushToDigest,
    #[error("the file {0}")]
    Component(#[from] ReadError),
    #[error(transparent)]
    Url(#[from] url::ParseError),
    #[error("cannot read {0}: {1}")]
    ConfigUnreadable(PathBuf, #[source] Cause),
    #[error("{0} is not valid JSON at line {1}")]
    ConfigSyntax(PathBuf, usize),
    #[error("in {0}, `auth` is not USER:PASSWORD in base64")]
    ConfigAuth(PathBuf),
    #[error("{0}, which Docker's config.json names, failed: {1}")]
    HelperNotRun(String, #[source] Cause),
    #[error("{0}, which Docker's config.json names, {1}")]
    Helper(String, &'static str),
}
