//! WASI with nothing granted, so that any language's standard library starts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wexec_manifest::Secrets;
use wexec_wire::Limits;

use super::State;
use crate::call::{Control, TICK};

pub struct Wasi {
    context: WasiCtx,
    /// The pipe that takes both stdout and stderr.
    output: MemoryOutputPipe,
    capacity: usize,
}

impl Wasi {
    pub fn new(limits: &Limits) -> Wasi {
        let capacity = limits.log as usize;
        let output = MemoryOutputPipe::new(capacity);
        let context = WasiCtx::builder()
            .stdout(output.clone())
            .stderr(output.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(1 << 20)
            .build();
        Wasi {
            context,
            output,
            capacity,
        }
    }

    /// Returns what the module printed.
    pub fn printed(&self, secrets: &Secrets) -> String {
        let bytes = self.output.contents();
        if !self.is_flooded() {
            return String::from_utf8_lossy(&bytes).into_owned();
        }
        let kept = String::from_utf8_lossy(&bytes[..secrets.safe_end(&bytes)]);
        let limit = Limits::show_size(self.capacity as u64);
        format!("{kept}\n[wexec: no more than {limit} of what a module prints is kept]")
    }

    pub fn is_flooded(&self) -> bool {
        // A write of up to a page is refused whole when it does not fit.
        self.output.contents().len() + 4096.min(self.capacity / 2) >= self.capacity
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi.context,
            table: &mut self.table,
        }
    }
}

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    linker.allow_shadowing(false);
    Ok(())
}

/// WASI's clock, but a sleep ends when the call is stopped.
impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.call.quick_host_call()?;
        let sleep = self.table.push(Sleep {
            start: Instant::now(),
            length: Duration::from_nanos(nanoseconds),
            control: self.call.control.clone(),
        })?;
        subscribe(&mut self.table, sleep)
    }
}

struct Sleep {
    start: Instant,
    length: Duration,
    control: Arc<Control>,
}

#[wasmtime_wasi::async_trait]
impl Pollable for Sleep {
    async fn ready(&mut self) {
        while let Some(left) = self.length.checked_sub(self.start.elapsed())
            && !self.control.is_stopped()
        {
            tokio::time::sleep(left.min(TICK)).await;
        }
    }
}
