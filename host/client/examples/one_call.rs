//! `one_call HOST`: runs one module over SSH.
use wexec_client::{Client, Login, Route, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    wexec_client::serve_if_agent(); // This program ships itself to the host.
    let name = std::env::args().nth(1).ok_or("usage: one_call HOST")?;
    let client = Client::default();
    let host = client.host(&name, Route::ssh(Login::new(&name)));
    let call = client.module("stat")?.call_json(json!({"path": "/"}))?;
    let report = host.call(&call).await?.into_result()?;
    println!("{}", report.result["stat"]);
    Ok(())
}
