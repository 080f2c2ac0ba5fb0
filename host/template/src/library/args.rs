//! The arguments of a filter, test, function or method.

use std::sync::Arc;

use crate::{Result, fail};
use wexec_vars::{Key, Map, Value};

/// The arguments of a call in a template.
#[derive(Debug, Clone, Default)]
pub struct Args {
    /// The arguments without names, in order.
    pub positional: Vec<Value>,
    /// The arguments with names, in order.
    pub named: Vec<(Arc<str>, Value)>,
}

impl Args {
    /// Matches the arguments to parameters as Python does, and refuses any that are left over.
    pub fn bind<const N: usize>(self, names: [&str; N]) -> Result<[Option<Value>; N]> {
        if self.positional.len() > N {
            return fail(format!(
                "it takes at most {N} arguments, not {}",
                self.positional.len()
            ));
        }
        let mut positional = self.positional.into_iter();
        let mut bound = names.map(|_| positional.next());
        for (name, value) in self.named {
            let Some(index) = names.iter().position(|known| **known == *name) else {
                let known = if N == 0 {
                    "none".to_owned()
                } else {
                    names.join(", ")
                };
                return fail(format!("it has no argument '{name}'; it takes {known}"));
            };
            if bound[index].replace(value).is_some() {
                return fail(format!("its argument '{name}' is given twice"));
            }
        }
        Ok(bound)
    }

    /// Removes a named argument.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.named.iter().position(|(known, _)| **known == *name)?;
        Some(self.named.remove(index).1)
    }

    /// Returns the named arguments as a mapping.
    pub fn named_map(&self) -> Map {
        let entry = |(name, value): &(Arc<str>, Value)| (Key::Text(name.clone()), value.clone());
        self.named.iter().map(entry).collect()
    }

    /// Returns every argument's value, with the named ones last.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional
            .iter()
            .chain(self.named.iter().map(|(_, value)| value))
    }
}

impl From<Vec<Value>> for Args {
    fn from(positional: Vec<Value>) -> Args {
        Args {
            positional,
            named: Vec::new(),
        }
    }
}
