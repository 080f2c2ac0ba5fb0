"""The one error of this collection."""


class Refusal(Exception):
    """Fails the task. Its text is one line, and holds no secret."""
