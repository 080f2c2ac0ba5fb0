//! The hosts and groups as Ansible's inventory plugins see them, and what such a plugin adds.
//!
//! Both are a mapping of `hosts`, with each one's variables, and `groups`, with each one's `vars`,
//! `hosts` and `children`. The first also has `hostvars`, where a host has its groups' variables too.

use wexec_vars::{Key, Map, Value};

use crate::model::{ALL, UNGROUPED};
use crate::{Inventory, Problem};

/// Returns what the sources have listed so far.
pub(crate) fn known(inventory: &Inventory) -> Value {
    // Groups get their ranks only once all sources are read.
    let mut ranked = inventory.clone();
    ranked.reconcile();
    // As in Ansible, a group is not yet below `all` unless a source has put it there.
    let below_all = inventory.members(vec![ALL]);
    let mut apart = ranked.clone();
    apart.groups[ALL.0].vars = Default::default();
    let hosts = inventory.hosts().map(|host| {
        let own = &inventory.hosts[host.0];
        let vars = Map::clone(&own.source)
            .into_iter()
            .chain(Map::clone(&own.vars));
        (
            Key::Text(inventory.name(host).clone()),
            Map::from_iter(vars).into(),
        )
    });
    let groups = inventory.group_ids().map(|id| {
        let group = &inventory.groups[id.0];
        let children = group
            .children
            .iter()
            .map(|it| inventory.group_name(*it).clone());
        let hosts = inventory.own_hosts(id).map(|it| inventory.name(it).clone());
        let entries = [
            ("vars".into(), Value::Map(group.vars.clone())),
            ("hosts".into(), hosts.collect()),
            ("children".into(), children.collect()),
        ];
        (
            Key::Text(inventory.group_name(id).clone()),
            Map::from(entries).into(),
        )
    });
    let (hosts, groups) = (Map::from_iter(hosts), Map::from_iter(groups));
    let hostvars = inventory.hosts().map(|host| {
        let name = inventory.name(host);
        let sees_all = below_all.contains(&host) || inventory.hosts[host.0].groups.is_empty();
        let seen = if sees_all { &ranked } else { &apart };
        let mut all = seen.layers(host).merged().unwrap_or_default();
        all.insert("inventory_hostname".into(), name.clone().into());
        all.insert(
            "inventory_hostname_short".into(),
            name.split('.').next().unwrap_or(name).into(),
        );
        all.insert("group_names".into(), ranked.group_names(host));
        (Key::Text(name.clone()), all.into())
    });
    let parts = [
        ("hosts", hosts),
        ("groups", groups),
        ("hostvars", hostvars.collect()),
    ];
    Map::from(parts.map(|(name, part)| (name.into(), part.into()))).into()
}

pub(crate) fn add(inventory: &mut Inventory, additions: &Value) -> Result<(), Problem> {
    let entries = |whole: &Value, key| {
        whole
            .get(key)
            .and_then(|it| it.as_map())
            .unwrap_or_default()
    };
    for (name, vars) in entries(additions, "hosts").iter() {
        let host = inventory.ensure_host(&name.to_string());
        inventory.set_host_vars(host, &vars.as_map().unwrap_or_default());
        if inventory.is_implicit(host) {
            inventory.join(host, UNGROUPED);
        }
    }
    for (name, described) in entries(additions, "groups").iter() {
        let group = inventory.ensure_group(&name.to_string());
        let names = |key| {
            let all = described.get(key).unwrap_or_default();
            Vec::from_iter(all.as_list().into_iter().flatten().map(Value::to_string))
        };
        for host in names("hosts") {
            let host = inventory.ensure_host(&host);
            inventory.join(host, group);
        }
        for (name, value) in Map::clone(&entries(described, "vars")) {
            inventory.set_group_var(group, name, value)?;
        }
        for child in names("children") {
            let child = inventory.ensure_group(&child);
            inventory.add_child(group, child)?;
        }
    }
    match inventory.find_loop() {
        Some(links) => Err(inventory.loop_problem(links[0].1)),
        None => Ok(()),
    }
}
