"""The entry point."""

import dataclasses
import inspect
import json
import os
import re
import typing
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

from ._args import Arguments, Json, choice_name
from ._error import Error
from ._outcome import Outcome

F = TypeVar("F", bound=Callable[..., Outcome])


class Module:
    """The function under `@module`, and its manifest."""

    def __init__(self, function: Callable[..., Outcome], keys: Json) -> None:
        self.function = function
        self.arguments = None
        self.manifest = {"format": 1, "doc": inspect.getdoc(function) or "", **keys}
        hints = typing.get_type_hints(function)
        match [hints.get(name) for name in inspect.signature(function).parameters]:
            case []:
                pass
            case [type() as cls] if dataclasses.is_dataclass(cls):
                self.arguments = Arguments(cls)
                self.manifest["args"] = self.arguments.manifest
                self.manifest["doc"] = self.manifest["doc"] or self.arguments.doc
            case _:
                raise TypeError("a module takes one argument whose type is a dataclass, or none")

    def run(self, arguments: str) -> str:
        given = [self.arguments.read(json.loads(arguments))] if self.arguments else []
        try:
            outcome: object = self.function(*given)
        except Error as error:
            return self._write(failure(error))
        if not isinstance(outcome, Outcome):
            raise self._fault(f"it must return an Outcome, not {type(outcome).__name__}")
        return self._write(outcome.result())

    def _write(self, result: Json) -> str:
        try:
            text = json.dumps(result, default=_to_json, allow_nan=False, ensure_ascii=False)
        except (TypeError, ValueError) as error:
            raise self._fault(f"its result is not JSON: {error}") from None
        if _LONG_NUMBER.search(text):
            text = json.dumps(json.loads(text, parse_int=_exact_integer), ensure_ascii=False)
        # A file's name need not be UTF-8. The host has a private-use character for each such byte.
        text = _AS_BYTES.sub(_stand_ins, text)
        return text.encode(errors="replace").decode()

    def _fault(self, message: str) -> SyntaxError:
        code = inspect.unwrap(self.function).__code__
        place = (code.co_filename, code.co_firstlineno, None, None)
        return SyntaxError(f"`{code.co_name}`: {message}", place)


defined: list[Module] = []


def module(
    *,
    read: list[str] | None = None,
    write: list[str] | None = None,
    link: list[str] | None = None,
    run: list[str] | None = None,
    probe: list[str] | None = None,
    net: list[str] | None = None,
    redirect: list[str] | None = None,
    probe_request: list[str] | None = None,
    env: list[str] | None = None,
    set_env: list[str] | None = None,
    free_form: str | None = None,
    deadline: int | None = None,
    example: str | None = None,
) -> Callable[[F], F]:
    """Makes a function the component's entry point, with these grants.

    The function takes a dataclass of arguments, or nothing, and returns an `Outcome`.
    """
    grants = _given(read=read, write=write, link=link, run=run, probe=probe, net=net)
    grants |= _given(redirect=redirect, probe_request=probe_request, env=env, set_env=set_env)
    for kind, templates in grants.items():
        if isinstance(templates, str):
            raise TypeError(f"`{kind}` must be a list: {kind}=[{templates!r}]")
    keys = _given(grants=grants, free_form=free_form, deadline=deadline, example=example)

    def decorate(function: F) -> F:
        if defined:
            raise TypeError("only one function may have @module")
        defined.append(Module(function, keys))
        return function

    return decorate


def failure(error: Error) -> Json:
    return {**error.keys, "failed": True, "msg": str(error)}


def _given(**keys: object) -> Json:
    return {key: value for key, value in keys.items() if value is not None}


_LONG_NUMBER = re.compile("[0-9]{19}")
# An escaped byte, or a character that the host would take for one.
_AS_BYTES = re.compile(r"[\udc80-\udcff\U0010fe80-\U0010feff]")


def _stand_ins(found: re.Match[str]) -> str:
    return "".join(chr(0x10FE00 + byte) for byte in found[0].encode(errors="surrogateescape"))


def _exact_integer(digits: str) -> object:
    """The host's JSON holds 64 bits, and the engine makes a number of this object again."""
    return int(digits) if -(2**63) <= int(digits) < 2**64 else {"__wexec_number": digits}


def _to_json(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Enum):
        return choice_name(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"it holds a value of type {type(value).__name__}")
