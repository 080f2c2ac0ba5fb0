"""The result of a call."""

from . import task
from ._error import Error


class Outcome:
    """The result of a call that did not fail. The host adds `diff` and `effects`.

    `changed` says whether the call changed the target, or in check mode would have. A key may hold
    what JSON can, and paths, enums and dataclasses: `Outcome(True, msg="user added", uid=1001)`.
    """

    def __init__(self, changed: bool = False, **keys: object) -> None:
        self.changed = bool(changed)
        self.keys = keys
        self.warnings: list[str] = []

    @classmethod
    def skipped(cls, why: str) -> "Outcome":
        """The task was not carried out, for this reason."""
        return cls(skipped=True, msg=why)

    def with_secret(self, key: str, secret: str) -> "Outcome":
        """Sets a key whose text later tasks can use, but which is masked wherever it is shown."""
        task.keep_secret(secret)
        self.keys[key] = secret
        return self

    def warn(self, warning: str) -> "Outcome":
        """Adds to `warnings`."""
        self.warnings.append(warning)
        return self

    def fail(self, message: str) -> Error:
        """A failure that keeps these keys, to be raised."""
        return Error(message, **self.result())

    def result(self) -> dict[str, object]:
        """All keys of the result."""
        warnings = {"warnings": self.warnings} if self.warnings else {}
        return {**self.keys, "changed": self.changed, **warnings}
