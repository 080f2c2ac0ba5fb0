"""Ansible's objects for plays and tasks, as far as plugins read them."""

import types
from typing import Any

from ansible._internal._datatag._tags import Origin
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.play import Play
from ansible.playbook.role import Role
from ansible.playbook.task import Task

from . import runtime


def play_of(described: dict[str, Any]) -> Any:
    play = Play()
    play._loader = runtime.loader
    play._origin = _origin(described.pop("place", None))
    variables = described.pop("variables", {})
    play._variable_manager = types.SimpleNamespace(
        get_vars=lambda *args, **kwargs: {**variables, "vars": variables},
        extra_vars=described.pop("extra_vars", {}),
    )
    for keyword, value in described.items():
        setattr(play, keyword, value)
    return play


def task_of(described: dict[str, Any], play: Any) -> Any:
    role = None
    if own := described["role"]:
        role = Role(play=play)
        role._role_name, role._role_path, role._role_collection = own
    block = Block(play=play, role=role)
    task = (Handler if described["is_handler"] else Task)(block=block, role=role)
    task._loader = runtime.loader
    task._variable_manager = play._variable_manager
    task._origin = _origin(described["place"])
    task._resolved_action = described["resolved_action"]
    task.get_search_path = lambda: list(described["search_path"])
    for keyword, value in described["keywords"].items():
        setattr(task, keyword, value)
    return task


def _origin(place: Any) -> Any:
    return Origin(path=place[0], line_num=place[1]) if place else None
