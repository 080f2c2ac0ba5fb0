//! Calls on the controller, for code that cannot await.

use wexec_client::{Call, Client, Report, Route};
use wexec_vars::interrupt;

/// Makes the call and closes the client. The caller may be blocking a runtime, so the call gets a
/// thread and a runtime of its own.
pub(crate) fn call_blocking(client: &Client, call: &Call) -> Result<Report, String> {
    let run = || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = (runtime.enable_all().build()).map_err(|error| error.to_string())?;
        runtime.block_on(async {
            let host = client.host("localhost", Route::local());
            let report = tokio::select! {
                biased;
                why = interrupted(client) => Err(why),
                report = host.call(call) => report.map_err(|error| error.to_string()),
            };
            client.close().await;
            report
        })
    };
    interrupt::with_cleanup(|| std::thread::scope(|scope| scope.spawn(run).join()))
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn interrupted(client: &Client) -> String {
    loop {
        if let Err(why) = interrupt::check() {
            client.end_programs();
            return why.to_string();
        }
        tokio::time::sleep(interrupt::INTERVAL).await;
    }
}
