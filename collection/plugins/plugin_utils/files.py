"""The files on the controller that a task names, found where Ansible would look."""

import base64
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.parsing.vault import is_encrypted_file
from ansible.plugins.loader import module_loader

from .errors import Refusal

TAKE_DECRYPT = ("assemble", "copy", "script", "unarchive")


class Files:
    def __init__(self, find: Callable[[str, str], str], loader: Any, scratch: str) -> None:
        self._find, self._loader, self._scratch = find, loader, scratch
        self.has_opened_vault = False

    def module(self, name: str) -> str:
        """Returns the name or path to ask for. A library's file wins over a built-in module."""
        if name.startswith("oci://"):
            return name
        if "/" in name or name.endswith(".wasm"):
            return self._find("library", name)
        folders = module_loader.print_paths().split(os.pathsep)
        paths = (Path(folder, f"{name}.wasm").absolute() for folder in folders)
        return next((str(path) for path in paths if path.is_file()), name)

    def resolve(self, module: dict[str, Any], given: dict[str, Any], host: str) -> dict[str, Any]:
        """Returns the arguments for a described module, with a full path for each file."""
        args = dict(given)
        built_in = None if module["path"] else module["name"]
        decrypts = built_in not in TAKE_DECRYPT or _to_bool(args.pop("decrypt", None), True)
        if built_in == "fetch":
            args["dest"] = self._fetched(args, host)
        elif built_in == "uri":
            self._attach(args)
        elif built_in == "script":
            raise Refusal("use ansible.builtin.script, which needs no Python on the target either")
        fields = {field["name"]: field for field in module["manifest"]["args"]["fields"]}
        for field in fields.values():
            for name in _given_names(field, args):
                if field["type"] == "sink":
                    args[name] = self._beside_playbook(str(args[name]))
                elif field["type"] == "source" and not _is_on(fields.get(field["remote_if"]), args):
                    args[name] = self._source(str(args[name]), decrypts)
        return args

    def _beside_playbook(self, path: str) -> str:
        return os.path.join(os.path.abspath(self._loader.get_basedir()), os.path.expanduser(path))

    def _source(self, name: str, decrypts: bool) -> str:
        path = Path(self._find("files", name))
        if path.is_dir():
            if decrypts:
                _refuse_vaults_in(path)
            return f"{path}/" if name.endswith("/") else str(path)
        if not (decrypts and _is_vault(path)):
            return str(path)
        # The copy has the vault's name and mode, which a module may use.
        plain = Path(tempfile.mkdtemp(dir=self._scratch), path.name)
        shutil.move(self._loader.get_real_file(str(path)), plain)
        shutil.copymode(path, plain)
        self.has_opened_vault = True
        return str(plain)

    def _fetched(self, args: dict[str, Any], host: str) -> str:
        """Returns the file that `fetch` writes. Nothing that the target says has a part in it."""
        if not (args.get("src") and args.get("dest")):
            raise Refusal("fetch: `src` and `dest` are required")
        source = os.path.normpath(f"/{args['src']}").lstrip("/")
        dest = self._beside_playbook(str(args["dest"]))
        if not _to_bool(args.pop("flat", None), False):
            if "/" in host or host in (".", ".."):
                raise Refusal(f"fetch: the host name {host!r} cannot name a folder; use `flat`")
            return os.path.join(dest, host, source)
        if dest.endswith("/"):
            return dest + os.path.basename(source)
        if os.path.isdir(dest):
            raise Refusal(f"fetch: {dest} is a folder; end it with `/` to fetch into it")
        return dest

    def _attach(self, args: dict[str, Any]) -> None:
        """Reads the files of a multipart form, which no manifest can name."""
        is_form = args.get("body_format") == "form-multipart" and isinstance(args.get("body"), dict)
        if not is_form or _to_bool(args.get("remote_src"), False):
            return
        args["body"] = body = dict(args["body"])
        for name, part in body.items():
            names_file = isinstance(part, dict) and part.get("filename")
            if names_file and part.get("content") is None and part.get("content_base64") is None:
                content = Path(self._find("files", str(part["filename"]))).read_bytes()
                body[name] = {**part, "content_base64": base64.b64encode(content).decode()}


def _given_names(field: dict[str, Any], args: dict[str, Any]) -> list[str]:
    return [name for name in [field["name"], *field["aliases"]] if args.get(name) not in (None, "")]


def _is_on(field: dict[str, Any] | None, args: dict[str, Any]) -> bool:
    if field is None:
        return False
    values = (args[name] for name in _given_names(field, args))
    return _to_bool(next(values, None), bool(field["default"]))


def _to_bool(value: object, default: bool) -> bool:
    return default if value is None else bool(boolean(value))


def _is_vault(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(is_encrypted_file(file))


def _refuse_vaults_in(folder: Path) -> None:
    for parent, _, names in os.walk(folder, followlinks=True):
        for path in (Path(parent, name) for name in names):
            if _is_vault(path):
                raise Refusal(
                    f"{path} is a vault, and those in a folder are not decrypted; "
                    "copy it with a task of its own, or set `decrypt: false`"
                )
