//! Name lookups. Left alone, ureq looks a name up, on a new thread, before every request,
//! even on an open connection.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

/// How long a lookup is used. It is short, since a call that waits must see a name move.
const MAX_AGE: Duration = Duration::from_secs(2);

/// A resolver that remembers one call's last lookup.
#[derive(Debug, Default)]
pub struct CachingResolver(Mutex<Option<(Uri, Instant, ResolvedSocketAddrs)>>);

impl Resolver for CachingResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut last = self.0.lock();
        if let Some((known, when, addresses)) = &*last
            && (known.scheme(), known.authority()) == (uri.scheme(), uri.authority())
            && when.elapsed() < MAX_AGE
        {
            return Ok(addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        *last = Some((uri.clone(), Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}
