//! The engine's actions, for whoever documents them.

use super::{BUILTINS, Builtin};

/// What a task can name that the engine does itself.
#[derive(Debug, Clone, Copy)]
pub struct ActionDoc {
    pub name: &'static str,
    /// `None` if any name will do.
    pub parameters: Option<&'static [&'static str]>,
    /// The parameter that takes text which is not `key=value`.
    pub free_form: Option<&'static str>,
}

impl ActionDoc {
    /// In the order of their names.
    pub fn all() -> Vec<ActionDoc> {
        let mut all: Vec<_> = BUILTINS.iter().copied().map(ActionDoc::of).collect();
        all.sort_by_key(|action| action.name);
        all
    }

    /// By its short or its fully qualified name.
    pub fn named(name: &str) -> Option<ActionDoc> {
        Builtin::named(name).map(ActionDoc::of)
    }

    fn of(builtin: &Builtin) -> ActionDoc {
        ActionDoc {
            name: builtin.name,
            parameters: builtin.parameters,
            free_form: builtin.free_form,
        }
    }
}
