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
const ALTERNATIVE_NAMES: &[u8] = &[6, 3, 0x55, 0x1d, 17];
const BASIC_CONSTRAINTS: &[u8] = &[6, 3, 0x55, 0x1d, 19];
const TRUE: &[u8] = &[1, 1, 0xff];

pub struct Certificate<'a> {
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

    /// Whether it may sign others. One of version 1 cannot say, and may.
    pub fn may_be_authority(&self) -> bool {
        self.entries(BASIC_CONSTRAINTS)
            .is_none_or(|entries| entries.first().is_some_and(|flag| flag.whole == TRUE))
    }

    /// Whether it lists DNS names. Its common name then does not count.
    pub fn has_dns_names(&self) -> bool {
        let names = self.entries(ALTERNATIVE_NAMES).unwrap_or_default();
        names.iter().any(|name| name.tag == DNS_NAME)
    }

    /// The entries of an extension whose value is a sequence.
    fn entries(&self, id: &[u8]) -> Option<Vec<Element<'a>>> {
        let extension = self.extensions.iter().find(|known| known.id == id)?;
        let entries = Element::read(extension.value).and_then(Element::children);
        Some(entries.unwrap_or_default())
    }

    pub fn normalized(&self) -> Normalized {
        self.rewritten(&[BASIC_CONSTRAINTS], Vec::new())
    }

    /// As [`Certificate::normalized`], with the common names as further alternative names. The name
    /// constraints of its authorities then hold for them too.
    pub fn normalized_with_common_names(&self) -> Normalized {
        let mut names = Vec::new();
        for name in self.entries(ALTERNATIVE_NAMES).unwrap_or_default() {
            names.extend(name.whole);
        }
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
        self.rewritten(&[BASIC_CONSTRAINTS, ALTERNATIVE_NAMES], extension)
    }

    fn rewritten(&self, dropped: &[&[u8]], mut extensions: Vec<u8>) -> Normalized {
        for extension in &self.extensions {
            if !dropped.contains(&extension.id) {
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
