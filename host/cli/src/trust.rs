//! `wexec trust`.

use anyhow::Result;
use wexec_client::{Client, Options};

use crate::exit::Exit;

pub fn trust(names: &[String]) -> Result<Exit> {
    let client = Client::new(Options::default());
    for name in names {
        client.module(name)?;
    }
    Ok(Exit::Success)
}
