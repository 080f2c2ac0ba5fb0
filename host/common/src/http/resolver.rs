//! ureq looks a name up, on a new thread, before every request, even on an open connection.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

/// Short, since a call that waits must see a name move.
const REMEMBERED: Duration = Duration::from_secs(2);

/// Remembers one call's last lookup.
#[derive(Debug, Default)]
pub struct Remembering(Mutex<Option<(Uri, Instant, ResolvedSocketAddrs)>>);

impl Resolver for Remembering {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut last = self.0.lock();
        if let Some((known, when, addresses)) = &*last
            && (known.scheme(), known.authority()) == (uri.scheme(), uri.authority())
            && when.elapsed() < REMEMBERED
        {
            return Ok(addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        *last = Some((uri.clone(), Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}
