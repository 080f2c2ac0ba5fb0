"""The call itself. Needs no grant."""

import _wexec_host.imports.task as host

from ._host import call, typed


def check_mode() -> bool:
    """Whether changes are only recorded.

    The host sees to that for files; a module asks so that it can predict what a program would do.
    """
    return call(host.check_mode)


def diff_mode() -> bool:
    """Whether the operator asked for diffs. The host makes those of files by itself."""
    return call(host.diff_mode)


def time_left() -> float:
    """Seconds until the call's deadline."""
    return call(host.time_left) / 1000


def debug(message: object) -> None:
    """Logs a detail for someone who is looking for a fault."""
    _log(host.Level.DEBUG, message)


def info(message: object) -> None:
    """Logs progress."""
    _log(host.Level.INFO, message)


def warn(message: object) -> None:
    """Logs a warning, which is also listed in the result's `warnings`."""
    _log(host.Level.WARNING, message)


def take_turn() -> None:
    """Waits until no other call of this module, by this user on this machine, has the turn.

    It is for reading and then writing what has no lock of its own. `files.edit` needs none.
    """
    call(host.take_turn)


def keep_secret(text: str) -> None:
    """Has this text masked wherever it would be shown from now on, like a secret argument."""
    call(host.keep_secret, typed(text, str, "a secret"))


def _log(level: host.Level, message: object) -> None:
    call(host.log, level, str(message).encode(errors="replace").decode())
