"""Write wexec modules in Python.

    from dataclasses import dataclass
    from pathlib import Path

    from wexec import Outcome, files, module

    @dataclass
    class Args:
        path: Path
        text: str

    @module(write=["{path}"])
    def main(args: Args) -> Outcome:
        return Outcome(files.write(args.path, args.text))

`open`, `subprocess` and `socket` reach nothing in the sandbox: use `files`, `process` and `http`.
A component has only the capabilities that its `import` statements name.
"""

from ._args import Validate, arg, rules
from ._error import Error, ErrorKind
from ._module import module
from ._outcome import Outcome

__all__ = ["Error", "ErrorKind", "Outcome", "Validate", "arg", "module", "rules"]
