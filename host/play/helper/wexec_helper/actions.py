"""Action plugins, whose modules, commands and files go over wexec's route."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleActionSkip, AnsibleError
from ansible.playbook.play_context import PlayContext
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import action_loader
from ansible.template import Templar

from . import channel, modules, playbook, runtime, state


def run(name: str, described: Any, context: Any, variables: Any, basedir: str) -> Iterator[Any]:
    runtime.loader.set_basedir(basedir)
    play = playbook.play_of({})
    task, play_context = playbook.task_of(described, play), PlayContext()
    for field, value in context.items():
        setattr(play_context, field, value)
    connection = _Connection(play_context)
    connection._shell.set_options(var_options=variables)
    templar = Templar(runtime.loader, variables)
    plugin = action_loader.get(name, task, connection, play_context, runtime.loader, templar)
    if plugin is None:
        raise AnsibleError(f"Ansible cannot load the action plugin {name}")
    state.watch()
    try:
        result = plugin.run(task_vars=variables)
    except (AnsibleActionFail, AnsibleActionSkip) as error:
        result = {"msg": error.message, **error.result_contribution}
    finally:
        plugin.cleanup()
        runtime.loader.cleanup_all_tmp_files()
    if not isinstance(result, dict):
        raise AnsibleError(f"it returned {type(result).__name__}, and not a dict")
    yield {key: value for key, value in result.items() if key != "exception"}


class _Connection(ConnectionBase):  # type: ignore[misc]
    """The route to the task's host. It acts as the login's user, except in its temporary folder."""

    transport = ""
    has_pipelining = True

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.transport = self._load_name = context.connection
        self._options = {
            "host": context.remote_addr,
            "remote_addr": context.remote_addr,
            "port": context.port,
            "remote_user": context.remote_user,
            "pipelining": True,
        }

    def get_option(self, option: str, hostvars: object = None) -> Any:
        return self._options[option]

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        return True

    def exec_command(self, cmd: str, in_data: Any = None, sudoable: bool = True) -> Any:
        stdin = in_data.decode("utf-8", "surrogateescape") if type(in_data) is bytes else in_data
        arguments = {"cmd": cmd, "stdin": stdin, "stdin_add_newline": False}
        result = modules.succeed(
            "shell", arguments | {"strip_empty_ends": False}, {"become": sudoable}
        )
        streams = (result[it].encode("utf-8", "surrogateescape") for it in ("stdout", "stderr"))
        return result["rc"], *streams

    def put_file(self, in_path: str, out_path: str) -> None:
        local, remote = os.path.abspath(os.fsdecode(in_path)), os.fsdecode(out_path)
        arguments = {"src": local, "dest": remote, "decrypt": False}
        modules.succeed("copy", arguments, {"become": self._is_temporary(remote)})

    def fetch_file(self, in_path: str, out_path: str) -> None:
        remote, local = os.fsdecode(in_path), os.path.abspath(os.fsdecode(out_path))
        arguments = {"src": remote, "dest": local, "flat": True}
        modules.succeed("fetch", arguments, {"become": self._is_temporary(remote)})

    def _is_temporary(self, path: str) -> bool:
        return bool(self._shell.tmpdir) and path.startswith(self._shell.tmpdir)

    def _connect(self) -> None:
        """wexec logs in when the first call is made."""

    def close(self) -> None:
        """The login belongs to wexec, which keeps it for later tasks."""

    def reset(self) -> None:
        channel.ask("reset")


def _execute_module(
    self: Any,
    module_name: str | None = None,
    module_args: Any = None,
    tmp: object = None,
    task_vars: object = None,
    persist_files: bool = False,
    delete_remote_tmp: object = None,
    wrap_async: bool = False,
    ignore_unknown_opts: bool = False,
) -> Any:
    task = self._task
    keywords = {
        "check_mode": bool(task.check_mode),
        "diff": bool(task.diff),
        "environment": task.environment,
        "async": bool(wrap_async),
        "ignores_unknown": ignore_unknown_opts,
    }
    arguments = task.args if module_args is None else module_args
    return modules.run(module_name or task.action, dict(arguments), keywords)


def _low_level_execute_command(
    self: Any,
    cmd: str,
    sudoable: bool = True,
    in_data: Any = None,
    executable: str | None = None,
    encoding_errors: object = None,
    chdir: str | None = None,
) -> Any:
    if executable:
        cmd = f"{executable} -c {shlex.quote(cmd)}"
    if chdir:
        cmd = f"cd {chdir} && {cmd}"
    status, *streams = self._connection.exec_command(cmd, in_data, sudoable)
    result = {"rc": status}
    for name, output in zip(["stdout", "stderr"], streams, strict=True):
        result[name] = output.decode("utf-8", "surrogateescape")
        result[f"{name}_lines"] = result[name].splitlines()
    return result


def _output_of(self: Any, command: str, sudoable: bool = True) -> str:
    result = self._low_level_execute_command(command, sudoable)
    if result["rc"] != 0:
        raise AnsibleError(f"`{command}` failed on the target: {result['stderr']}")
    return str(result["stdout"]).strip()


def _make_tmp_path(self: Any, remote_user: object = None) -> str:
    """Makes it as the user who runs the modules, so that no permission has to be widened."""
    folder = _output_of(self, 'mktemp -d "${TMPDIR:-/tmp}/ansible-tmp-XXXXXXXXXX"') + "/"
    self._connection._shell.tmpdir = folder
    return folder


def _remove_tmp_path(self: Any, tmp_path: str | None, force: bool = False) -> None:
    shell = self._connection._shell
    folder = tmp_path or shell.tmpdir
    if folder and (force or "-tmp-" in folder):
        _output_of(self, f"rm -rf {shlex.quote(folder)}")
        shell.tmpdir = None


def _fixup_perms2(self: Any, paths: Any, remote_user: object = None, execute: bool = True) -> Any:
    if execute:
        _output_of(self, f"chmod u+x {shlex.join(paths)}")
    return paths


def _remote_expand_user(self: Any, path: str, sudoable: bool = True, pathsep: object = None) -> str:
    home, slash, rest = path.partition("/")
    if not re.fullmatch(r"~[\w.-]*", home):
        return path
    return _output_of(self, f"echo {home}", sudoable) + slash + rest


for _method in (
    _execute_module,
    _low_level_execute_command,
    _make_tmp_path,
    _remove_tmp_path,
    _fixup_perms2,
    _remote_expand_user,
):
    setattr(ActionBase, _method.__name__, _method)
