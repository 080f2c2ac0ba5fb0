"""A worker's socket, on which each message is a line of JSON."""

import socket
import threading
from typing import Any, BinaryIO

from . import values

_socket: socket.socket
_lines: BinaryIO
# A plugin may ask from several threads.
_lock = threading.RLock()


class Refused(BaseException):
    """wexec will not go on with this request. No plugin may catch that, so it is no `Exception`."""


def attach(connection: socket.socket) -> None:
    global _socket, _lines
    _socket, _lines = connection, connection.makefile("rb")


def send(*message: object) -> None:
    line = values.dumps(message)
    with _lock:
        _socket.sendall(line)


def receive() -> Any:
    line = _lines.readline()
    if not line:
        raise SystemExit
    return values.loads(line)


def ask(question: str, *arguments: object) -> Any:
    """Returns wexec's answer, or raises the error that Ansible would raise in its place."""
    from ansible.errors import AnsibleConnectionFailure, AnsibleError

    with _lock:
        send("ask", question, *arguments)
        outcome, answer = receive()
    if outcome == "done":
        return answer
    raise {"failed": AnsibleError, "unreachable": AnsibleConnectionFailure}.get(outcome, Refused)(
        answer
    )
