"""Keeping Python from compiling a plugin's file before wexec has approved those very bytes."""

import hashlib
import os
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from typing import Any

import ansible

from . import channel

CORE = os.path.dirname(ansible.__file__) + "/"

#: The files that have been approved in this worker.
approved: set[str] = set()
_folders: tuple[str, ...] = ()


def install(folders: list[str]) -> None:
    """Guards the files below these folders, and those of all collections."""
    global _folders
    both = (form(folder) for folder in folders for form in (os.path.abspath, os.path.realpath))
    _folders = tuple(os.path.join(folder, "") for folder in both)
    sys.addaudithook(_audit)
    for loader in SourceFileLoader, SourcelessFileLoader:
        _shun_bytecode(loader)


def is_guarded(path: str) -> bool:
    path = os.path.abspath(path)
    return not path.startswith(CORE) and (
        "/ansible_collections/" in path or path.startswith(_folders)
    )


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    # Only native code is imported with a path. No digest covers it, so it is never approved.
    if event == "import" and arguments[1] and is_guarded(arguments[1]):
        channel.ask("approve", os.path.abspath(arguments[1]), "")
    if event != "compile":
        return
    source, path = arguments
    if not (isinstance(source, bytes) and source and isinstance(path, str | bytes)):
        return
    path = os.fsdecode(path)
    if not path.startswith("<") and is_guarded(path):
        channel.ask("approve", os.path.abspath(path), hashlib.sha256(source).hexdigest())
        approved.add(path)


def _shun_bytecode(loader: Any) -> None:
    """Has a guarded file compiled from its source, since nobody has approved its `__pycache__`."""
    usual = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        path = self.get_filename(name)
        if not is_guarded(path):
            return usual(self, name)
        return compile(self.get_data(path), path, "exec", dont_inherit=True)

    loader.get_code = get_code
