//! Which algorithms to offer: those that the settings allow, cheapest first.

use russh::keys::{Algorithm, HashAlg};
use russh::{Preferred, cipher, kex, mac};

use crate::ErrorKind;

/// As in OpenSSH, the exchange that resists a quantum computer comes first.
const KEX: &str = "mlkem768x25519-sha256,curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,\
    ecdh-sha2-nistp384,ecdh-sha2-nistp521,diffie-hellman-group14-sha256,\
    diffie-hellman-group-exchange-sha256,diffie-hellman-group16-sha512,diffie-hellman-group18-sha512";
const CIPHERS: &str = "aes128-gcm@openssh.com,aes256-gcm@openssh.com,\
    chacha20-poly1305@openssh.com,aes128-ctr,aes192-ctr,aes256-ctr";
const MACS: &str = "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,\
    hmac-sha2-256,hmac-sha2-512";
const SIGNATURES: &str = "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,\
    ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256";
const CERTIFICATE_SUFFIX: &str = "-cert-v01@openssh.com";

pub struct Allowed {
    kex: Vec<kex::Name>,
    ciphers: Vec<cipher::Name>,
    macs: Vec<mac::Name>,
    host_keys: Vec<Algorithm>,
    host_certificates: Vec<Algorithm>,
    /// The allowed signature algorithms. `None` allows all but RSA with SHA-1.
    user_keys: Option<String>,
    authorities: String,
    /// All names that the settings allow, also those that this client lacks.
    configured: String,
}

impl Allowed {
    /// Reads the allowed algorithms. `setting` gives the list that `ssh -G` prints for a keyword.
    pub fn new<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Result<Self, ErrorKind> {
        let host_keys = setting("hostkeyalgorithms");
        let signature = |name: &str| {
            let is_supported = name == "ssh-rsa" || listed(SIGNATURES, name);
            is_supported.then(|| Algorithm::new(name).ok())?
        };
        let certificates = host_keys.map(|list| {
            let names = list
                .split(',')
                .filter_map(|name| name.strip_suffix(CERTIFICATE_SUFFIX));
            names.collect::<Vec<_>>().join(",")
        });
        let allowed = Self {
            kex: ranked(setting("kexalgorithms"), KEX, |name| name.try_into().ok()),
            ciphers: ranked(setting("ciphers"), CIPHERS, |name| name.try_into().ok()),
            macs: ranked(setting("macs"), MACS, |name| name.try_into().ok()),
            host_keys: ranked(host_keys, SIGNATURES, signature),
            host_certificates: ranked(certificates.as_deref(), SIGNATURES, signature),
            user_keys: setting("pubkeyacceptedalgorithms")
                .or(setting("pubkeyacceptedkeytypes"))
                .map(String::from),
            authorities: setting("casignaturealgorithms")
                .unwrap_or(SIGNATURES)
                .to_owned(),
            configured: ["kexalgorithms", "ciphers", "macs", "hostkeyalgorithms"]
                .map(|it| setting(it).unwrap_or_default())
                .join(","),
        };
        let no_host_keys = allowed.host_keys.is_empty() && allowed.host_certificates.is_empty();
        for (keyword, is_empty) in [
            ("KexAlgorithms", allowed.kex.is_empty()),
            ("Ciphers", allowed.ciphers.is_empty()),
            ("HostKeyAlgorithms", no_host_keys),
        ] {
            if is_empty {
                return Err(ErrorKind::Unsupported(keyword));
            }
        }
        Ok(allowed)
    }

    /// Puts the types of the host's `known` keys first, so that it shows one that can be checked.
    pub fn offer(&self, known: &[Algorithm], has_authority: bool) -> Preferred {
        let mut keys = self.host_keys.clone();
        keys.sort_by_key(|offered| {
            let same = |key: &Algorithm| key == offered || (is_rsa(key) && is_rsa(offered));
            known.iter().position(same).is_none()
        });
        let extensions = [
            kex::EXTENSION_SUPPORT_AS_CLIENT,
            kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
        ];
        let certificates = if has_authority {
            &self.host_certificates[..]
        } else {
            &[]
        };
        Preferred {
            kex: [&self.kex[..], &extensions].concat().into(),
            key: keys.into(),
            host_key_certificates: certificates.to_vec().into(),
            cipher: self.ciphers.clone().into(),
            mac: self.macs.clone().into(),
            ..Preferred::DEFAULT
        }
    }

    pub fn allows_user_key(&self, algorithm: &Algorithm, certified: bool) -> bool {
        let name = if certified {
            algorithm.to_certificate_type()
        } else {
            algorithm.to_string()
        };
        match &self.user_keys {
            Some(list) => listed(list, &name),
            None => *algorithm != Algorithm::Rsa { hash: None },
        }
    }

    /// Returns the hash for an RSA signature, given the server's best; an inner `None` is SHA-1.
    pub fn rsa_hash(
        &self,
        servers_best: Option<HashAlg>,
        certified: bool,
    ) -> Option<Option<HashAlg>> {
        [
            servers_best,
            Some(HashAlg::Sha256),
            Some(HashAlg::Sha512),
            None,
        ]
        .into_iter()
        .find(|&hash| self.allows_user_key(&Algorithm::Rsa { hash }, certified))
    }

    /// Returns whether the `ssh` program would take one of the algorithms in a server's list.
    pub fn are_any_configured(&self, offered: &str) -> bool {
        offered
            .split(',')
            .any(|name| listed(&self.configured, name))
    }

    pub fn allows_authority(&self, signature: &Algorithm) -> bool {
        listed(&self.authorities, signature.as_str())
    }
}

pub fn is_rsa(algorithm: &Algorithm) -> bool {
    matches!(algorithm, Algorithm::Rsa { .. })
}

fn listed(list: &str, name: &str) -> bool {
    list.split(',').any(|entry| entry == name)
}

/// Returns the configured names that `parse` knows, in the order of `ours`, and then any others.
fn ranked<T>(configured: Option<&str>, ours: &str, parse: impl Fn(&str) -> Option<T>) -> Vec<T> {
    let mut names: Vec<&str> = configured.unwrap_or(ours).split(',').collect();
    names.retain(|&name| name != "none" && name != "clear" && !name.ends_with("-cbc"));
    names.sort_by_key(|&name| {
        ours.split(',')
            .position(|our| our == name)
            .unwrap_or(usize::MAX)
    });
    names.into_iter().filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(keyword: &str, list: &str) -> Result<Allowed, ErrorKind> {
        Allowed::new(|asked| (asked == keyword).then_some(list))
    }

    #[test]
    fn only_allowed_algorithms_are_offered_and_known_key_types_lead() {
        let allowed = with("ciphers", "aes256-ctr,unheard-of,aes256-gcm@openssh.com").unwrap();
        let offer = allowed.offer(&[Algorithm::Rsa { hash: None }], false);
        assert_eq!(*offer.cipher, [cipher::AES_256_GCM, cipher::AES_256_CTR]);
        assert_eq!(offer.key[0].as_str(), "rsa-sha2-512");
        assert!(!offer.key.contains(&Algorithm::Rsa { hash: None }));
    }

    #[test]
    fn a_list_with_nothing_usable_is_named() {
        let refusal = with("kexalgorithms", "unheard-of").err().unwrap();
        assert!(refusal.to_string().contains("KexAlgorithms"));
    }
}
