//! Jinja as Ansible uses it.

pub use wexec_vars::template::*;
