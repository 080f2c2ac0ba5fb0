//! The agent alone, without a compiler. `cargo xtask dist` links it statically.

use std::process::ExitCode;

fn main() -> ExitCode {
    wexec_agent::serve_if_agent();
    eprintln!("only a wexec controller starts an agent");
    ExitCode::FAILURE
}
