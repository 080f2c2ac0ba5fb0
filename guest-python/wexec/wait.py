"""Waiting for a condition."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from . import task
from ._error import Error, ErrorKind, of_kind

T = TypeVar("T")

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 2.0
# For the last look, and for reporting it before the host ends the call.
_MARGIN = 1.0


@dataclass
class NotYet:
    """A few words on what one check found instead."""

    seen: str


def until(what: str, timeout: float, look: Callable[[], T | NotYet]) -> T:
    """Returns the first thing other than a `NotYet` that `look` returns.

    It looks at once, and then after pauses that grow to two seconds, until `timeout` seconds have
    passed or the call's deadline is near. An exception from `look` ends the wait.
    """
    start, pause, last = time.monotonic(), _FIRST_PAUSE, None
    while True:
        try:
            found = look()
        except Error as error:
            if error.kind is ErrorKind.TIMED_OUT:
                error.args = (f"while waiting for {what}: {error}",)
            raise
        if not isinstance(found, NotYet):
            return found
        waited = time.monotonic() - start
        left = min(timeout - waited, task.time_left() - _MARGIN)
        if left <= 0:
            message = f"timed out after {waited:.0f} s waiting for {what}; last seen: {found.seen}"
            raise of_kind(ErrorKind.TIMED_OUT, message)
        if found != last:
            task.info(f"waiting for {what}: {found.seen}")
        time.sleep(min(pause, left))
        pause, last = min(pause * 1.5, _LONGEST_PAUSE), found
