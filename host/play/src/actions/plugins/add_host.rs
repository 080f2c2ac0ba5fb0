//! `add_host`: adds a host to the inventory for the rest of the run.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            runs_once: true,
            sets: Sets::HostsAndGroups,
            ..ActionSpec::open_action("add_host")
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let names = ["name", "hostname", "host"].map(|key| args.take_text(key));
        let Some(written) = names.into_iter().flatten().next() else {
            fail!("add_host: missing required argument `name`");
        };
        let groups = ["groups", "groupname", "group"].map(|key| args.take_texts(key));
        let (groups, mut name) = (groups.concat(), &*written);
        if let Some((host, port)) = written.rsplit_once(':')
            && let Ok(port) = port.parse::<u16>()
            && (!host.contains(':') || host.ends_with(']'))
        {
            args.insert("ansible_ssh_port".into(), usize::from(port).into());
            name = host.trim_matches(['[', ']']);
        }
        let state = cx.state();
        let names = Vec::from_iter(groups.iter().map(String::as_str));
        state.check_addition(cx.host(), name)?;
        let changed = (state.inventory.write()).would_add_host(name, &names, &args, &state.loader);
        let added = map_of([
            ("host_name", name.into()),
            ("groups", names.into_iter().collect()),
            ("host_vars", args.clone().into()),
        ]);
        let mut result =
            TaskResult::default().with("changed", changed.map_err(TaskError::caused_by)?);
        let (name, vars) = (name.to_owned(), args);
        (result.additions).push(InventoryUpdate::Host { name, groups, vars });
        Ok(Prepared::Done(result.with("add_host", added)))
    }
}
