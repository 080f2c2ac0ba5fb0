//! `set_fact`: sets variables of the host.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            sets: Sets::NamedVariables,
            ..ActionSpec::open_action("set_fact")
        }
    }

    fn prepare<'a>(&self, _: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let is_cacheable = args.take_bool("cacheable", false)?;
        if args.is_empty() {
            fail!("set_fact: give at least one name and value");
        }
        args.keys().try_for_each(require_name)?;
        let facts = Arc::new(args.clone());
        let mut result = TaskResult::unchanged().with("ansible_facts", Value::Map(facts.clone()));
        if is_cacheable {
            result.updates.push(VarUpdate::Facts(facts));
        }
        result.updates.push(VarUpdate::Set(args));
        Ok(Prepared::Done(result))
    }
}
