"""Callback plugins, which one worker keeps for the whole run."""

import atexit
import os
import types
from collections.abc import Iterator
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.executor.stats import AggregateStats
from ansible.executor.task_result import CallbackTaskResult
from ansible.inventory.host import Host
from ansible.playbook import Playbook
from ansible.plugins.loader import callback_loader
from ansible.utils.display import Display

from . import errors, playbook, runtime

_plugins: list[Any] = []
_tasks: dict[int, Any] = {}
_hosts: dict[str, Any] = {}
_play: Any = None
_last_task: Any = None


def load(stdout: str | None, enabled: list[str], names: list[str]) -> Iterator[bool]:
    """Loads those of `names` that are enabled or need no enabling. Yields whether one is for stdout."""
    runtime.show_prints()
    seen = set()
    for name in names:
        kind = callback_loader.get(name, class_only=True)
        if kind is None:
            raise AnsibleError(f"Ansible cannot load the callback plugin {name}")
        is_wanted = name in enabled or not getattr(kind, "CALLBACK_NEEDS_ENABLED", False)
        is_other_stdout = getattr(kind, "CALLBACK_TYPE", "") == "stdout"
        if kind in seen or (name != stdout and (is_other_stdout or not is_wanted)):
            continue
        seen.add(kind)
        try:
            plugin = kind()
            plugin._init_callback_methods()
            plugin.set_options()
            _plugins.append(plugin)
        except Exception as error:
            if name == stdout:
                raise
            Display().warning(f"the callback plugin {name} is skipped: {errors.describe(error)}")
    yield stdout is not None


def event(name: str, *arguments: Any) -> Iterator[None]:
    globals()[f"_on_{name}"](*arguments)
    yield None


def _send(method: str, *arguments: Any, **options: Any) -> None:
    for plugin in _plugins:
        for name in method, "v2_on_any":
            if plugin.disabled or name not in plugin._implemented_callback_methods:
                continue
            # Each plugin gets a result of its own, since many take keys out of it.
            own = [it() if isinstance(it, types.FunctionType) else it for it in arguments]
            results = (it for it in own if isinstance(it, CallbackTaskResult))
            plugin._current_task_result = next(results, None)
            try:
                getattr(plugin, name)(*own, **options)
            except Exception as error:  # noqa: BLE001
                Display().warning(f"the callback {name} failed: {errors.describe(error)}")


def _host(name: str) -> Any:
    if name not in _hosts:
        _hosts[name] = Host(name)
    return _hosts[name]


def _on_playbook(path: str) -> None:
    book = Playbook(runtime.loader)
    book._file_name, book._basedir = path, os.path.dirname(os.path.abspath(path))
    runtime.loader.set_basedir(book._basedir)
    _send("v2_playbook_on_start", book)


def _on_play(described: Any, has_hosts: bool) -> None:
    global _play
    _play = playbook.play_of(described)
    _send("v2_playbook_on_play_start", _play)
    if not has_hosts:
        _send("v2_playbook_on_no_hosts_matched")


def _on_task(number: int, described: Any, hosts: list[str]) -> None:
    global _last_task
    task = _last_task = _tasks[number] = playbook.task_of(described, _play)
    if described["is_handler"]:
        _send("v2_playbook_on_handler_task_start", task)
    else:
        _send("v2_playbook_on_task_start", task, is_conditional=False)
    for host in hosts:
        _send("v2_runner_on_start", _host(host), task)


def _on_result(
    method: str, number: int, host: str, result: Any, is_ignored: bool, delegate: str | None
) -> None:
    task = _tasks[number]
    task.delegate_to = delegate
    fields = {"name": task.name, "action": task.action, "args": task.args, "no_log": task.no_log}

    def make() -> Any:
        return CallbackTaskResult(_host(host), task, result, fields | {"ignore_errors": is_ignored})

    if result.get("diff") and method.endswith("_on_ok") and (task.diff or constants.DIFF_ALWAYS):
        _send("v2_on_file_diff", make)
    options = {"ignore_errors": is_ignored} if method == "v2_runner_on_failed" else {}
    _send(method, make, **options)


def _on_include(path: str, hosts: list[str]) -> None:
    included = types.SimpleNamespace(
        _filename=path, _hosts=[*map(_host, hosts)], _task=_last_task, _args={}, _vars={}
    )
    _send("v2_playbook_on_include", included)


def _on_no_hosts_left() -> None:
    _send("v2_playbook_on_no_hosts_remaining")


def _on_stats(hosts: dict[str, dict[str, int]]) -> None:
    stats = AggregateStats()
    for host, counts in hosts.items():
        stats.processed[host] = 1
        for name, count in counts.items():
            if count:
                getattr(stats, name)[host] = count
    _send("v2_playbook_on_stats", stats)


def _on_exit() -> None:
    atexit._run_exitfuncs()
