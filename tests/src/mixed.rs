//! The playbook in `tests/mixed`: built-in modules beside Ansible's own, on a real PostgreSQL.

use std::path::Path;

use crate::playbooks::Case;
use crate::{Lab, built};

/// Starts PostgreSQL in a lab that has Python. An error says what this machine lacks.
pub fn prepare(lab: &Lab) -> Result<Case, String> {
    for needed in [
        "/usr/lib/postgresql",
        "/usr/lib/python3/dist-packages/psycopg2",
    ] {
        if !Path::new(needed).exists() {
            return Err(format!("{needed} is missing; run `cargo xtask test`"));
        }
    }
    lab.sh(include_str!("../mixed/prepare.sh"));
    Ok(Case::at(built::root().join("tests/mixed")))
}
