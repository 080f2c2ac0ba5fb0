//! `random` and `shuffle`. A seed gives what it gives in Python, so that nothing that was spread
//! over hosts by a seed moves.

use sha2::{Digest, Sha512};

use super::given::*;
use super::{Args, Context, Filter, Result};
use crate::ops;
use wexec_vars::Value;

pub const FILTERS: &[Filter] = &[
    Filter::volatile("random", random),
    Filter::volatile("shuffle", shuffle),
];

const WORDS: usize = 624;

/// The Mersenne Twister.
pub struct Random {
    state: [u32; WORDS],
    next: usize,
}

impl Random {
    pub fn new(seed: Option<Value>) -> Result<Random> {
        let mut random = Random {
            state: [0; WORDS],
            next: 0,
        };
        let mut bytes = match seed.given() {
            Some(Value::Text(text)) => [text.as_bytes(), &Sha512::digest(text.as_bytes())].concat(),
            Some(Value::BigInt(int)) => int.to_bytes_be().1,
            Some(other) => whole(&other)?.unsigned_abs().to_be_bytes().to_vec(),
            None => {
                let mut bytes = [0; WORDS * 4];
                getrandom::fill(&mut bytes).map_err(failure)?;
                random.state =
                    std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
                return Ok(random);
            }
        };
        bytes.reverse();
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .rfold(0, |word, byte| word << 8 | u32::from(*byte))
        };
        let mut key: Vec<u32> = bytes.chunks(4).map(word).collect();
        while key.len() > 1 && key.pop_if(|last| *last == 0).is_some() {}
        random.seed(&key);
        Ok(random)
    }

    fn seed(&mut self, key: &[u32]) {
        let state = &mut self.state;
        let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        state[0] = 19_650_218;
        for index in 1..WORDS {
            state[index] = spread(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
        }
        let keyed = WORDS.max(key.len());
        for (step, index) in (1..WORDS).cycle().take(keyed + WORDS - 1).enumerate() {
            let (factor, addend) = match step % key.len() {
                place if step < keyed => (1_664_525, key[place].wrapping_add(place as u32)),
                _ => (1_566_083_941, (index as u32).wrapping_neg()),
            };
            state[index] = (state[index] ^ spread(state[index - 1], factor)).wrapping_add(addend);
            if index == WORDS - 1 {
                state[0] = state[index];
            }
        }
        state[0] = 1 << 31;
    }

    fn word(&mut self) -> u32 {
        let index = self.next;
        self.next = (index + 1) % WORDS;
        let joined = self.state[index] & 1 << 31 | self.state[self.next] & !(1 << 31);
        let mut word =
            self.state[(index + 397) % WORDS] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        self.state[index] = word;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// Returns a number below `limit`, which must not be zero.
    pub fn below(&mut self, limit: u128) -> u128 {
        let bits = limit.ilog2() + 1;
        loop {
            let part = |at: u32| u128::from(self.word() >> 32u32.saturating_sub(bits - at)) << at;
            let number: u128 = (0..bits).step_by(32).map(part).sum();
            if number < limit {
                return number;
            }
        }
    }
}

fn random(_: &mut Context, end: Value, args: Args) -> Result<Value> {
    let [start, step, seed] = args.bind(["start", "step", "seed"])?;
    let (start, step, mut random) = (start.whole_or(0)?, step.whole_or(0)?, Random::new(seed)?);
    let Some(end) = ops::number(&end).map(|_| whole(&end)).transpose()? else {
        return match &ops::iterate(&end)?[..] {
            _ if start != 0 || step != 0 => fail("start and step go only with a number"),
            [] => fail("there is nothing to choose from"),
            items => Ok(items[random.below(items.len() as u128) as usize].clone()),
        };
    };
    let step = if step == 0 { 1 } else { step };
    match super::functions::steps(start, end, step) {
        0 => fail("the range is empty"),
        count => Ok(Value::Int(
            start.wrapping_add(step.wrapping_mul(random.below(count) as i128)),
        )),
    }
}

fn shuffle(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let [seed] = args.bind(["seed"])?;
    let seed = if seed.clone().flag(false)? {
        seed
    } else {
        None
    };
    let (mut items, mut random) = (ops::iterate(&items)?.to_vec(), Random::new(seed)?);
    for index in (1..items.len()).rev() {
        items.swap(index, random.below(index as u128 + 1) as usize);
    }
    Ok(items.into())
}
