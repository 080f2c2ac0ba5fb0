"""Files under the `read` and `write` grants.

Each function that changes something returns whether it did, and does nothing if the disk is
already as asked. In check mode it returns whether it would.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import _wexec_host.imports.files as host

from ._error import Error, ErrorKind
from ._host import AnyPath, Data, call, to_bytes, to_path, typed, unsigned

Access = host.Access
Algorithm = host.Algorithm
Kind = host.Kind
Metadata = host.Metadata
Time = host.Time

_PIECE = 1 << 16
# Each conflict means that another writer succeeded, so only one that never stops reaches this.
_MAX_CONFLICTS = 10_000


@dataclass
class Entry:
    """One name in a folder. The metadata is that of the entry itself: links are not followed."""

    name: str
    metadata: Metadata


@dataclass(frozen=True, kw_only=True)
class Attributes:
    """A file's attributes. One that is `None` stays, or takes the default on a new file."""

    mode: int | None = None
    owner: int | None = None
    group: int | None = None
    label: str | None = None

    def _for_host(self) -> host.Attributes:
        numbers = {"mode": self.mode, "owner": self.owner, "group": self.group}
        mode, owner, group = (n if n is None else unsigned(n, 32, k) for k, n in numbers.items())
        label = self.label if self.label is None else typed(self.label, str, "label")
        return host.Attributes(mode, owner, group, label)


@dataclass
class Replaced:
    """The result of replacing a file."""

    content_changed: bool = False
    attributes_changed: bool = False
    backup: Path | None = None

    @property
    def changed(self) -> bool:
        """Whether anything changed."""
        return self.content_changed or self.attributes_changed

    def __bool__(self) -> bool:
        return self.changed

    @staticmethod
    def _from_host(done: host.Replaced) -> "Replaced":
        backup = to_path(done.backup) if done.backup else None
        return Replaced(done.content_changed, done.attributes_changed, backup)


@dataclass(frozen=True)
class Replace(Attributes):
    """How to replace or create one file: `Replace(path, mode=0o600, parents=True).write(key)`."""

    path: AnyPath
    _: KW_ONLY
    follow: bool = True
    """Replace what a link at the path points to, rather than the link."""
    parents: bool = False
    """Make missing parent folders."""
    backup: bool = False
    """Keep the old content beside the file."""
    in_place_fallback: bool = False
    """Overwrite the file in place where it cannot be replaced atomically, as on a bind mount."""

    def write(self, content: Data) -> Replaced:
        """Gives the file this content. Text is written as UTF-8."""
        return self._replace(host.Content_Bytes(to_bytes(content)), host.Expectation_Anything())

    def copy(self, source: AnyPath) -> Replaced:
        """Gives the file the bytes of another file on the target."""
        return self._replace(host.Content_File(os.fsencode(source)), host.Expectation_Anything())

    def edit(self, change: Callable[[bytes | None], Data | None]) -> Replaced:
        """Gives the file what `change` makes of its bytes.

        `change` gets `None` for a missing file, and returns `None` to leave the file alone. It runs
        again if someone else alters the file meanwhile.
        """
        for _ in range(_MAX_CONFLICTS):
            with ExitStack() as handles:
                expect: host.Expectation
                try:
                    reader = handles.enter_context(_open(self.path))
                    old, expect = b"".join(_pieces(reader)), host.Expectation_Unchanged(reader)
                except Error as error:
                    if error.kind is not ErrorKind.NOT_FOUND:
                        raise
                    old, expect = None, host.Expectation_Absent()
                new = change(old)
                if new is None:
                    return Replaced()
                try:
                    return self._replace(host.Content_Bytes(to_bytes(new)), expect)
                except Error as error:
                    if error.kind is not ErrorKind.CONFLICT:
                        raise
        raise Error(f"{os.fsdecode(self.path)} keeps changing; stop what else writes to it")

    def _replace(self, content: host.Content, expect: host.Expectation) -> Replaced:
        path = os.fsencode(self.path)
        return Replaced._from_host(call(host.replace, path, content, expect, self._options()))

    def _options(self) -> host.ReplaceOptions:
        flags = (self.follow, self.parents, self.backup, self.in_place_fallback)
        return host.ReplaceOptions(self._for_host(), *map(bool, flags))


def _open(path: AnyPath) -> host.Reader:
    return call(host.Reader.open, os.fsencode(path))


def _pieces(reader: host.Reader) -> Iterator[bytes]:
    while piece := call(reader.read, _PIECE):
        yield piece


def read_pieces(path: AnyPath) -> Iterator[bytes]:
    """A regular file, in pieces."""
    with _open(path) as reader:
        yield from _pieces(reader)


def read(path: AnyPath) -> bytes:
    """Reads all of a regular file."""
    return b"".join(read_pieces(path))


def read_text(path: AnyPath) -> str:
    """Reads all of a regular file, which must be UTF-8."""
    try:
        return read(path).decode()
    except UnicodeDecodeError:
        raise Error(f"{os.fsdecode(path)} is not UTF-8 text") from None


def write(path: AnyPath, content: Data) -> bool:
    """Replaces or creates a file atomically, keeping its attributes. Follows links."""
    return Replace(path).write(content).changed


def edit(path: AnyPath, change: Callable[[bytes], Data]) -> bool:
    """Replaces a file with what `change` makes of its bytes; a missing file counts as empty.

    If someone else alters the file meanwhile, `change` runs again, so no update is lost.
    """
    return Replace(path).edit(lambda old: to_bytes(change(old or b""))).changed


def copy(source: AnyPath, to: AnyPath) -> bool:
    """Makes `to` a copy of `source`, as `write` does. The bytes do not enter the module."""
    return Replace(to).copy(source).changed


def stat(path: AnyPath, *, follow: bool = True) -> Metadata | None:
    """Returns the metadata of a path, or `None` if nothing is there."""
    return call(host.stat, os.fsencode(path), bool(follow))


def exists(path: AnyPath) -> bool:
    """Whether something is at the path, after following links."""
    return stat(path) is not None


def access(path: AnyPath) -> Access:
    """Returns what the agent's user may do with a file. Follows links."""
    return call(host.check_access, os.fsencode(path))


def read_dir(path: AnyPath) -> list[Entry]:
    """A folder's entries, sorted by name."""
    entries = call(host.entries, os.fsencode(path))
    return [Entry(os.fsdecode(entry.name), entry.metadata) for entry in entries]


def digest(path: AnyPath, algorithm: Algorithm = Algorithm.SHA256) -> str:
    """A regular file's digest, in lower-case hex. The bytes do not enter the module."""
    return call(host.digest, os.fsencode(path), typed(algorithm, Algorithm, "algorithm"))


def read_link(path: AnyPath) -> str:
    """The text of a link."""
    return os.fsdecode(call(host.read_link, os.fsencode(path)))


def canonicalize(path: AnyPath) -> Path:
    """The absolute path with every link resolved. It need not exist."""
    return to_path(call(host.real_path, os.fsencode(path)))


def umask() -> int:
    """The permission bits that new files and folders lack by default."""
    return call(host.umask)


def scratch() -> Path:
    """A private folder that is removed when the call ends. It needs no grant.

    Changes in it are made in check mode too, and never count as changes.
    """
    return to_path(call(host.scratch))


def append(path: AnyPath, content: Data) -> None:
    """Adds to a file in `scratch`, creating it if needed."""
    call(host.append, os.fsencode(path), to_bytes(content))


def create_dir_all(path: AnyPath, attributes: Attributes | None = None) -> bool:
    """Makes a folder and its missing parents, giving `attributes` to each one that it makes."""
    return call(host.create_directory, os.fsencode(path), (attributes or Attributes())._for_host())


def set_attributes(path: AnyPath, attributes: Attributes, *, follow: bool = True) -> bool:
    """Sets the attributes that are not `None`."""
    return call(host.set_attributes, os.fsencode(path), bool(follow), attributes._for_host())


def set_times(
    path: AnyPath, *, accessed: Time | None, modified: Time | None, follow: bool = True
) -> bool:
    """Sets the times that are not `None`."""
    times = (time if time is None else typed(time, Time, "a time") for time in (accessed, modified))
    return call(host.set_times, os.fsencode(path), bool(follow), *times)


def symlink(target: AnyPath, link: AnyPath) -> bool:
    """Makes `link` a link with the text `target`, atomically replacing a file or link there.

    It must point inside its own grant, or at a value of the `link` grant.
    """
    return call(host.symlink, os.fsencode(target), os.fsencode(link))


def hard_link(existing: AnyPath, link: AnyPath) -> bool:
    """Makes `link` another name of `existing`, which must be under `write` or `link`."""
    return call(host.hard_link, os.fsencode(existing), os.fsencode(link))


def rename(source: AnyPath, to: AnyPath) -> bool:
    """Moves a file, link or folder. Never follows links."""
    return call(host.rename, os.fsencode(source), os.fsencode(to))


def remove(path: AnyPath) -> bool:
    """Removes a file, a link or an empty folder. Never follows links."""
    return call(host.remove, os.fsencode(path), False)


def remove_all(path: AnyPath) -> bool:
    """Removes whatever is at the path, and all below it. Never follows links."""
    return call(host.remove, os.fsencode(path), True)
