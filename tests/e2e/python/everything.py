"""A module that uses each part of the package. `do` names the function to run."""

import random
import uuid
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Literal

from wexec import Error, Outcome, arg, files, http, module, process, rules, system, wait
from wexec.transfer import Sink, Source

GENERATOR = random.Random()


class State(Enum):
    PRESENT = "present"
    ABSENT = "absent"


@dataclass
class Server:
    name: str
    port: int = 80


@dataclass
class Shared:
    colour: Literal["red", "blue"] = "red"


@rules(required_if={"name": "state", "equals": State.ABSENT, "needs": ["path"]})
@dataclass
class Args:
    do: str
    force: bool
    servers: list[Server]
    url: str | None
    source: Source | None
    sink: Sink | None
    shared: Shared = arg(flatten=True)
    path: Path | None = arg(alias="dest")
    state: State = State.PRESENT
    kind: int = arg(default=1, rename="type")
    main: Server = arg(default=Server("m"))
    token: str | None = arg(secret=True, env="TOKEN")


def use_files(args):
    files.Replace(args.path / "f", mode=0o600).write("ab")
    files.edit(args.path / "f", lambda old: old.replace(b"b", b"Bc"))
    files.symlink("f", args.path / "link")
    args.source.items()[0].place(files.Replace(args.path / "copy"))
    args.sink.send(args.path / "f")
    found = files.stat(args.path / "link")
    try:
        refusal = files.read("/etc/passwd")
    except Error as error:
        refusal = error.kind
    return [[entry.name for entry in files.read_dir(args.path)], found.mode, found.kind, refusal]


def reach(args):
    ended = process.run(["sh", "-c", "cat; exit 3"], stdin="in", check=False)
    answer = http.Request("POST", args.url, json={"a": 1}).send()
    http.Request("GET", args.url).download(files.scratch() / "got")
    assert files.read(files.scratch() / "got") == answer.body
    about = [system.uname().name, system.whoami().user, system.user("deploy").home]
    return [ended.stdout_text, ended.status, answer.text, *about]


def late():
    import decimal
    import time
    from importlib import resources

    return [
        str(decimal.Decimal("0.1") * 3),
        time.strptime("2020", "%Y").tm_year,
        "bücher".encode("idna").decode(),
        (resources.files("data") / "word.txt").read_text(),
    ]


def recurse():
    return recurse()


@module(write=["{path}"], net=["{url}"], run=["sh -c"])
def main(args: Args) -> Outcome:
    match args.do:
        case "echo":
            return Outcome(echo=args)
        case "token":
            return Outcome(token=args.token, length=len(args.token))
        case "files":
            return Outcome(seen=use_files(args))
        case "reach":
            return Outcome(seen=reach(args))
        case "wait":
            wait.until("rain", 0.1, lambda: wait.NotYet("sun"))
        case "late":
            return Outcome(seen=late())
        case "exact":
            printed = process.run(["sh", "-c", r"printf 'caf\351'"]).stdout_text
            return Outcome(seen=[printed, "\U0010fe80", 2**64 - 1, 2**64])
        case "random":
            return Outcome(seen=[random.random(), GENERATOR.random(), str(uuid.uuid4())])
        case "crash":
            return Outcome(seen=1 // 0)
        case "open":
            Path("/etc/passwd").read_text()
        case "ssl":
            import ssl

            return Outcome(seen=ssl.OPENSSL_VERSION)
    return Outcome(seen=recurse())
