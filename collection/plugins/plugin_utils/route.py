"""From Ansible's connection and become plugins to a `host` of `wexec serve`."""

import os
import shlex
from typing import Any

from .errors import Refusal

BECOME_METHODS = {
    "ansible.builtin.sudo": "sudo",
    "ansible.builtin.su": "su",
    "community.general.doas": "doas",
}
SSH_ARGUMENTS = ("ssh_args", "ssh_common_args", "ssh_extra_args")


def route(connection: Any, play_context: Any) -> dict[str, Any]:
    """Returns the `host` that does the work. Ansible's plugins already follow delegation."""
    host: dict[str, Any]
    match connection.ansible_name:
        case "ansible.builtin.local":
            host = {"local": True}
        case "ansible.builtin.ssh":
            host = _login(connection, play_context)
        case other:
            raise Refusal(f"wexec.core.run cannot use the connection {other}; use ssh or local")
    if connection.become:
        host["steps"] = [_become(connection.become, play_context)]
    return host


def _login(ssh: Any, play_context: Any) -> dict[str, Any]:
    _refuse(ssh, "private_key", "use private_key_file or ssh-agent")
    _refuse(ssh, "pkcs11_provider", "add the key to ssh-agent")
    if ssh.get_option("ssh_executable") not in ("ssh", "/usr/bin/ssh"):
        _refuse(ssh, "ssh_executable", "wexec logs in by itself, so use ssh_common_args")
    key = ssh.get_option("private_key_file")
    return {
        "ssh": ssh.get_option("host") or play_context.remote_addr,
        "port": ssh.get_option("port"),
        "user": ssh.get_option("remote_user"),
        "password": _text(ssh.get_option("password") or play_context.password),
        "identity_files": [os.path.expanduser(key)] if key else [],
        "ssh_args": [word for option in SSH_ARGUMENTS for word in _words(ssh, option)],
        # When it is on, ssh's own settings decide.
        "host_key_checking": None if ssh.get_option("host_key_checking") else False,
        "connect_timeout": ssh.get_option("timeout") or None,
    }


def _become(plugin: Any, play_context: Any) -> dict[str, Any]:
    method = BECOME_METHODS.get(plugin.ansible_name)
    if method is None:
        raise Refusal(
            f"wexec.core.run cannot use the become method {plugin.ansible_name}; "
            "use sudo, su or doas"
        )
    if method == "sudo":
        _refuse(plugin, "sudo_chdir", "give the module a full path or its own `chdir`")
    return {
        "become": _text(plugin.get_option("become_user")) or "root",
        "method": method,
        "password": _text(plugin.get_option("become_pass") or play_context.become_pass),
        "program": plugin.get_option("become_exe") or None,
        "flags": _words(plugin, "become_flags"),
    }


def _refuse(plugin: Any, option: str, advice: str) -> None:
    if plugin.get_option(option):
        raise Refusal(f"wexec.core.run cannot use the setting {option}; {advice}")


def _words(plugin: Any, option: str) -> list[str]:
    try:
        return shlex.split(plugin.get_option(option) or "")
    except ValueError:
        raise Refusal(f"{option} has a quote that is not closed; close it") from None


def _text(value: object) -> str | None:
    return None if value in (None, "") else str(value)
