//! Ctrl-C, SIGTERM and SIGHUP.
//!
//! A thread of its own takes them, since a lookup or a script may be blocking the main one.

use std::pin::pin;
use std::time::Duration;
use std::{fs, io, process, thread};

use futures::stream::{self, Stream};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::{sleep, timeout};
use wexec_vars::interrupt;

use crate::display;
use crate::exit::Exit;

/// The time within which signals count as one. `timeout`, for example, signals its child and then
/// the child's group.
const REPEAT_WINDOW: Duration = Duration::from_millis(50);
/// The time that the main thread may take to notice a signal.
const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);
/// The time for scripts to end, and for a prompt to give the terminal its echo back.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(3);

/// The run that a signal stops. Outside a run there is nothing to report, and a signal ends the
/// program.
static RUN: Mutex<Option<Run>> = Mutex::new(None);

struct Run {
    stop: Box<dyn Fn() + Send>,
    signals: Sender<()>,
}

/// A guard during whose life a signal stops the run, and does not end the program.
pub struct Signals(Receiver<()>);

impl Signals {
    /// Makes signals call `stop`. That happens before any lookup is cut short, so no task goes on
    /// with a part of its value.
    pub fn during_run(stop: impl Fn() + Send + 'static) -> Signals {
        let (signals, receiver) = mpsc::channel(1);
        let stop = Box::new(stop);
        *RUN.lock() = Some(Run { stop, signals });
        Signals(receiver)
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }

    pub fn ignore_more(&mut self) {
        self.0.close();
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        *RUN.lock() = None;
    }
}

/// Whether any signal has come. If one is ending the program, this waits for that.
pub fn were_received() -> bool {
    let _waits_for_exit = RUN.lock();
    interrupt::is_raised()
}

/// Starts the thread that takes the signals.
pub fn listen() -> io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    if ignores_hangups() == Some(false) {
        kinds.push(SignalKind::hangup());
    }
    let mut streams = Vec::new();
    for kind in kinds {
        let _inside = runtime.enter();
        let mut signals = signal(kind)?;
        let next = move |context: &mut std::task::Context| signals.poll_recv(context);
        streams.push(stream::poll_fn(next).map(move |()| kind));
    }
    let watch = move || runtime.block_on(watch(stream::select_all(streams)));
    thread::Builder::new().name("signals".into()).spawn(watch)?;
    Ok(())
}

async fn watch(kinds: impl Stream<Item = SignalKind>) {
    let mut kinds = pin!(kinds);
    while let Some(kind) = kinds.next().await {
        // A terminal that closes may send several, and none asks for programs to be ended.
        if kind == SignalKind::hangup() && interrupt::is_raised() {
            continue;
        }
        let signals = stop_or_exit();
        sleep(REPEAT_WINDOW).await;
        while let Some(Some(_)) = kinds.next().now_or_never() {}
        let noticed = async {
            signals.send(()).await.ok()?;
            signals.reserve().await.ok()
        };
        if timeout(NOTICE_TIMEOUT, noticed).await.is_err() {
            // Standard error may be what is blocked.
            thread::spawn(|| display::error("interrupted while blocked, so there is no recap"));
            sleep(REPEAT_WINDOW).await;
            exit();
        }
    }
}

fn stop_or_exit() -> Sender<()> {
    let run = RUN.lock();
    let Some(Run { stop, signals }) = &*run else {
        exit();
    };
    stop();
    interrupt::raise();
    signals.clone()
}

fn exit() -> ! {
    interrupt::raise();
    interrupt::wait_for_cleanups(CLEANUP_TIMEOUT);
    process::exit(Exit::Interrupted as i32)
}

/// Whether SIGHUP is ignored, as it is under `nohup`. Returns `None` on a system that does not
/// tell.
fn ignores_hangups() -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))?;
    let ignored = u128::from_str_radix(ignored.trim(), 16).ok()?;
    Some(ignored & (1 << (SignalKind::hangup().as_raw_value() - 1)) != 0)
}
