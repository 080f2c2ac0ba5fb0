//! `group_by`: puts the host into a group for the rest of the run.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            sets: Sets::Groups,
            ..ActionSpec::action("group_by", &["key", "parents"])
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let Some(name) = args.take_text("key").map(|key| key.replace(' ', "-")) else {
            fail!("group_by: missing required argument `key`");
        };
        let parents = args.take_texts("parents");
        let mut parents = Vec::from_iter(parents.iter().map(|parent| parent.replace(' ', "-")));
        if parents.is_empty() {
            parents.push("all".to_owned());
        }
        let (state, host) = (cx.state(), cx.host());
        let names = Vec::from_iter(parents.iter().map(String::as_str));
        let changed =
            (state.inventory.write()).would_add_to_group(host, &name, &names, &state.loader);
        let mut result = TaskResult::default()
            .with("changed", changed.map_err(TaskError::caused_by)?)
            .with("add_group", name.as_str())
            .with("parent_groups", Value::from_iter(names));
        result.additions.push(InventoryUpdate::Group {
            host,
            name,
            parents,
        });
        Ok(Prepared::Done(result))
    }
}
