//! One end of the wire, behaving as the `wexec` binary never does.
//!
//! `stand-in agent` is a bad target. `stand-in drop` and `stand-in stream` are small engines.

mod agent;
mod engine;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    wexec_client::serve_if_agent();
    match std::env::args().nth(1).as_deref() {
        Some("agent") => agent::play(),
        Some("drop") => tokio::runtime::Runtime::new()?.block_on(engine::drop_a_call()),
        Some("stream") => tokio::runtime::Runtime::new()?.block_on(engine::call_beside_a_copy()),
        _ => bail!("usage: stand-in agent|drop|stream"),
    }
}
