//! The entry by which a built-in filter, test or lookup is known.

use super::{FilterFn, LookupFn, TestFn};
use crate::{Args, Result};

pub type Filter = Plugin<FilterFn>;
pub type Test = Plugin<TestFn>;
pub type Lookup = Plugin<LookupFn>;

/// Whether a plugin may be called for a task that is rendered early, to be sent ahead.
#[derive(Clone, Copy, PartialEq)]
pub enum Purity {
    /// The result depends only on the arguments, and nothing else happens.
    Pure,
    /// It uses chance, the clock, a file or a program.
    Volatile,
}

pub struct Plugin<F> {
    pub name: &'static str,
    pub function: F,
    pub purity: Purity,
    /// Whether it is called even if its input or an argument is undefined.
    pub takes_undefined: bool,
    /// Whether the parts of its input stay unrendered, or for a lookup those of its result.
    pub is_lazy: bool,
    /// Fails for arguments that Ansible takes and wexec does not, given those that are spelled out.
    pub check: Option<fn(Args) -> Result<()>>,
    pub aliases: &'static [&'static str],
    /// The collections besides `ansible.builtin` whose name may stand before its own.
    pub collections: &'static [&'static str],
}

impl<F: Copy> Plugin<F> {
    pub const fn pure(name: &'static str, function: F) -> Self {
        Plugin {
            name,
            function,
            purity: Purity::Pure,
            takes_undefined: false,
            is_lazy: false,
            check: None,
            aliases: &[],
            collections: &[],
        }
    }

    pub const fn volatile(name: &'static str, function: F) -> Self {
        let mut plugin = Self::pure(name, function);
        plugin.purity = Purity::Volatile;
        plugin
    }

    pub const fn taking_undefined(mut self) -> Self {
        self.takes_undefined = true;
        self
    }

    pub const fn lazy(mut self) -> Self {
        self.is_lazy = true;
        self
    }

    pub const fn checked_by(mut self, check: fn(Args) -> Result<()>) -> Self {
        self.check = Some(check);
        self
    }

    pub const fn or(mut self, aliases: &'static [&'static str]) -> Self {
        self.aliases = aliases;
        self
    }

    pub const fn within(mut self, collections: &'static [&'static str]) -> Self {
        self.collections = collections;
        self
    }
}
