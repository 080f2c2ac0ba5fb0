"""The modules that an action plugin calls. wexec's own lack the parameters that only actions pass."""

import os
from typing import Any

from . import channel

#: Not in check mode, and with none of the task's environment.
PLAIN = {"check_mode": False, "diff": False, "environment": []}


def run(name: str, arguments: dict[str, Any], keywords: dict[str, Any]) -> Any:
    short = name.removeprefix("ansible.legacy.").removeprefix("ansible.builtin.")
    if short in ("copy", "file"):
        basename = arguments.pop("_original_basename", None)
        if arguments.pop("_diff_peek", False):
            return _peek(arguments["path"], keywords)
        key = "dest" if "dest" in arguments else "path"
        if basename and arguments.get("state") in (None, "file", "touch"):
            makes_folders = short == "copy" and arguments[key].endswith("/")
            arguments[key] = _within(arguments[key], basename, keywords)
            if makes_folders and (made := _make_parent(arguments, keywords)):
                return made
    if short in ("copy", "unarchive"):
        # The action has put the source on the target.
        arguments["remote_src"] = True
    if short == "command" and arguments.pop("_uses_shell", False):
        name = "ansible.builtin.shell"
    return channel.ask("module", name, arguments, keywords)


def succeed(name: str, arguments: dict[str, Any], keywords: dict[str, Any]) -> Any:
    from ansible.errors import AnsibleError

    result = channel.ask("module", f"ansible.builtin.{name}", arguments, keywords | PLAIN)
    if result.get("failed") and "rc" not in result:
        raise AnsibleError(result["msg"])
    return result


def _stat(path: str, keywords: dict[str, Any]) -> Any:
    arguments = {"path": path, "follow": True, "get_checksum": False, "get_mime": False}
    return succeed("stat", arguments, keywords | {"async": False})["stat"]


def _within(path: str, basename: str, keywords: dict[str, Any]) -> str:
    is_folder = path.endswith("/") or _stat(path, keywords).get("isdir")
    return os.path.join(path, basename) if is_folder else path


def _make_parent(arguments: dict[str, Any], keywords: dict[str, Any]) -> Any:
    """Returns a result if the copy cannot follow, as in check mode."""
    parent = os.path.dirname(arguments["dest"])
    if _stat(parent, keywords)["exists"]:
        return None
    folder = {"path": parent, "state": "directory", "mode": arguments.get("directory_mode")}
    folder.update((it, arguments[it]) for it in ("owner", "group") if it in arguments)
    result = channel.ask("module", "ansible.builtin.file", folder, keywords)
    return result if result.get("failed") or keywords["check_mode"] else None


def _peek(path: str, keywords: dict[str, Any]) -> Any:
    found = _stat(path, keywords)
    state = "absent" if not found["exists"] else "directory" if found["isdir"] else "file"
    return {"changed": False, "state": state, "size": found.get("size", 0), "appears_binary": False}
