//! Calls on the controller, for code that cannot await.

use wexec_client::{Call, Client, Report, Route};

/// Makes the call and closes the client. The caller may be blocking a runtime, so the call gets a
/// thread and a runtime of its own.
pub(crate) fn call(client: &Client, call: &Call) -> Result<Report, String> {
    let run = || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = (runtime.enable_all().build()).map_err(|error| error.to_string())?;
        runtime.block_on(async {
            let report = client.host("localhost", Route::local()).call(call).await;
            client.close().await;
            report.map_err(|error| error.to_string())
        })
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
