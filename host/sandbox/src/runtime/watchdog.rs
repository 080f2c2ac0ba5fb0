//! The thread that keeps time for all calls.
//!
//! It interrupts guest code through the engine's epoch. Nothing can interrupt a system call that
//! hangs, so a stopped call that does not come back is answered from here and its thread is left.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;
use wexec_wire::Done;

use super::pool::Pool;
use crate::call::{Activity, CallChannel, Control, TICK, report};

const TICKS_OF_GRACE: u32 = 10;

type Calls = Mutex<Vec<Weak<Watch>>>;

pub struct Watchdog(Arc<Calls>);

/// One call under watch, for as long as it is held.
pub struct Watch {
    control: Arc<Control>,
    channel: Arc<dyn CallChannel>,
    ticks_overdue: AtomicU32,
    finished: AtomicBool,
}

impl Watchdog {
    pub fn start(pool: Arc<Pool>) -> io::Result<Watchdog> {
        let calls = Arc::new(Calls::default());
        let weak = Arc::downgrade(&calls);
        thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || {
                while let Some(running) = weak.upgrade().map(|calls| still_running(&calls)) {
                    running.into_iter().for_each(|watch| watch.tick());
                    pool.interrupt_guests();
                    thread::sleep(TICK);
                }
            })?;
        Ok(Watchdog(calls))
    }

    pub fn watch(&self, control: &Arc<Control>, channel: &Arc<dyn CallChannel>) -> Arc<Watch> {
        let watch = Arc::new(Watch {
            control: control.clone(),
            channel: channel.clone(),
            ticks_overdue: AtomicU32::new(0),
            finished: AtomicBool::new(false),
        });
        self.0.lock().push(Arc::downgrade(&watch));
        watch
    }
}

fn still_running(calls: &Calls) -> Vec<Arc<Watch>> {
    let mut calls = calls.lock();
    calls.retain(|call| call.strong_count() > 0);
    calls.iter().filter_map(Weak::upgrade).collect()
}

impl Watch {
    pub fn finish(&self, done: Done) {
        if !self.finished.swap(true, Ordering::Relaxed) {
            self.channel.finish(done);
        }
    }

    /// Removes the scratch folder of a thread that waits for a silent server, and may never get to
    /// it. A thread that waits for anything else may be stuck on that very disk.
    fn remove_download(&self) {
        let is_request = self.control.activity() == Activity::Request;
        if is_request && let Some(folder) = self.control.scratch.get() {
            let _ = crate::disk::remove_tree(folder);
        }
    }

    fn tick(self: Arc<Self>) {
        self.control.check_clocks();
        if let Err(stop) = self.control.proceed()
            && self.control.activity() != Activity::Program
            && self.ticks_overdue.fetch_add(1, Ordering::Relaxed) == TICKS_OF_GRACE
        {
            // Answering can wait on the link, and the other calls still need their clock.
            let answer = move || {
                self.remove_download();
                self.finish(report::of(&self.control, Err(stop)));
            };
            drop(thread::Builder::new().spawn(answer));
        }
    }
}
