//! `set_stats`: figures for whoever reads the results of a run.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec::action("set_stats", &["data", "per_host", "aggregate"])
    }

    fn prepare<'a>(&self, _: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let Some(Value::Map(data)) = args.take("data") else {
            fail!("set_stats: `data` must be a mapping");
        };
        data.keys().try_for_each(require_name)?;
        let mut stats = Map::from([("data".into(), Value::Map(data))]);
        for (name, default) in [("per_host", false), ("aggregate", true)] {
            stats.insert(name.into(), args.take_bool(name, default)?.into());
        }
        Ok(Prepared::Done(
            TaskResult::unchanged().with("ansible_stats", stats),
        ))
    }
}
