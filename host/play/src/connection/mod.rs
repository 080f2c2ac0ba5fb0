//! The way to a host.

mod blocking;
mod dispatcher;
mod lookups;
mod route;
mod slots;
mod stop;

pub(crate) use self::blocking::call_blocking;
pub(crate) use self::dispatcher::ClientDispatcher;
pub use self::dispatcher::{CallQueue, Dispatcher, OnEvent, Pending};
pub(crate) use self::lookups::Lookups;
pub(crate) use self::route::{RefusedVariables, refuse_variables, route};
pub(crate) use self::slots::{Slot, Slots};
pub(crate) use self::stop::StopSignal;
