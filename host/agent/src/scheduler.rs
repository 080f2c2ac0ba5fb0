//! When a call may start.
//!
//! Most calls only compute, for a fraction of a millisecond. Starting more of those than there are
//! cores gains nothing, and costs a thread and a newly mapped memory for each. So they wait. If the
//! line stands still, the running calls must be waiting for something, and they cease to count.
//! But no more ever run than there are file descriptors for.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The longest that a quick call takes.
const QUICK: Duration = Duration::from_millis(2);

/// The calls that have arrived and not yet started.
pub struct Scheduler<T> {
    waiting: VecDeque<T>,
    cores: usize,
    running: usize,
    max_running: usize,
    /// How many calls may count. It doubles at each standstill, so a burst of slow ones starts soon.
    width: usize,
    /// The running calls that started in this round. A standstill begins a new one.
    counted: usize,
    round: u64,
    last_start: Instant,
}

/// A running call's claim on its place.
pub struct Ticket {
    round: u64,
    start: Instant,
}

impl<T> Scheduler<T> {
    pub fn new(cores: usize, max_running: usize) -> Scheduler<T> {
        Scheduler {
            waiting: VecDeque::new(),
            cores,
            running: 0,
            max_running,
            width: cores,
            counted: 0,
            round: 0,
            last_start: Instant::now(),
        }
    }

    pub fn push(&mut self, call: T) {
        self.waiting.push_back(call);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.counted < self.width && self.running < self.max_running
    }

    /// Returns when to look for room again.
    pub fn standstill(&self) -> Instant {
        self.last_start + QUICK
    }

    pub fn start(&mut self, now: Instant) -> Option<(T, Ticket)> {
        if self.running == self.max_running {
            self.last_start = now;
            return None;
        }
        if !self.is_empty() && !self.has_room() && now >= self.standstill() {
            (self.round, self.counted) = (self.round + 1, 0);
            self.width = self.width.saturating_mul(2);
        }
        if !self.has_room() {
            return None;
        }
        let call = self.waiting.pop_front()?;
        (self.counted, self.last_start) = (self.counted + 1, now);
        self.running += 1;
        let round = self.round;
        Some((call, Ticket { round, start: now }))
    }

    pub fn finish(&mut self, ticket: Ticket, now: Instant) {
        self.running -= 1;
        if ticket.round == self.round {
            self.counted -= 1;
        }
        if now < ticket.start + QUICK {
            self.width = self.cores;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start_all(scheduler: &mut Scheduler<u32>, now: Instant) -> Vec<Ticket> {
        std::iter::from_fn(|| Some(scheduler.start(now)?.1)).collect()
    }

    #[test]
    fn slow_calls_hold_up_no_other_and_quick_ones_go_a_few_at_a_time() {
        let (mut scheduler, mut now) = (Scheduler::new(2, 100), Instant::now());
        (0..100).for_each(|call| scheduler.push(call));
        let slow = start_all(&mut scheduler, now);
        assert_eq!(slow.len(), 2);
        now += QUICK;
        assert_eq!(start_all(&mut scheduler, now).len(), 4);
        now += QUICK;
        let quick = start_all(&mut scheduler, now);
        assert_eq!(quick.len(), 8);
        for ticket in quick.into_iter().chain(slow) {
            scheduler.finish(ticket, now);
        }
        assert_eq!(start_all(&mut scheduler, now).len(), 2);
    }
}
