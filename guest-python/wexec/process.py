"""Programs under the `run` and `probe` grants. A program has the login's full power.

In check mode a probe runs, and anything else ends the call as skipped. A module that can predict
the effect asks `task.check_mode` first.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import _wexec_host.imports.process as host

from ._error import Error
from ._host import AnyPath, Data, call, to_bytes, to_path, typed


@dataclass
class Output:
    """How a program ended."""

    status: int
    """The exit code, or minus the number of the signal that ended the program."""
    stdout: bytes
    stderr: bytes
    cut: bool
    """Whether output passed the limit. The stream that did ends with a marker."""

    @property
    def success(self) -> bool:
        """Whether the status is 0."""
        return self.status == 0

    @property
    def stdout_text(self) -> str:
        """Standard output, with `surrogateescape` for bytes that are not UTF-8."""
        return self.stdout.decode(errors="surrogateescape")

    @property
    def stderr_text(self) -> str:
        """Standard error, with `surrogateescape` for bytes that are not UTF-8."""
        return self.stderr.decode(errors="surrogateescape")


def run(
    argv: Sequence[AnyPath],
    *,
    stdin: Data = b"",
    cwd: AnyPath | None = None,
    env: Mapping[str, str] | None = None,
    check: bool = True,
) -> Output:
    """Runs a program until it exits. No shell reads its arguments.

    With `check`, a status other than 0 is an `Error` that carries `rc`, `stdout` and `stderr`.
    The `set_env` grant must name each variable of `env`.
    """
    if isinstance(argv, str | bytes):
        raise TypeError("argv must be a list: the program, and then each argument")
    command = host.Command(
        [os.fsencode(word) for word in argv],
        to_bytes(stdin),
        None if cwd is None else os.fsencode(cwd),
        [(typed(k, str, "a name"), typed(v, str, k)) for k, v in (env or {}).items()],
    )
    ended = call(host.run, command)
    output = Output(ended.status, ended.stdout, ended.stderr, ended.cut)
    if check and not output.success:
        raise Error(
            f"{os.fsdecode(argv[0])} failed with status {output.status}",
            rc=output.status,
            stdout=output.stdout_text,
            stderr=output.stderr_text,
        )
    return output


def which(program: str) -> Path | None:
    """Returns the path of a granted program, or `None` if it is not installed."""
    found = call(host.which, typed(program, str, "program"))
    return None if found is None else to_path(found)
