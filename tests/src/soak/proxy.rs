//! A proxy in front of sshd that delays, stalls and cuts connections.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::plan::{Harm, Way};
use crate::{Lab, PATIENCE};

pub const PORT: u16 = 2200;

/// Serves one round.
pub struct Proxy<'lab> {
    lab: &'lab Lab,
    listener: TcpListener,
    delay: Duration,
    links: Mutex<Vec<Arc<Link>>>,
    is_over: AtomicBool,
}

struct Link {
    controller: TcpStream,
    target: TcpStream,
    /// Until when nothing passes: to the target, and to the controller.
    stalls: Mutex<[Instant; 2]>,
    released: Condvar,
    has_ended: AtomicBool,
}

impl<'lab> Proxy<'lab> {
    pub fn new(lab: &'lab Lab, delay: Duration) -> Self {
        let listener = lab.inside(|| TcpListener::bind(("0.0.0.0", PORT)));
        Proxy {
            lab,
            listener: listener.expect("the port is free"),
            delay,
            links: Mutex::default(),
            is_over: AtomicBool::new(false),
        }
    }

    /// Tells `answers` whenever a target has sent something. Returns after [`Proxy::finish`].
    pub fn serve(&self, answers: Sender<()>) {
        thread::scope(|scope| {
            while let Ok((controller, _)) = self.listener.accept()
                && !self.is_over.load(Ordering::SeqCst)
            {
                let target = self.lab.inside(|| TcpStream::connect("127.0.0.1:22"));
                let link = Arc::new(Link {
                    controller,
                    target: target.expect("sshd listens"),
                    stalls: Mutex::new([Instant::now(); 2]),
                    released: Condvar::new(),
                    has_ended: AtomicBool::new(false),
                });
                self.links.lock().unwrap().push(link.clone());
                self.relay(scope, link.clone(), None);
                self.relay(scope, link, Some(answers.clone()));
            }
        });
    }

    /// Only the way to the controller has `answers`.
    fn relay<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        link: Arc<Link>,
        answers: Option<Sender<()>>,
    ) {
        let (way, delay) = (usize::from(answers.is_some()), self.delay);
        let (sender, in_flight) = mpsc::channel();
        let reading = link.clone();
        scope.spawn(move || {
            let (mut from, mut buffer) =
                ([&reading.controller, &reading.target][way], [0; 1 << 16]);
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                let _ = sender.send((Instant::now() + delay, buffer[..count].to_vec()));
                let _ = answers.as_ref().map(|answers| answers.send(()));
            }
            reading.has_ended.store(true, Ordering::SeqCst);
        });
        scope.spawn(move || {
            let mut to = [&link.target, &link.controller][way];
            let _ = to.set_nodelay(true);
            for (due, bytes) in in_flight {
                thread::sleep(due - Instant::now());
                link.wait_out_stall(way);
                let _ = to.write_all(&bytes);
            }
            link.wait_out_stall(way);
            let _ = to.shutdown(Shutdown::Write);
        });
    }

    /// Says whether there was a connection to harm.
    pub fn harm(&self, victim: usize, harm: Harm) -> bool {
        let mut links = self.links.lock().unwrap().clone();
        links.retain(|link| !link.has_ended.load(Ordering::SeqCst));
        let Some(link) = links.get(victim % links.len().max(1)) else {
            return false;
        };
        match harm {
            Harm::Stall(way, time) => link.stall(way, time),
            Harm::Silence(way) => link.stall(way, 2 * PATIENCE),
            Harm::CutUnnoticed => {
                link.stall(Way::ToTarget, 2 * PATIENCE);
                let _ = link.controller.shutdown(Shutdown::Both);
            }
            _ => link.cut(),
        }
        true
    }

    /// Lets all that was held back arrive, however late.
    pub fn release(&self) {
        for link in self.links.lock().unwrap().iter() {
            *link.stalls.lock().unwrap() = [Instant::now(); 2];
            link.released.notify_all();
        }
    }

    pub fn finish(&self) {
        self.is_over.store(true, Ordering::SeqCst);
        // This wakes `accept`.
        let _ = self.lab.inside(|| TcpStream::connect(("127.0.0.1", PORT)));
        self.release();
        self.links
            .lock()
            .unwrap()
            .iter()
            .for_each(|link| link.cut());
    }
}

impl Link {
    fn cut(&self) {
        let _ = self.controller.shutdown(Shutdown::Both);
        let _ = self.target.shutdown(Shutdown::Both);
    }

    fn stall(&self, way: Way, time: Duration) {
        let mut stalls = self.stalls.lock().unwrap();
        for (until, own) in stalls.iter_mut().zip([Way::ToTarget, Way::ToController]) {
            if way == own || way == Way::Both {
                *until = (*until).max(Instant::now() + time);
            }
        }
    }

    fn wait_out_stall(&self, way: usize) {
        let mut stalls = self.stalls.lock().unwrap();
        while let Some(left) = stalls[way].checked_duration_since(Instant::now()) {
            stalls = self.released.wait_timeout(stalls, left).unwrap().0;
        }
    }
}
