//! What a fleet costs the controller.

use std::path::Path;

use anyhow::{Result, ensure};
use futures::stream::{self, StreamExt, TryStreamExt};
use serde_json::json;
use wexec_client::{Client, Login, Options, Route, Status};
use wexec_tests::HOSTS;

use crate::connection::prepare;
use crate::measure::{Finding, block_on, resident_kib};

const LOGINS_AT_ONCE: usize = 4;

pub fn memory() -> Result<Finding> {
    block_on(async {
        let client = Client::new(Options::default());
        let ping = prepare(&client, "ping", json!({}))?;
        let reach = async |name: String| {
            let login = Login {
                user: Some("deploy".into()),
                ..Login::new(&name)
            };
            let host = client.host(&name, Route::ssh(login));
            ensure!(
                host.call(&ping).await?.status == Status::Ok,
                "{name} failed"
            );
            Ok(host)
        };
        // This one ships the agent and the module, a cost that does not grow with the fleet.
        let _first = reach("localhost".into()).await?;
        let before = resident_kib(Path::new("/proc/self"))?;
        let logins = stream::iter(1..=HOSTS).map(|number| reach(format!("web{number}")));
        let held: Vec<_> = logins
            .buffer_unordered(LOGINS_AT_ONCE)
            .try_collect()
            .await?;
        let after = resident_kib(Path::new("/proc/self"))?;
        client.close().await;
        Ok(Finding {
            figure: after.saturating_sub(before) as f64 / 1024.0 / held.len() as f64,
            goal: 1.0,
            detail: format!(
                "MiB for each of {} hosts; {} MiB in all",
                held.len(),
                after / 1024
            ),
        })
    })
}
