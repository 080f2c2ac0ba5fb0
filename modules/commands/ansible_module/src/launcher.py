"""Runs one of Ansible's modules as the main program of a new Python, 3.8 or later.

This text comes by stdin, and then a JSON request. The module has stdout to itself. The last line
of stderr is ours: a marker, and JSON that tells of a crash and of the module's secrets.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import runpy
import sys
from typing import Any


def number_if_marked(entries: dict[str, Any]) -> Any:
    """A number that wexec's JSON cannot hold comes as an object with its text."""
    return json.loads(entries["__wexec_number"]) if list(entries) == ["__wexec_number"] else entries


def is_whole(path: str, size: int) -> bool:
    try:
        return os.stat(path).st_size == size
    except OSError:
        return False


def publish(path: str, content: bytes) -> None:
    """Other calls may be importing the file, or writing it too."""
    import tempfile

    folder = os.path.dirname(path)
    os.makedirs(folder, 0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
        draft.write(content)
    os.replace(draft.name, path)


def unpack(package: str) -> str:
    """Returns the import root. It is a folder, so that Python keeps its bytecode there."""
    root, index = package + ".tree", package + ".index"
    # A power cut or a cleaner of temporary folders may have damaged any file.
    with contextlib.suppress(OSError, ValueError), open(index, "rb") as file:
        if all(is_whole(os.path.join(root, name), size) for name, size in json.load(file)):
            return root

    import zipfile

    with zipfile.ZipFile(package) as archive:
        sizes = [(it.filename, it.file_size) for it in archive.infolist() if not it.is_dir()]
        for name, size in sizes:
            if os.path.isabs(name) or ".." in name.split("/"):
                raise ValueError(f"{name} is outside the package")
            if not is_whole(os.path.join(root, name), size):
                publish(os.path.join(root, name), archive.read(name))
    publish(index, json.dumps(sizes).encode())
    return root


def run(request: dict[str, Any], modules: list[Any]) -> None:
    """Adds each `AnsibleModule` that is made to `modules`."""

    def remember(kind: type, *_: object, **__: object) -> object:
        modules.append(object.__new__(kind))
        return modules[-1]

    root, entry = unpack(request["package"]), request["entry"]
    sys.path.insert(0, root)
    # A .pth file of the target may have imported the target's own Ansible.
    for name in list(sys.modules):
        if name.partition(".")[0] in ("ansible", "ansible_collections"):
            del sys.modules[name]
    basic: Any = importlib.import_module("ansible.module_utils.basic")
    basic._ANSIBLE_ARGS = json.dumps({"ANSIBLE_MODULE_ARGS": request["arguments"]}).encode()
    basic._ANSIBLE_PROFILE = request["profile"]
    basic.AnsibleModule.__new__ = staticmethod(remember)
    # With these a module starts itself again under another Python.
    whereabouts = {"_module_fqn": entry, "_modlib_path": root}
    runpy.run_module(entry, whereabouts, "__main__", alter_sys=True)


def main() -> None:
    request = json.load(sys.stdin.buffer, object_hook=number_if_marked)
    process = os.getpid()
    modules: list[Any] = []
    epilogue: dict[str, object] = {}
    try:
        run(request, modules)
    except Exception as error:  # noqa: BLE001
        import traceback

        epilogue["crash"] = f"{type(error).__name__}: {error}"
        epilogue["traceback"] = traceback.format_exc()
        sys.exit(1)
    finally:
        secrets = (getattr(module, "no_log_values", ()) for module in modules)
        epilogue["secrets"] = [str(secret) for some in secrets for secret in some]
        # Escapes would let through lone surrogates, which are not JSON to everyone.
        line = request["marker"] + json.dumps(epilogue, ensure_ascii=False) + "\n"
        # A module may have forked, or closed its stderr.
        if os.getpid() == process:
            with contextlib.suppress(OSError), open(2, "wb", closefd=False) as stderr:
                stderr.write(line.encode(errors="replace"))


main()
