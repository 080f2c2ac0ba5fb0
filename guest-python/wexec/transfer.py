"""The controller's files that the operator named in arguments."""

import os
from pathlib import Path

import _wexec_host.imports.transfer as host

from ._args import Named
from ._host import AnyPath, call, to_path
from .files import Replace, Replaced


class Item:
    """A source, or something below it."""

    def __init__(self, item: host.Item) -> None:
        self._id = item.id
        self.name = to_path(item.name)
        """Relative to the source. `.` for the source itself."""
        self.kind = item.kind
        """After following links: a file, a folder, or a link that dangles or loops."""
        self.link = None if item.link is None else os.fsdecode(item.link)
        """The text of the link, if the item is one."""
        self.mode = item.mode
        self.size = item.size
        self.sha1 = item.sha1

    def read(self) -> bytes:
        """The file's bytes."""
        return call(host.read, self._id)

    def place(self, to: Replace) -> Replaced:
        """Puts the file on the target. The bytes travel only if they differ."""
        return Replaced._from_host(call(host.place, self._id, os.fsencode(to.path), to._options()))


class Source(Named):
    """An argument that names a file or folder on the controller, which the module may read."""

    manifest_type = "source"

    @property
    def path(self) -> Path:
        """The path as it was given. With the argument's `remote_if` flag, it is on the target."""
        return Path(self._value)

    def items(self) -> list[Item]:
        """The source itself and then all below it, sorted, each folder before its content."""
        return [Item(item) for item in call(host.items, self._argument)]


class Sink(Named):
    """An argument that names a file on the controller, which the module may send."""

    manifest_type = "sink"

    def send(self, path: AnyPath) -> bool:
        """Sends a readable file of the target. Returns whether the controller's file changed."""
        return call(host.send, os.fsencode(path), self._argument)
