//! How a host is reached.

use wexec_ssh::Login;

/// Hosts with equal routes share one connection.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub(crate) login: Option<Login>,
}

impl Route {
    /// This machine, as this user.
    pub fn local() -> Route {
        Route { login: None }
    }

    pub fn ssh(login: Login) -> Route {
        Route { login: Some(login) }
    }
}
