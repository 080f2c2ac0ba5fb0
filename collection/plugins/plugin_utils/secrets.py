"""The secrets in an answer that was asked for unmasked."""

import re
from collections.abc import Iterator
from typing import Any

MASK = "********"
# A shorter secret is masked in a key only where it is the whole key.
DISTINCTIVE = 6
# These tell of the call, and hold nothing that a later task would go on with.
COMMENTARY = ("diff", "effects", "msg", "warnings")


class Secrets:
    def __init__(self, answer: dict[str, Any]) -> None:
        self._texts: list[str] = answer.get("secrets", [])
        self._pointers = set(answer.get("secret_at", []))

    def mask(self, value: Any, here: str = "", is_inside: bool = False) -> Any:
        """Returns a masked copy of the result, or of its part at the JSON pointer `here`."""
        if not self._pointers:
            return value
        is_secret = is_inside or here in self._pointers
        if isinstance(value, list):
            return [self.mask(item, f"{here}/{n}", is_secret) for n, item in enumerate(value)]
        if isinstance(value, dict):
            masked = {}
            for key, item in value.items():
                there = f"{here}/{key.replace('~', '~0').replace('/', '~1')}"
                # A pointer stops at a key that holds a secret, whatever lies below.
                shown = self._key(key) if is_secret or there in self._pointers else key
                masked[shown] = self.mask(item, there, is_secret)
            return masked
        if not is_secret or value is None or isinstance(value, bool):
            return value
        text = _without(self._texts, str(value))
        return value if text == str(value) else text

    def made_by_module(self, result: dict[str, Any], args: dict[str, Any]) -> list[str]:
        """Returns the keys of the result that hold a secret which the task did not give."""
        if not self._pointers:
            return []
        given = list(_texts_in(args))
        made = [secret for secret in self._texts if not any(secret in text for text in given)]
        return [
            self._key(key)
            for key, value in result.items()
            if key not in COMMENTARY
            and any(secret in text for text in _texts_in(value) for secret in made)
        ]

    def _key(self, key: str) -> str:
        return _without([s for s in self._texts if s == key or len(s) >= DISTINCTIVE], key)


def _without(secrets: list[str], text: str) -> str:
    """Masks a text. Secrets that touch or overlap become one mask, so no part of either shows."""
    spans = [found.span() for secret in secrets for found in re.finditer(re.escape(secret), text)]
    parts: list[str] = []
    shown = 0
    for start, end in sorted(spans):
        if start > shown or not parts:
            parts += [text[shown:start], MASK]
        shown = max(shown, end)
    return "".join(parts) + text[shown:]


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    else:
        yield str(value)
