//! `setup`, which gathers the standard facts.

use super::*;
use crate::actions::refusals::refuse_value;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            sets: Sets::StandardFacts,
            ..ActionSpec::module("setup").restricting("gather_subset", check_subsets)
        }
    }

    fn arguments(&self, cx: &TaskContext, defaults: Map) -> Result<Map> {
        cx.arguments_with_interpreter(defaults)
    }
}

fn check_subsets(value: &Value) -> Result<()> {
    let literal = words_in(value).filter(|word| !word.contains('{'));
    let mut subsets = literal.flat_map(|word| word.split(',')).map(str::trim);
    let found = subsets.find(|subset| matches!(*subset, "facter" | "ohai"));
    let advice = "run that program with `command`";
    refuse_value("setup", "gather_subset", found, advice)
}
