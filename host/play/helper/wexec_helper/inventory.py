"""Inventory, vars and cache plugins."""

import functools
import os
from collections.abc import Iterator
from typing import Any

from ansible import constants, context
from ansible._internal._datatag._tags import Origin
from ansible.errors import AnsibleError
from ansible.inventory.data import InventoryData
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import _InventoryDataWrapper
from ansible.plugins.loader import cache_loader, inventory_loader
from ansible.vars import plugins as vars_plugins

from . import runtime


def parse(name: str, path: str, known: Any) -> Iterator[Any]:
    """Yields what the plugin adds to `known`, or None if the source is not for it."""
    runtime.show_prints()
    plugin = inventory_loader.get(name)
    if plugin is None:
        raise AnsibleError(f"Ansible cannot load the inventory plugin {name}")
    if not plugin.verify_file(path):
        yield None
        return
    data = _inventory_of(known)
    data.current_source, data.processed_sources = path, list(context.CLIARGS["inventory"])
    wrapped = _InventoryDataWrapper(data, plugin, Origin(description=f"<{name}>"))
    plugin.parse(wrapped, runtime.loader, path, cache=not context.CLIARGS["flush_cache"])
    if hasattr(plugin, "_cache") and hasattr(plugin, "update_cache_if_changed"):
        plugin.update_cache_if_changed()
    yield _additions(data, known)


def _inventory_of(known: Any) -> Any:
    data = InventoryData()
    for name, own in known["hosts"].items():
        data.add_host(name)
        data.hosts[name].vars = dict(own)
    for name in known["groups"]:
        data.add_group(name)
    for name, group in known["groups"].items():
        data.groups[name].vars = dict(group["vars"])
        for child in group["children"]:
            data.groups[name].add_child_group(data.groups[child])
        for host in group["hosts"]:
            data.groups[name].add_host(data.hosts[host])
    return data


def _additions(data: Any, known: Any) -> Any:
    def changed(now: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
        return {key: it for key, it in now.items() if key not in before or before[key] is not it}

    if removed := sorted(set(known["hosts"]) - set(data.hosts)):
        raise AnsibleError(f"wexec cannot remove {removed[0]}, which another source has listed")
    groups = {}
    for name, group in data.groups.items():
        own = changed(group.vars, known["groups"].get(name, {}).get("vars", {}))
        if group.priority != 1:
            own["ansible_group_priority"] = group.priority
        hosts, children = ([it.name for it in some] for some in (group.hosts, group.child_groups))
        groups[name] = {"vars": own, "hosts": hosts, "children": children}
    hosts_vars = {
        name: changed(host.vars, known["hosts"].get(name, {})) for name, host in data.hosts.items()
    }
    return {"groups": groups, "hosts": hosts_vars}


def variables(stage: str, path: str, entities: list[Any]) -> Iterator[Any]:
    """Yields what each vars plugin gives, in order. None stands for `host_group_vars`."""
    runtime.show_prints()
    found: list[Any] = []

    def note(loader: Any, plugin: Any, *arguments: Any) -> dict[str, Any]:
        is_native = plugin.ansible_name == "ansible.builtin.host_group_vars"
        found.append(None if is_native else usual(loader, plugin, *arguments) or {})
        return {}

    usual, vars_plugins.get_plugin_vars = vars_plugins.get_plugin_vars, note
    try:
        vars_plugins.get_vars_from_path(
            runtime.loader, os.path.abspath(path), [*map(_entity, entities)], stage
        )
    finally:
        vars_plugins.get_plugin_vars = usual
    yield found


class _Group(Group):  # type: ignore[misc]
    """A group of which wexec has told only the name and the variables."""

    def __getattribute__(self, name: str) -> Any:
        if name in ("hosts", "get_hosts", "parent_groups", "child_groups", "depth", "priority"):
            raise AnsibleError(f"wexec does not give a vars plugin the `{name}` of a group")
        return super().__getattribute__(name)


def _entity(described: Any) -> Any:
    is_host = described["groups"] is not None
    entity = (Host if is_host else _Group)(described["name"])
    entity.vars = described["vars"]
    if is_host:
        entity.groups = [_Group(name) for name in ["all", *described["groups"]]]
    return entity


@functools.cache
def _fact_cache() -> Any:
    plugin = cache_loader.get(constants.CACHE_PLUGIN)
    if plugin is None:
        raise AnsibleError(f"Ansible cannot load the cache plugin {constants.CACHE_PLUGIN}")
    return plugin


def cache(verb: str, host: str, facts: Any) -> Iterator[Any]:
    plugin = _fact_cache()
    try:
        yield plugin.set(host, facts) if verb == "set" else getattr(plugin, verb)(host)
    except KeyError:
        yield None
