"""Importing from memory, since a call has no file system."""

import encodings.cp437  # noqa: F401 (zipfile needs it to read any other module)
import io
import os
import sys
import zipfile
from collections.abc import Sequence
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.resources.abc import TraversableResources
from importlib.util import spec_from_file_location
from types import ModuleType

STANDARD_LIBRARY = "/python"
# Large parts of it that need a screen, a terminal or an installed Python.
_LEFT_OUT = {"_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle.py"}
_LEFT_OUT |= {"turtledemo", "venv", "site-packages", "config-3.14-wasm32-wasi"}


class Bundle(MetaPathFinder):
    """The files of some folders, compressed, under their absolute paths."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED)
        self.folders: set[str] = set()
        self.files: set[str] = set()
        for folder in folders:
            self._add(folder)

    def _add(self, folder: str) -> None:
        self.folders.add(folder)
        for name in sorted(set(os.listdir(folder)) - {"__pycache__"}):
            path = f"{folder}/{name}"
            if folder == STANDARD_LIBRARY and name in _LEFT_OUT:
                continue
            if os.path.isdir(path):
                self._add(path)
                continue
            self.files.add(path)
            with open(path, "rb") as file:
                self.archive.writestr(path[1:], file.read())

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        places = [f"{folder}/{fullname.rpartition('.')[2]}" for folder in path or sys.path]
        for place in places:
            for file, below in ((f"{place}/__init__.py", [place]), (f"{place}.py", None)):
                if file in self.files:
                    return spec_from_file_location(
                        fullname, file, loader=_Loader(self, file), submodule_search_locations=below
                    )
        namespace = ModuleSpec(fullname, None)
        namespace.submodule_search_locations = [at for at in places if at in self.folders]
        return namespace if namespace.submodule_search_locations else None


# The stubs of its two bases disagree with each other.
class _Loader(SourceLoader, TraversableResources):  # type: ignore[misc]
    def __init__(self, bundle: Bundle, path: str) -> None:
        self.bundle = bundle
        self.path = path

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        if path not in self.bundle.files:
            raise FileNotFoundError(f"{path} is not in the module")
        return self.bundle.archive.read(path[1:])

    def get_resource_reader(self, fullname: str) -> TraversableResources:
        return self

    def files(self) -> zipfile.Path:
        return zipfile.Path(self.bundle.archive, f"{os.path.dirname(self.path)}/"[1:])
