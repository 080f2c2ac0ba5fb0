//! Returns the nested arguments that it was given, as text.

#![allow(dead_code, reason = "the fields are read through Debug")]

use wexec_sdk::{Args, Outcome, Result};

#[derive(Args, Debug)]
enum Pace {
    Steady,
    BackOff,
}

#[derive(Args, Debug)]
struct Retry {
    /// How often to try again.
    #[arg(default = 3, alias = "attempts")]
    times: u8,
    #[arg(default = "back_off")]
    pace: Pace,
}

#[derive(Args, Debug)]
struct Server {
    #[arg(default = 443)]
    port: u16,
    #[arg(secret, env = "ECHO_TOKEN")]
    token: Option<String>,
    retry: Retry,
}

#[derive(Args, Debug)]
struct Owner {
    name: String,
}

#[derive(Args, Debug)]
struct Mirror {
    owner: Owner,
    retry: Retry,
}

/// Echo the arguments.
#[derive(Args, Debug)]
struct All {
    server: Server,
    mirrors: Vec<Mirror>,
    spare: Option<Server>,
}

#[wexec_sdk::module]
fn echo_args(args: All) -> Result<Outcome> {
    let token_length = args.server.token.as_ref().map(String::len);
    Ok(Outcome::unchanged()
        .with("server", format!("{:?}", args.server))
        .with("mirrors", format!("{:?}", args.mirrors))
        .with("spare", format!("{:?}", args.spare))
        .with("token_length", token_length))
}
