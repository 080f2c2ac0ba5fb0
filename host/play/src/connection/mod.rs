//! The way to a host.

mod route;
mod slots;

pub use self::route::{Connection, ConnectionDefaults, UnknownConnection};
pub(crate) use self::route::{is_connection_variable, refuse_settings, route};
pub(crate) use self::slots::{Slot, Slots};
