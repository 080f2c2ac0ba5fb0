from dataclasses import dataclass
from pathlib import Path

from wexec import Outcome, files, module


@dataclass
class Args:
    """Keep a line of text in a file."""

    path: Path
    """File to keep."""
    text: str = "Hello"
    """What it must say."""


@module(write=["{path}"])
def main(args: Args) -> Outcome:
    changed = files.write(args.path, f"{args.text}\n")
    return Outcome(changed)
