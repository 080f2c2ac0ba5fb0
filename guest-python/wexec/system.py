"""What any user of the target may know about it, and the variables of the `env` grant."""

from dataclasses import dataclass
from pathlib import Path

import _wexec_host.imports.system as host

from ._host import call, milliseconds, to_path, typed, unsigned

Address = host.Address
Group = host.Group
Identity = host.Identity
Kernel = host.Kernel
Mount = host.Mount


@dataclass
class User:
    """An account on the target."""

    name: str
    id: int
    group: int
    comment: str
    home: Path
    shell: Path


def uname() -> Kernel:
    """Returns what `uname` shows."""
    return call(host.uname)


def whoami() -> Identity:
    """The ids that the call runs with."""
    return call(host.whoami)


def user(name_or_id: str | int) -> User | None:
    """`None` if there is no such user."""
    found = call(host.find_user, _key(name_or_id))
    if found is None:
        return None
    home, shell = to_path(found.home), to_path(found.shell)
    return User(found.name, found.id, found.group, found.comment, home, shell)


def group(name_or_id: str | int) -> Group | None:
    """`None` if there is no such group."""
    return call(host.find_group, _key(name_or_id))


def addresses() -> list[Address]:
    """The addresses of all network interfaces."""
    return call(host.addresses)


def utc_offset(at: float) -> int:
    """Seconds that local time was ahead of UTC, at a moment in seconds since the Unix epoch."""
    return call(host.utc_offset, int(at))


def zone_name(at: float) -> str:
    """The short name of the local time zone at such a moment, such as `CEST`."""
    return call(host.zone_name, int(at))


def mounts(wait: float = 10) -> list[Mount]:
    """The mounted disks and network shares. One that is silent for `wait` seconds has no usage."""
    return call(host.mounts, milliseconds(wait))


def variable(name: str) -> str | None:
    """One variable of the task's environment. `None` if it is not set."""
    return call(host.variable, typed(name, str, "name"))


def variables() -> dict[str, str]:
    """Every granted variable that is set."""
    return dict(call(host.variables))


def _key(key: str | int) -> host.Key:
    return host.Key_Name(key) if isinstance(key, str) else host.Key_Id(unsigned(key, 32, "an id"))
