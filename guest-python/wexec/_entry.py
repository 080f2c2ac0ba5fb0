"""What componentize-py imports once, before it takes the snapshot from which each call starts.

`wexec build` mounts the author's `src`, the dependencies, this package and a folder for messages.
"""

import gc
import importlib
import json
import os
import random
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import _host, _module
from ._bundle import STANDARD_LIBRARY, Bundle
from ._error import Error

SOURCE, DEPENDENCIES, PACKAGE, MESSAGES = "/0", "/1", "/2", "/3"

_unseeded: list[random.Random] = []


class Entry:
    """The component's export."""

    def run(self, arguments: str) -> str:
        _host.is_building = False
        # componentize-py itself seeds the functions of `random`.
        for generator in _unseeded:
            generator.seed()
        try:
            return _module.defined[0].run(arguments)
        except Error as error:
            return json.dumps(_module.failure(error))
        except BaseException as error:  # noqa: BLE001
            return json.dumps(_module.failure(Error(_one_line(error))))


def _one_line(error: BaseException) -> str:
    """Describes an exception, at the innermost line that the author wrote."""
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError) and str(error.filename).startswith(f"{SOURCE}/"):
        places.append((str(error.filename), error.lineno or 0))
        what = error.msg
    elif isinstance(error, ImportError) and (error.name or "").startswith("_wexec_host."):
        name = str(error.name).rpartition(".")[2]
        what = f"the module was built without `{name}`; write `from wexec import {name}`"
    elif isinstance(error, ModuleNotFoundError):
        what += " (a module has src, the `dependencies` in pyproject.toml, and the part of the"
        what += " standard library that runs in WebAssembly)"
    elif isinstance(error, OSError) and error.errno is not None:
        what += " (only wexec.files, wexec.process and wexec.http reach the target)"
    own = [
        f"src{file.removeprefix(SOURCE)}:{line}: "
        for file, line in places
        if file.startswith(f"{SOURCE}/")
    ]
    return "".join(own[-1:]) + " ".join(what.splitlines()).encode(errors="replace").decode()


@contextmanager
def _no_frozen_randomness() -> Iterator[None]:
    """Notes the generators to seed anew for each call, and refuses to bake in a secret."""
    seed, urandom = random.Random.seed, os.urandom

    def noting_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if self in _unseeded:
            _unseeded.remove(self)
        if a is None:
            _unseeded.append(self)
        seed(self, a, version)

    def guarded_urandom(size: int) -> bytes:
        if _host.is_building:
            codes = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
            top_level = next(code for code in codes if code.co_name == "<module>")
            if top_level.co_filename.startswith(f"{SOURCE}/"):
                raise RuntimeError(
                    "the top level runs when the module is built, so each call would have the "
                    "same random value; move this into a function"
                )
        return urandom(size)

    replacements: list[tuple[object, str, object, object]] = [
        (random.Random, "seed", seed, noting_seed),
        (os, "urandom", urandom, guarded_urandom),
        (random, "_urandom", urandom, guarded_urandom),
    ]
    for owner, name, _, new in replacements:
        setattr(owner, name, new)
    yield
    for owner, name, old, _ in replacements:
        setattr(owner, name, old)


def _load() -> str:
    """Imports the author's code, and returns the manifest."""
    for name in os.listdir(SOURCE):
        if name.removesuffix(".py") in {*sys.stdlib_module_names, "wexec"}:
            raise ImportError(f"src/{name} has the name of a module that Python has; rename it")
    sys.dont_write_bytecode = True
    Bundle([STANDARD_LIBRARY, "/world", SOURCE, DEPENDENCIES, PACKAGE]).install()
    with _no_frozen_randomness():
        importlib.import_module("main")
    if not _module.defined:
        raise ImportError("src/main.py has no function with @module(...)")
    name = Path(MESSAGES, "name").read_text()
    return json.dumps({"name": name, **_module.defined[0].manifest}, allow_nan=False)


try:
    Path(MESSAGES, "manifest").write_text(_load())
except BaseException as error:
    Path(MESSAGES, "error").write_text(_one_line(error))
    raise
os.environ.clear()
# A collection would otherwise write to, and so copy, every page of the snapshot.
gc.collect()
gc.freeze()
