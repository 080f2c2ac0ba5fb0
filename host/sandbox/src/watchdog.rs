//! The thread that keeps time for all calls.
//!
//! It interrupts guest code through the engine's epoch. Nothing can interrupt a system call that
//! hangs, so a stopped call that does not come back is answered from here and its thread is left.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use wexec_wire::Done;

use crate::control::Activity;
use crate::runtime::Runtime;
use crate::{Control, Controller, report};

pub const TICK: Duration = Duration::from_millis(100);
const TICKS_OF_GRACE: u32 = 10;

type Calls = Mutex<Vec<Weak<Watch>>>;

pub struct Watchdog(Arc<Calls>);

/// One call under watch, for as long as it is held.
pub struct Watch {
    pub control: Arc<Control>,
    pub controller: Arc<dyn Controller>,
    ticks_overdue: AtomicU32,
    finished: AtomicBool,
}

impl Watchdog {
    pub fn start(runtime: Arc<Runtime>) -> io::Result<Watchdog> {
        let calls = Arc::new(Calls::default());
        let weak = Arc::downgrade(&calls);
        thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || {
                while let Some(running) = weak.upgrade().map(|calls| still_running(&calls)) {
                    running.into_iter().for_each(|watch| watch.tick());
                    runtime.interrupt_guests();
                    thread::sleep(TICK);
                }
            })?;
        Ok(Watchdog(calls))
    }

    pub fn watch(&self, control: &Arc<Control>, controller: &Arc<dyn Controller>) -> Arc<Watch> {
        let watch = Arc::new(Watch {
            control: control.clone(),
            controller: controller.clone(),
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
            self.controller.finish(done);
        }
    }

    /// A thread that waits for a silent server may never get to remove its scratch folder. One that
    /// waits for anything else may be stuck on that very disk.
    fn remove_download(&self) {
        let is_request = self.control.activity() == Activity::Request;
        if let Some(folder) = self.control.scratch.get().filter(|_| is_request) {
            let _ = crate::files::remove_tree(folder);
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
