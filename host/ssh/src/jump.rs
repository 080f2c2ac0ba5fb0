//! Logins to jump hosts, each shared by all the hosts behind it.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::cache::Cache;
use crate::config::{Proxy, Resolver, Settings};
use crate::{Error, ErrorKind, Login, Session, Ssh};

const MAX_CHAIN: usize = 16;

/// The latest login to a jump host, and when that attempt ended.
type Latest = Option<(Instant, Result<Arc<Session>, Error>)>;

#[derive(Default)]
pub struct JumpHosts(Cache<Login, Arc<Mutex<Latest>>>);

impl JumpHosts {
    /// Logs in unless a login is open. Those who waited for an attempt share its failure.
    pub fn session<'a>(
        &'a self,
        ssh: &'a Ssh,
        login: &'a Login,
    ) -> BoxFuture<'a, Result<Arc<Session>, Error>> {
        Box::pin(async move {
            let asked = Instant::now();
            let shared = Login {
                connect_timeout: None,
                ..login.clone()
            };
            let latest = self.0.get(shared, async { Arc::default() }).await;
            let mut latest = latest.lock().await;
            match &*latest {
                Some((_, Ok(session))) if !session.is_closed() => return Ok(session.clone()),
                Some((ended, Err(error))) if *ended > asked => return Err(error.clone()),
                _ => {}
            }
            let outcome = ssh.login(login).await.map(Arc::new);
            *latest = Some((Instant::now(), outcome.clone()));
            outcome
        })
    }

    /// Follows the whole chain before any of it is entered: logins in a loop would wait for each other.
    pub async fn refuse_loop(resolver: &Resolver, settings: &Settings) -> Result<(), ErrorKind> {
        let Some(Proxy::Jump(first)) = &settings.proxy else {
            return Ok(());
        };
        let (mut chain, mut jump) = (Vec::new(), first.clone());
        while chain.len() < MAX_CHAIN && !chain.contains(&jump) {
            let resolved =
                Box::pin(async { resolver.settings(&resolver.query(&jump).await?).await });
            let settings = resolved
                .await
                .map_err(|kind| ErrorKind::Jump(Error::new(&jump.host, kind).into()))?;
            let Some(Proxy::Jump(next)) = settings.proxy else {
                return Ok(());
            };
            chain.push(std::mem::replace(&mut jump, next));
        }
        let names = Vec::from_iter(chain.iter().chain([&jump]).map(|jump| &*jump.host));
        Err(ErrorKind::Settings(format!(
            "ProxyJump makes a loop, or more than {MAX_CHAIN} jumps ({}); give the outermost jump host `ProxyJump none`",
            names.join(", ")
        )))
    }
}
