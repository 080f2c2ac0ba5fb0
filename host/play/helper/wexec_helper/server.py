"""The process that forks the workers, and each worker's loop."""

import atexit
import contextlib
import functools
import os
import shutil
import signal
import socket
from collections.abc import Callable, Iterator
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleUndefinedVariable

from . import actions, callbacks, channel, errors, inventory, runtime, state, templates

#: Each operation yields its result once, which is sent while the operation's context still holds.
OPERATIONS: dict[str, Callable[..., Iterator[Any]]] = {
    "action": actions.run,
    "cache": inventory.cache,
    "callback": callbacks.event,
    "callbacks": callbacks.load,
    "filter": functools.partial(templates.jinja, "filter"),
    "inventory": inventory.parse,
    "lookup": templates.lookup,
    "test": functools.partial(templates.jinja, "test"),
    "vars": inventory.variables,
}


def prepare() -> None:
    # Ctrl-C is for wexec to act on. A handler, unlike SIG_IGN, is not passed on to programs.
    signal.signal(signal.SIGINT, lambda *_: None)
    runtime.prepare()


def main(control: socket.socket) -> None:
    """Forks a worker for each socket that comes. When wexec has gone, it ends them all."""
    workers: set[int] = set()
    try:
        while sockets := socket.recv_fds(control, 1, 1)[1]:
            workers = {pid for pid in workers if os.waitpid(pid, os.WNOHANG)[0] == 0}
            pid = os.fork()
            if pid == 0:
                control.close()
                _work(socket.socket(fileno=sockets[0]))
            workers.add(pid)
            os.close(sockets[0])
    finally:
        for pid in workers:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        shutil.rmtree(constants.DEFAULT_LOCAL_TMP, ignore_errors=True)
        os._exit(0)


def _work(connection: socket.socket) -> None:
    try:
        atexit._clear()
        connection.set_inheritable(False)
        channel.attach(connection)
        connection.sendall(os.getpid().to_bytes(4))
        runtime.configure(*channel.receive())
        while True:
            _serve(*channel.receive())
    finally:
        os._exit(0)


def _serve(operation: str, *arguments: Any) -> None:
    try:
        for result in OPERATIONS[operation](*arguments):
            channel.send("done", result, state.has_changed())
    except BaseException as error:  # noqa: BLE001
        match error:
            case AnsibleUndefinedVariable():
                kind = "undefined"
            case AnsibleConnectionFailure():
                kind = "unreachable"
            case _:
                kind = "failed"
        channel.send(kind, errors.describe(error), state.has_changed())
