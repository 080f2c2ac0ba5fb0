//! The engine's actions, for whoever documents them.

use super::{BUILTINS, Builtin};

/// What a task can name that the engine does itself.
#[derive(Debug, Clone, Copy)]
pub struct Action {
    pub name: &'static str,
    /// `None` if any name will do.
    pub parameters: Option<&'static [&'static str]>,
    /// The parameter that takes text which is not `key=value`.
    pub free_form: Option<&'static str>,
}

impl Action {
    /// In the order of their names.
    pub fn all() -> Vec<Action> {
        let mut all: Vec<_> = BUILTINS.iter().copied().map(Action::of).collect();
        all.sort_by_key(|action| action.name);
        all
    }

    /// By its short or its fully qualified name.
    pub fn named(name: &str) -> Option<Action> {
        Builtin::named(name).map(Action::of)
    }

    fn of(builtin: &Builtin) -> Action {
        Action {
            name: builtin.name,
            parameters: builtin.parameters,
            free_form: builtin.free_form,
        }
    }
}
