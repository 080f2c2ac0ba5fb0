"""How a call fails."""

from _wexec_host.imports.types import ErrorKind

__all__ = ["Error", "ErrorKind"]


class Error(Exception):
    """A failure: a sentence for the operator, and any further keys of the result."""

    kind: ErrorKind = ErrorKind.OTHER
    """Why the host refused. `OTHER` for the module's own errors."""

    def __init__(self, message: str, /, **keys: object) -> None:
        super().__init__(message)
        self.keys = keys


def of_kind(kind: ErrorKind, message: str) -> Error:
    error = Error(message)
    error.kind = kind
    return error
