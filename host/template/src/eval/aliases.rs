//! Which containers `to_yaml` writes with an anchor and aliases.
//!
//! Ansible does that for a variable's list or mapping that one template puts in two places. It does
//! not for one that the template spells out itself, or that two variables happen to share.

use std::collections::HashSet;

use crate::eval::context::{Context, Operand};
use wexec_vars::Value;

/// The containers that a template has placed, which are noted only if it writes YAML.
#[derive(Default)]
pub struct Placements {
    /// What the template has put into a container.
    placed: Vec<Value>,
    /// The containers that it has spelled out.
    literals: Vec<Value>,
}

impl Context<'_> {
    pub(crate) fn placed(&mut self, value: Value) -> Value {
        if let Some(placements) = &mut self.placements
            && (value.address().is_some() || value.has_template())
        {
            placements.placed.push(value.clone());
        }
        value
    }

    pub(crate) fn literal(&mut self, container: Value) -> Operand {
        if let Some(placements) = &mut self.placements {
            placements.literals.push(container.clone());
        }
        Operand::unresolved(container)
    }

    /// Returns the addresses of the resolved containers that get an alias where they recur.
    pub(crate) fn shared_containers(&self) -> HashSet<usize> {
        let Some(Placements { placed, literals }) = &self.placements else {
            return HashSet::new();
        };
        let literals: HashSet<_> = literals.iter().map(Value::address).collect();
        let mut candidates = placed.clone();
        candidates.retain(|value| !literals.contains(&value.address()));
        let resolved = |value| self.resolved_address(value);
        candidates.iter().filter_map(resolved).collect()
    }
}
