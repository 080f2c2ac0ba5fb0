"""Calling the host, and the types that cross to it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from componentize_py_types import Err

from ._error import of_kind

AnyPath = str | bytes | os.PathLike[str]
Data = str | bytes

P = ParamSpec("P")
T = TypeVar("T")

is_building = True


def call(function: Callable[P, T], *args: P.args, **keywords: P.kwargs) -> T:
    if is_building:
        raise RuntimeError(
            "the top level runs when the module is built, and has no target; "
            "move this into a function"
        )
    try:
        return function(*args, **keywords)
    except Err as refusal:
        raise of_kind(refusal.value.kind, refusal.value.message) from None


def to_bytes(data: Data) -> bytes:
    # memoryview refuses a number, of which bytes() would make zeros.
    return data.encode() if isinstance(data, str) else bytes(memoryview(data))


def to_path(path: bytes) -> Path:
    return Path(os.fsdecode(path))


def typed(value: T, kind: type[T], name: str) -> T:
    """The bindings end the call on a value of the wrong type, and name no line."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {kind.__name__}, not {type(value).__name__}")
    return value


def unsigned(value: int, bits: int, name: str) -> int:
    if not 0 <= typed(value, int, name) < 1 << bits:
        raise ValueError(f"{name} must be from 0 to {(1 << bits) - 1}, not {value}")
    return value


def milliseconds(seconds: float) -> int:
    return int(max(0, min(seconds * 1000, 0xFFFF_FFFF)))
