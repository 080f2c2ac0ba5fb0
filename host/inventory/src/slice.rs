//! One controller's share of the hosts.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::model::LOCAL_NAMES;

/// A stable share of the hosts, written `K/N` with K from 1. Each name is in exactly one of the N slices.
///
/// ```
/// let slice: wexec_inventory::Slice = "3/4".parse()?;
/// assert!(slice.holds("web1") && !slice.holds("web2"));
/// # Ok::<(), wexec_inventory::SliceError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slice {
    number: u32,
    count: u32,
}

/// A text that is not `K/N`.
#[derive(Debug, thiserror::Error)]
#[error("write K/N, with K from 1 to N, such as 1/4")]
pub struct SliceError;

impl Slice {
    /// Whether the host of this inventory name is in the slice.
    pub fn holds(self, name: &str) -> bool {
        self.of(name) == self
    }

    /// Returns the slice, of as many as this one, that has the host. Controllers of different
    /// releases must agree on it, so the rule can never change.
    pub fn of(self, name: &str) -> Slice {
        let digest = Sha256::digest(name);
        let start = u64::from_be_bytes(std::array::from_fn(|at| digest[at]));
        let number = if Slice::is_local(name) {
            1
        } else {
            (start % u64::from(self.count)) as u32 + 1
        };
        Slice { number, ..self }
    }

    /// Whether this is a name of `localhost`, which is in the first slice.
    pub fn is_local(name: &str) -> bool {
        LOCAL_NAMES.contains(&name)
    }
}

impl FromStr for Slice {
    type Err = SliceError;

    fn from_str(text: &str) -> Result<Slice, SliceError> {
        let (number, count) = text.split_once('/').ok_or(SliceError)?;
        match (number.trim().parse(), count.trim().parse()) {
            (Ok(number @ 1..), Ok(count)) if number <= count => Ok(Slice { number, count }),
            _ => Err(SliceError),
        }
    }
}

impl fmt::Display for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}
