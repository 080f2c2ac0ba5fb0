//! Turning the end of a module's run into the call's outcome.

use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wexec_wire::{Done, Level};

use crate::bindings::Stop;
use crate::call::report;
use crate::capabilities::State;

/// Ends a call, given what its module returned.
pub fn conclude(state: &mut State, returned: wasmtime::Result<String>) -> Done {
    state.end();
    let call = &state.call;
    let printed = state.wasi.printed(&call.control.secrets());
    let limit = call.control.limits.result;
    let outcome = match &returned {
        Ok(json) if json.len() as u64 > limit => {
            let what = "returned a result of more than";
            Err(Stop::oversized("result", what, limit, ""))
        }
        Ok(json) => Ok(json.as_str()),
        Err(trap) => Err(explain(state, trap, &printed)),
    };
    if !printed.is_empty() {
        // It is logged as far as the channel has room.
        let events = call.log_events(Level::Debug, &printed);
        events.iter().all(|event| call.channel.offer(event));
    }
    report::of(&call.control, outcome)
}

fn explain(state: &State, trap: &wasmtime::Error, printed: &str) -> Stop {
    let limits = &state.call.control.limits;
    if let Some(stop) = trap.downcast_ref::<Stop>() {
        stop.clone()
    } else if let Some(ResourceTableError::Full) = trap.downcast_ref() {
        Stop::too_many_handles(limits)
    } else if state.wasi.is_flooded() {
        Stop::oversized("log", "printed more than", limits.log, "")
    } else {
        Stop::Crashed(describe_crash(trap, printed))
    }
}

fn describe_crash(trap: &wasmtime::Error, printed: &str) -> String {
    let last_line = printed.lines().rfind(|line| !line.trim().is_empty());
    let last_line = last_line.map_or(String::new(), |line| format!("; it printed: {line}"));
    if let Some(Trap::StackOverflow) = trap.downcast_ref() {
        "overflowed its stack: its recursion is too deep".to_owned()
    } else if let Some(Trap::MemoryOutOfBounds) = trap.downcast_ref() {
        // Compilers keep a second stack in the guest's memory.
        "reached outside its memory: its recursion may be too deep".to_owned()
    } else if let Some(wasmtime_wasi::I32Exit(status)) = trap.downcast_ref() {
        let how = if *status == 0 { "" } else { " with an error" };
        format!("exited{how} and returned no result{last_line}")
    } else if let Some((_, panic)) = printed.rsplit_once("panicked at ") {
        // A guest's panic reaches the host only as what it printed.
        let panic = panic.split("\nnote: run with").next().unwrap_or_default();
        format!("panicked at {}", panic.trim().replacen('\n', " ", 1))
    } else {
        format!("crashed: {}{last_line}", trap.root_cause())
    }
}
