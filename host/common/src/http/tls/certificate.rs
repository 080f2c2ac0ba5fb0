//! Certificates that OpenSSL takes and webpki does not: those of version 1, those that name their
//! server only in the common name, and servers that are marked as authorities.
//!
//! webpki still makes every check. It is given a [`Normalized`] copy of such a certificate.

use rustls::CertificateError;
use rustls::pki_types::CertificateDer;

use super::der::{self, Element, OCTET_STRING, SEQUENCE};

const VERSION: u8 = 0xa0;
const VERSION_3: &[u8] = &[VERSION, 3, 2, 1, 2];
const EXTENSIONS: u8 = 0xa3;
const DNS_NAME: u8 = 0x82;
const COMMON_NAME: &[u8] = &[6, 3, 0x55, 4, 3];
const KEY_USAGE: &[u8] = &[6, 3, 0x55, 0x1d, 15];
const ALTERNATIVE_NAMES: &[u8] = &[6, 3, 0x55, 0x1d, 17];
const BASIC_CONSTRAINTS: &[u8] = &[6, 3, 0x55, 0x1d, 19];
const TRUE: &[u8] = &[1, 1, 0xff];
/// The bit `keyCertSign`, in the first byte of a key usage.
const SIGNS_CERTIFICATES: u8 = 0x04;

pub struct Certificate<'a> {
    is_version_1: bool,
    /// The signed part, the signature's algorithm and the signature.
    parts: [Element<'a>; 3],
    /// The serial number, the algorithm, the issuer, the dates, the subject and the key.
    fields: [Element<'a>; 6],
    extensions: Vec<Extension<'a>>,
}

struct Extension<'a> {
    id: &'a [u8],
    value: &'a [u8],
    whole: &'a [u8],
}

/// A certificate as version 3, without basic constraints. Its signature is still the original's.
pub struct Normalized {
    pub der: CertificateDer<'static>,
    /// What stands in the place of [`Certificate::signed`].
    pub signed: Vec<u8>,
}

impl<'a> Certificate<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Certificate<'a>, CertificateError> {
        Certificate::read(bytes).ok_or(CertificateError::BadEncoding)
    }

    fn read(bytes: &'a [u8]) -> Option<Certificate<'a>> {
        let parts: [Element; 3] = Element::read(bytes)?.children()?.try_into().ok()?;
        let signed = parts[0].children()?;
        let has_version = signed.first()?.tag == VERSION;
        let (fields, rest) = signed[usize::from(has_version)..].split_first_chunk()?;
        let mut extensions = Vec::new();
        for list in rest.iter().filter(|field| field.tag == EXTENSIONS) {
            for extension in Element::read(list.value)?.children()? {
                let inner = extension.children()?;
                extensions.push(Extension {
                    id: inner.first()?.whole,
                    value: inner.last()?.value,
                    whole: extension.whole,
                });
            }
        }
        Some(Certificate {
            is_version_1: !has_version,
            parts,
            fields: *fields,
            extensions,
        })
    }

    /// The bytes that the issuer signed.
    pub fn signed(&self) -> &'a [u8] {
        self.parts[0].whole
    }

    pub fn issuer(&self) -> &'a [u8] {
        self.fields[2].value
    }

    pub fn subject(&self) -> &'a [u8] {
        self.fields[4].value
    }

    pub fn key_algorithm(&self) -> Option<&'a [u8]> {
        Some(Element::read(self.fields[5].value)?.value)
    }

    /// Whether it may sign others, by OpenSSL's rule. Without basic constraints, only a root of
    /// version 1 may, or a certificate whose key usage says so.
    pub fn may_be_authority(&self) -> bool {
        let may_sign = self.extension(KEY_USAGE).map(|usage| {
            let bits = Element::read(usage).and_then(|bits| bits.value.get(1));
            bits.is_some_and(|bits| bits & SIGNS_CERTIFICATES != 0)
        });
        let Some(constraints) = self.extension(BASIC_CONSTRAINTS) else {
            return may_sign.unwrap_or(self.is_version_1 && self.issuer() == self.subject());
        };
        may_sign != Some(false)
            && Element::read(constraints).is_some_and(|list| list.value.starts_with(TRUE))
    }

    /// Whether it has alternative names, of any kind. Its common name then does not count.
    pub fn has_alternative_names(&self) -> bool {
        self.extension(ALTERNATIVE_NAMES).is_some()
    }

    fn extension(&self, id: &[u8]) -> Option<&'a [u8]> {
        Some(self.extensions.iter().find(|known| known.id == id)?.value)
    }

    pub fn normalized(&self) -> Normalized {
        self.rewritten(&self.extensions, Vec::new())
    }

    /// A copy in which no extension can keep webpki from checking the dates.
    pub fn without_extensions(&self) -> Normalized {
        self.rewritten(&[], Vec::new())
    }

    /// Returns a normalized copy with the common names as its alternative names. The name
    /// constraints of its authorities then hold for them too.
    pub fn normalized_with_common_names(&self) -> Normalized {
        let mut names = Vec::new();
        let sets = self.fields[4].children().unwrap_or_default();
        for attribute in sets.into_iter().filter_map(Element::children).flatten() {
            if let Some([id, name]) = attribute.children().as_deref()
                && id.whole == COMMON_NAME
            {
                names.extend(der::write(DNS_NAME, &[name.value]));
            }
        }
        let value = der::write(OCTET_STRING, &[&der::write(SEQUENCE, &[&names])]);
        let extension = der::write(SEQUENCE, &[ALTERNATIVE_NAMES, &value]);
        self.rewritten(&self.extensions, extension)
    }

    fn rewritten(&self, kept: &[Extension], mut extensions: Vec<u8>) -> Normalized {
        for extension in kept {
            if extension.id != BASIC_CONSTRAINTS {
                extensions.extend(extension.whole);
            }
        }
        let extensions = der::write(EXTENSIONS, &[&der::write(SEQUENCE, &[&extensions])]);
        let fields = self.fields.map(|field| field.whole).concat();
        let signed = der::write(SEQUENCE, &[VERSION_3, &fields, &extensions]);
        let [_, algorithm, signature] = self.parts;
        Normalized {
            der: der::write(SEQUENCE, &[&signed, algorithm.whole, signature.whole]).into(),
            signed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damage_makes_it_panic() {
        let sequence = |parts: &[&[u8]]| der::write(SEQUENCE, parts);
        let extension = |id, value: &[u8]| sequence(&[id, &der::write(OCTET_STRING, &[value])]);
        let extensions = sequence(&[
            &extension(BASIC_CONSTRAINTS, &sequence(&[TRUE])),
            &extension(KEY_USAGE, &[3, 2, 2, SIGNS_CERTIFICATES]),
        ]);
        let attribute = sequence(&[COMMON_NAME, &der::write(0x0c, &[&[b'a'; 130]])]);
        let (name, empty) = (sequence(&[&der::write(0x31, &[&attribute])]), sequence(&[]));
        let fields = [&empty[..], &empty, &name, &empty, &name, &empty].concat();
        let signed = sequence(&[VERSION_3, &fields, &der::write(EXTENSIONS, &[&extensions])]);
        let whole = sequence(&[&signed, &empty, &empty]);
        assert!(Certificate::parse(&whole).unwrap().may_be_authority());

        for at in 0..whole.len() {
            assert!(Certificate::parse(&whole[..at]).is_err());
            for byte in [0, 1, 2, SEQUENCE, 0x7f, 0x80, 0x81, 0x83, VERSION, 0xff] {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                let Ok(certificate) = Certificate::parse(&damaged) else {
                    continue;
                };
                _ = (certificate.may_be_authority(), certificate.key_algorithm());
                let copy = certificate.normalized_with_common_names().der;
                assert_eq!(
                    Certificate::parse(&copy).unwrap().subject(),
                    certificate.subject()
                );
            }
        }
    }
}
