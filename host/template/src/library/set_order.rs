//! The order in which CPython's sets give numbers, and tuples of numbers.
//!
//! It follows from their hashes and from the order of the steps, so it is the same in every run,
//! and a file that Ansible wrote from `ports | union(more)` depends on it.

use crate::ops;
use wexec_vars::Value;

const MIN_SLOTS: usize = 8;
const LINEAR_PROBES: usize = 9;
/// Numbers hash to their remainder by this prime.
const MODULUS: u64 = (1 << 61) - 1;

#[derive(Clone, Copy)]
enum Slot<'a> {
    Unused,
    Removed,
    Held(Entry<'a>),
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    hash: u64,
    value: &'a Value,
}

pub struct Set<'a> {
    slots: Vec<Slot<'a>>,
    held: usize,
    /// The number of slots that have ever been used.
    filled: usize,
}

impl<'a> Set<'a> {
    /// Returns a set of the items, or `None` if a hash differs from run to run, as a text's does.
    pub fn of(items: &'a [Value]) -> Option<Set<'a>> {
        let entry = |value| hash(value).map(|hash| Entry { hash, value });
        let entries: Vec<_> = items.iter().map(entry).collect::<Option<_>>()?;
        Some(Set::from_entries(entries.into_iter()))
    }

    pub fn into_list(self) -> Value {
        self.entries().map(|entry| entry.value.clone()).collect()
    }

    pub fn union(self, other: Set<'a>) -> Set<'a> {
        let mut all = self.copy();
        all.merge(&other);
        all
    }

    pub fn intersection(self, other: Set<'a>) -> Set<'a> {
        let (small, large) = if other.held > self.held {
            (self, other)
        } else {
            (other, self)
        };
        Set::from_entries(small.entries().filter(|entry| large.find(*entry).is_ok()))
    }

    pub fn difference(self, other: Set<'a>) -> Set<'a> {
        if self.held / 4 <= other.held {
            return Set::from_entries(self.entries().filter(|entry| other.find(*entry).is_err()));
        }
        let mut rest = self.copy();
        other.entries().for_each(|entry| _ = rest.remove(entry));
        if rest.filled - rest.held > rest.mask() / 4 {
            rest.grow();
        }
        rest
    }

    pub fn symmetric_difference(self, other: Set<'a>) -> Set<'a> {
        let mut rest = other.copy();
        for entry in self.entries() {
            if !rest.remove(entry) {
                rest.add(entry);
            }
        }
        rest
    }

    fn from_entries(entries: impl Iterator<Item = Entry<'a>>) -> Set<'a> {
        let mut set = Set {
            slots: vec![Slot::Unused; MIN_SLOTS],
            held: 0,
            filled: 0,
        };
        entries.for_each(|entry| set.add(entry));
        set
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'a>> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Held(entry) => Some(*entry),
            _ => None,
        })
    }

    fn mask(&self) -> usize {
        self.slots.len() - 1
    }

    fn copy(&self) -> Set<'a> {
        let mut copy = Set::from_entries(std::iter::empty());
        copy.merge(self);
        copy
    }

    fn merge(&mut self, other: &Set<'a>) {
        if (self.filled + other.held) * 5 >= self.mask() * 3 {
            self.resize((self.held + other.held) * 2);
        }
        if self.filled == 0 && self.mask() == other.mask() {
            self.slots.clone_from(&other.slots);
            (self.held, self.filled) = (other.held, other.filled);
        } else {
            other.entries().for_each(|entry| self.add(entry));
        }
    }

    /// Returns the slot that holds the entry, or else the one that it would get.
    fn find(&self, wanted: Entry) -> Result<usize, usize> {
        let (mask, mut perturbation, mut removed) = (self.mask(), wanted.hash, None);
        let mut start = wanted.hash as usize & mask;
        loop {
            let end = Some(start + LINEAR_PROBES).filter(|end| *end <= mask);
            for index in start..=end.unwrap_or(start) {
                match self.slots[index] {
                    Slot::Unused => return Err(removed.unwrap_or(index)),
                    Slot::Removed => removed = Some(index),
                    Slot::Held(Entry { hash, value }) => {
                        if hash == wanted.hash && ops::equal(value, wanted.value) == Ok(true) {
                            return Ok(index);
                        }
                    }
                }
            }
            perturbation >>= 5;
            start = (start * 5 + 1).wrapping_add(perturbation as usize) & mask;
        }
    }

    fn add(&mut self, entry: Entry<'a>) {
        let Err(index) = self.find(entry) else {
            return;
        };
        self.held += 1;
        if let Slot::Unused = std::mem::replace(&mut self.slots[index], Slot::Held(entry)) {
            self.filled += 1;
            if self.filled * 5 >= self.mask() * 3 {
                self.grow();
            }
        }
    }

    fn remove(&mut self, entry: Entry) -> bool {
        let Ok(index) = self.find(entry) else {
            return false;
        };
        self.slots[index] = Slot::Removed;
        self.held -= 1;
        true
    }

    fn grow(&mut self) {
        self.resize(self.held * if self.held > 50_000 { 2 } else { 4 });
    }

    fn resize(&mut self, room: usize) {
        let entries = Vec::from_iter(self.entries());
        self.slots = vec![Slot::Unused; (room + 1).next_power_of_two().max(MIN_SLOTS)];
        for entry in entries {
            let (Ok(index) | Err(index)) = self.find(entry);
            self.slots[index] = Slot::Held(entry);
        }
        self.filled = self.held;
    }
}

fn hash(value: &Value) -> Option<u64> {
    let (is_negative, size) = match value {
        Value::Tuple(items) => return hash_of_tuple(items),
        Value::Float(float) if float.is_normal() => {
            let (bits, modulus) = (float.to_bits(), u128::from(MODULUS));
            let mantissa = u128::from(bits & ((1 << 52) - 1) | 1 << 52);
            let exponent = ((bits >> 52 & 0x7ff) as i32 - 1075).rem_euclid(61);
            (*float < 0.0, (mantissa << exponent) % modulus)
        }
        Value::Float(0.0) => (false, 0),
        other => {
            let int = ops::integer(other)?;
            (int < 0, int.unsigned_abs() % u128::from(MODULUS))
        }
    };
    Some(match (is_negative, size as i64) {
        // To CPython, -1 means an error.
        (true, 1) => -2,
        (true, size) => -size,
        (false, size) => size,
    } as u64)
}

/// Returns CPython's hash of a tuple, which is a variant of xxHash.
fn hash_of_tuple(items: &[Value]) -> Option<u64> {
    const PRIME_1: u64 = 11_400_714_785_074_694_791;
    const PRIME_2: u64 = 14_029_467_366_897_019_727;
    const PRIME_5: u64 = 2_870_177_450_012_600_261;
    let sum = items.iter().try_fold(PRIME_5, |sum, item| {
        let sum = sum.wrapping_add(hash(item)?.wrapping_mul(PRIME_2));
        Some(sum.rotate_left(31).wrapping_mul(PRIME_1))
    })?;
    Some(sum.wrapping_add(items.len() as u64 ^ PRIME_5 ^ 3_527_539))
}
