//! The curve P-521, which ring lacks, behind the traits of rustls.

use std::sync::Arc;

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::elliptic_curve::sec1::ToSec1Point;
use p521::{FieldBytes, PublicKey, Sec1Point, SecretKey};
use rustls::crypto::{
    ActiveKeyExchange, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms,
};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm,
    SubjectPublicKeyInfoDer, alg_id,
};
use rustls::sign::{Signer, SigningKey, public_key_to_spki};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureAlgorithm, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::der::Element;

pub const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

/// ECDSA with a key on the curve, and this digest.
#[derive(Debug, Clone, Copy)]
enum Ecdsa {
    Sha256,
    Sha384,
    Sha512,
}

/// Returns `others` and then this curve's signatures. It leaks the lists, so call it once.
pub fn added_to(others: WebPkiSupportedAlgorithms) -> WebPkiSupportedAlgorithms {
    const ALL: &[&dyn SignatureVerificationAlgorithm] =
        &[&Ecdsa::Sha256, &Ecdsa::Sha384, &Ecdsa::Sha512];
    let mut mapping = others.mapping.to_vec();
    for (scheme, algorithms) in &mut mapping {
        // In TLS 1.2 a scheme names only the digest. TLS 1.3 tries only the first of each list.
        let added = match scheme {
            SignatureScheme::ECDSA_NISTP256_SHA256 => &ALL[..1],
            SignatureScheme::ECDSA_NISTP384_SHA384 => &ALL[1..2],
            _ => continue,
        };
        *algorithms = [*algorithms, added].concat().leak();
    }
    mapping.push((SCHEME, &ALL[2..]));
    WebPkiSupportedAlgorithms {
        all: [others.all, ALL].concat().leak(),
        mapping: mapping.leak(),
    }
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let digest = match self {
            Ecdsa::Sha256 => Sha256::digest(message).to_vec(),
            Ecdsa::Sha384 => Sha384::digest(message).to_vec(),
            Ecdsa::Sha512 => Sha512::digest(message).to_vec(),
        };
        VerifyingKey::from_sec1_bytes(key)
            .and_then(|key| key.verify_prehash(&digest, &Signature::from_der(signature)?))
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Ecdsa::Sha256 => alg_id::ECDSA_SHA256,
            Ecdsa::Sha384 => alg_id::ECDSA_SHA384,
            Ecdsa::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

/// A client's key. Its `Debug` shows nothing of it.
#[derive(Debug, Clone)]
struct ClientKey(p521::ecdsa::SigningKey);

pub fn client_key(key: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let field = |sequence, index| {
        let fields = Element::read(sequence)?.children()?;
        fields.get(index).map(|field: &Element| field.value)
    };
    let sec1 = match key {
        PrivateKeyDer::Pkcs8(_) => field(key.secret_der(), 2)?,
        _ => key.secret_der(),
    };
    let secret = SecretKey::from_slice(field(sec1, 1)?).ok()?;
    Some(Arc::new(ClientKey(secret.into())))
}

impl SigningKey for ClientKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        (offered.contains(&SCHEME)).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        let point = self.0.verifying_key().as_affine().to_sec1_point(false);
        Some(public_key_to_spki(&alg_id::ECDSA_P521, point))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for ClientKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature: Signature =
            (self.0.try_sign(message)).map_err(|_| Error::General("signing failed".to_owned()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}

/// Key exchange on the curve. In TLS 1.2 a server uses such a key only if this is offered too.
#[derive(Debug)]
pub struct Group;

struct Exchange(SecretKey, Sec1Point);

impl SupportedKxGroup for Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let (random, mut bytes) = (super::provider().secure_random, FieldBytes::default());
        loop {
            random.fill(&mut bytes)?;
            // The first byte holds only one of the 521 bits.
            bytes[0] &= 1;
            if let Ok(secret) = SecretKey::from_bytes(&bytes) {
                let point = secret.public_key().as_affine().to_sec1_point(false);
                return Ok(Box::new(Exchange(secret, point)));
            }
        }
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = PublicKey::from_sec1_bytes(peer).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        Ok(self.0.diffie_hellman(&peer).raw_secret_bytes()[..].into())
    }

    fn pub_key(&self) -> &[u8] {
        self.1.as_bytes()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
