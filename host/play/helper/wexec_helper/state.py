"""Noticing that a plugin has kept something from its last call.

Ansible forks anew for each task on each host, so a counter or a cache starts afresh there. A worker
in which one has changed therefore serves no other task.
"""

import os
import sys
from typing import Any

from . import guard

_watched: list[Any] = []
_caches: list[Any] = []
_files = 0
_before: object = None
_has_changed = False


def watch(owner: object = None) -> None:
    """Takes in the plugins that have just been loaded, and the object whose method is the plugin."""
    global _files, _before
    own = getattr(owner, "__dict__", None)
    if _before is not None and _files == len(guard.approved) and _is_watched(own):
        return
    has_changed()
    _files = len(guard.approved)
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") in guard.approved:
            _add(vars(module), module.__name__)
    _add(own, "")
    _before = _snapshot()


def has_changed() -> bool:
    global _has_changed
    if _before is not None and not _has_changed:
        try:
            _has_changed = _snapshot() != _before
        except Exception:  # noqa: BLE001
            _has_changed = True
    return _has_changed


def _is_watched(container: object) -> bool:
    return container is None or any(known is container for known in _watched)


def _add(names: Any, module: str) -> None:
    if _is_watched(names):
        return
    _watched.append(names)
    for name, value in list(names.items()):
        if name.startswith("__"):
            continue
        if type(value) in (dict, list, set):
            _watched.append(value)
        elif getattr(value, "__module__", None) != module:
            continue
        elif hasattr(value, "cache_info"):
            _caches.append(value)
        elif hasattr(value, "__dict__") and (isinstance(value, type) or not callable(value)):
            _add(vars(value), module)


def _snapshot() -> object:
    contents = [tuple(it if type(it) in (list, set) else it.values()) for it in _watched]
    sizes = [cache.cache_info().currsize for cache in _caches]
    return contents, sizes, tuple(vars(os.environ)["_data"].values()), os.getcwd()
