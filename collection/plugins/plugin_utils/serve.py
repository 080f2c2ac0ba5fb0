"""One `wexec serve` process, which ends before the task does."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .errors import Refusal

PROTOCOL = 1
SECONDS_TO_EXIT = 5
SECONDS_BETWEEN_LOOKS = 0.1
# The news that a program has started takes a while to arrive.
SECONDS_FOR_NEWS = 2
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# How wexec spells a byte that is not UTF-8, and a number that its JSON cannot hold.
RAW_BYTE = re.compile("[\U0010fe80-\U0010feff]")
NUMBER_MARK = "__wexec_number"
NUMBER = re.compile("NaN|-?(Infinity|[1-9][0-9]{0,4299})")


def _read(line: bytes) -> Any:
    """Reads an answer, with such bytes and numbers as Python has them."""

    def number(entries: dict[str, Any]) -> Any:
        word = entries.get(NUMBER_MARK) if len(entries) == 1 else None
        return json.loads(word) if isinstance(word, str) and NUMBER.fullmatch(word) else entries

    text = RAW_BYTE.sub(lambda found: chr(0xDC00 + ord(found[0]) % 256), line.decode())
    return json.loads(text, object_hook=number)


class Interrupted(BaseException):
    """Leaves a call that is not worth waiting for."""


class Session:
    """The pipes to wexec. Requests go one at a time, by stdin alone, since they hold secrets."""

    def __init__(self, requests: IO[bytes], answers: IO[bytes], complaints: IO[bytes]) -> None:
        self._requests, self._answers, self._complaints = requests, answers, complaints
        self.is_calling = False
        self.has_started_program = False

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        self.is_calling = "host" in request
        # If it has died, `answer` says why.
        with suppress(BrokenPipeError):
            self._requests.write(json.dumps(request, default=str).encode() + b"\n")
            self._requests.flush()
        return self.answer()

    def answer(self) -> dict[str, Any]:
        for line in self._answers:
            answer: dict[str, Any] = _read(line)
            if answer["type"] != "event":
                return answer
            self.has_started_program |= answer["kind"] == "started"
        self._complaints.seek(0)
        said = " ".join(self._complaints.read(1000).decode(errors="replace").split())
        raise Refusal(f"`wexec serve` ended without an answer; run it to see why. It said: {said}")


@contextmanager
def serve(folder: str) -> Iterator[Session]:
    """Holds back a signal to stop until wexec has ended, and then hands it to Ansible.

    As in wexec, a program that is running gets to finish. Ansible waits for that, unless a second
    Ctrl-C or a SIGTERM ends it, which this worker learns only from the loss of its parent. The
    program is then ended too.
    """
    caught: list[int] = []
    parent = os.getppid()
    session = None
    caught_at = 0.0

    def leave_unless_awaited(*_: object) -> None:
        is_early = time.monotonic() - caught_at < SECONDS_FOR_NEWS
        may_run = session and (session.has_started_program or (session.is_calling and is_early))
        if not (may_run and os.getppid() == parent):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Interrupted

    def catch(number: int, _frame: object) -> None:
        nonlocal caught_at
        caught.append(number)
        # Ansible follows its SIGINT with a SIGTERM.
        if len(caught) == 1:
            caught_at = time.monotonic()
            signal.signal(signal.SIGALRM, leave_unless_awaited)
            signal.setitimer(signal.ITIMER_REAL, SECONDS_BETWEEN_LOOKS, SECONDS_BETWEEN_LOOKS)
            leave_unless_awaited()

    handlers = {number: signal.signal(number, catch) for number in STOP_SIGNALS}
    try:
        with _start(folder, parent) as session:
            if session.answer().get("protocol") != PROTOCOL:
                raise Refusal("this wexec speaks another protocol; install its own wexec.core")
            yield session
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.raise_signal(caught[0])


@contextmanager
def _start(folder: str, parent: int) -> Iterator[Session]:
    # No variable names the program, since a target's facts can set variables.
    program = shutil.which("wexec")
    if program is None:
        raise Refusal(
            "wexec is not on the controller's PATH; "
            "install it from a release, with: pipx install ./wexec-*.whl"
        )
    with tempfile.TemporaryFile() as complaints:
        # Its own session keeps Ansible's signals from it. It exits when its stdout is closed,
        # so also if this process is killed.
        process = subprocess.Popen(
            ["wexec", "serve"],
            executable=Path(program).absolute(),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            yield Session(process.stdin, process.stdout, complaints)
        finally:
            if os.getppid() != parent:
                # Before its pipes close, since that would leave the program running.
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(SECONDS_TO_EXIT)
            process.stdout.close()
            with suppress(BrokenPipeError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_EXIT)
            process.kill()
            process.wait()
