//! `set_stats`: figures for whoever reads the results of a run.

use wexec_vars::{Map, Value};

use super::{Answer, Builtin, Job, Perform, Take, require_name};
use crate::reply::{Fault, Reply};

pub static SET_STATS: Builtin = Builtin::new(
    "set_stats",
    &["data", "per_host", "aggregate"],
    Perform::Now(set_stats),
);

fn set_stats(_: &Job, mut args: Map) -> Answer {
    let Some(Value::Map(data)) = args.take("data") else {
        return Err(Fault::new("set_stats: `data` must be a mapping"));
    };
    data.keys().try_for_each(require_name)?;
    let mut stats = Map::from([("data".into(), Value::Map(data))]);
    for (name, default) in [("per_host", false), ("aggregate", true)] {
        stats.insert(name.into(), args.take_switch(name, default)?.into());
    }
    Ok(Reply::unchanged().with("ansible_stats", stats))
}
