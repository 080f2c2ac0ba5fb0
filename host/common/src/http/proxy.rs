//! Which proxy a request goes through. As in Ansible, `all_proxy` has no say.

use std::io;
use std::net::IpAddr;

use ureq::{Proxy, ProxyProtocol};
use url::Url;

use super::{Environment, endpoint};

/// Returns the proxy that the variables of `environment` name for the URL.
pub fn proxy_for(url: &Url, environment: Environment) -> io::Result<Option<Proxy>> {
    let variable = |name: &str| {
        environment(name)
            .or_else(|| environment(&name.to_uppercase()))
            .filter(|value| !value.is_empty())
    };
    let name = format!("{}_proxy", url.scheme());
    let Some(proxy) = variable(&name) else {
        return Ok(None);
    };
    let (host, port) = endpoint(url).unwrap_or_default();
    let exempt = variable("no_proxy").unwrap_or_default().to_lowercase();
    if (exempt.split(',')).any(|entry| covers(entry.trim(), &host, port)) {
        return Ok(None);
    }
    match Proxy::new(&proxy) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("{name} is not the URL of an HTTP proxy; SOCKS is not supported"),
        )),
    }
}

/// Whether an entry of `no_proxy` covers the host. An entry is `*`, a domain or an address with
/// perhaps a port, or a network.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let domain = entry.trim_start_matches('.');
    let is_in_domain = |name: &str| {
        let rest = name.strip_suffix(domain);
        !domain.is_empty() && rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    entry == "*"
        || is_in_domain(host)
        || is_in_domain(&format!("{host}:{port}"))
        || is_in_network(host, entry) == Some(true)
}

/// Whether the host is in the network, or `None` unless both are addresses of one family.
fn is_in_network(host: &str, network: &str) -> Option<bool> {
    let address = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let (first, length) = network.split_once('/').unzip();
    let (common_bits, width) = match (address(host)?, address(first.unwrap_or(network))?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    Some(common_bits >= length.map_or(Ok(width), str::parse).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_of_no_proxy_covers_its_own_hosts_and_no_others() {
        for (entry, inside, outside) in [
            (".a.test", "b.a.test", "ba.test"),
            ("a.test:80", "a.test", "a.test.b"),
            ("10.96.0.0/12", "10.111.255.255", "10.112.0.0"),
            ("10.1.2.3/8", "10.0.0.1", "ten.test"),
            ("10.0.0.1/32", "10.0.0.1", "10.0.0.0"),
            ("0.0.0.0/0", "192.0.2.1", "[::1]"),
            ("fd00::/8", "[fd12::1]", "[fe80::1]"),
            ("::1", "[::1]", "[::2]"),
        ] {
            assert!(covers(entry, inside, 80), "{entry} {inside}");
            assert!(!covers(entry, outside, 80), "{entry} {outside}");
        }
        for entry in ["", ".", "10.0.0.1/33", "10.0.0.1/", "10.0.0.1:81"] {
            assert!(!covers(entry, "10.0.0.1", 80), "{entry}");
        }
    }
}
