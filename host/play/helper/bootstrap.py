"""What Python is started with. It reads the package `wexec_helper` from the socket on its stdin."""

import importlib
import importlib.abc
import importlib.util
import json
import os
import socket
import sys
from typing import Any

control = socket.socket(fileno=os.dup(0))
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
size = int.from_bytes(control.recv(8, socket.MSG_WAITALL))
site, sources = json.loads(control.recv(size, socket.MSG_WAITALL))


class Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name not in sources:
            return None
        return importlib.util.spec_from_loader(name, self, is_package="." not in name)

    def exec_module(self, module: Any) -> None:
        exec(compile(sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))  # noqa: S102


if site not in sys.path:
    sys.path.insert(0, site)
sys.meta_path.insert(0, Importer())
server = importlib.import_module("wexec_helper.server")
server.prepare()
# Until here, standard error says why Ansible cannot be imported.
os.dup2(1, 2)
control.sendall(b"r")
server.main(control)
