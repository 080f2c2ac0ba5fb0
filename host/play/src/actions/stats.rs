//! `set_stats`: figures for whoever reads the results of a run.

use wexec_vars::{Map, Value};

use super::basic::require_name;
use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{TaskError, TaskResult};

pub static SET_STATS: Builtin = Builtin::new(
    "set_stats",
    &["data", "per_host", "aggregate"],
    Perform::Now(set_stats),
);

fn set_stats(_: &TaskContext, mut args: Map) -> ActionResult {
    let Some(Value::Map(data)) = args.take("data") else {
        return Err(TaskError::new("set_stats: `data` must be a mapping"));
    };
    data.keys().try_for_each(require_name)?;
    let mut stats = Map::from([("data".into(), Value::Map(data))]);
    for (name, default) in [("per_host", false), ("aggregate", true)] {
        stats.insert(name.into(), args.take_bool(name, default)?.into());
    }
    Ok(TaskResult::unchanged().with("ansible_stats", stats))
}
