//! The engine against scripted hosts. These tests need no root, no network and no agent.

mod actions;
mod flow;
mod host;
mod loading;
mod send_ahead;
