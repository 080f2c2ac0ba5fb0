"""Values as they cross the socket. What JSON lacks is `{TAG: [kind, ...]}`."""

import base64
import datetime
import json
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from ansible._internal._datatag._tags import TrustedAsTemplate
from ansible._internal._templating import _jinja_common as markers
from ansible._internal._templating._utils import Omit
from ansible.errors import AnsibleError
from ansible.parsing.vault import EncryptedString

TAG = "\0"
_SCALARS = frozenset([str, int, float, bool, type(None)])
_TRUSTED = TrustedAsTemplate()
# mypy finds no order for the bases of `Variables`, though Python does.
_Dict: Any = dict


def _ask(question: str, *arguments: object) -> Any:
    from .channel import ask

    return ask(question, *arguments)


class Remote(Mapping[str, Any]):
    """A mapping that stays in wexec, such as `hostvars`. Each entry is fetched when it is read."""

    def __init__(self, handle: int | None) -> None:
        self.handle = handle
        # A list holds each value, and is empty if there is no such entry.
        self.known: dict[str, list[Any]] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self.known:
            self.known[key] = _ask("entry", self.handle, key) if isinstance(key, str) else []
        if not self.known[key]:
            raise KeyError(key)
        return self.known[key][0]

    def __iter__(self) -> Iterator[str]:
        keys = dict.fromkeys([*_ask("keys", self.handle), *self.known])
        return (key for key in keys if self.known.get(key, True))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __deepcopy__(self, _: object) -> Self:
        return self


class Variables(Remote, MutableMapping[str, Any], _Dict):  # type: ignore[misc]
    """A task's variables, unrendered. Plugins take them for a `dict`, and may change their copy."""

    def __init__(self, handle: int | None) -> None:
        super().__init__(handle)
        # C code takes an empty `dict` at its word, without calling any method.
        _Dict.__setitem__(self, TAG, None)

    def __setitem__(self, key: str, value: Any) -> None:
        self.known[key] = [value]

    def __delitem__(self, key: str) -> None:
        self.known[key] = []

    def __bool__(self) -> bool:
        return True

    def copy(self, _: object = None) -> Self:
        copy = type(self)(self.handle)
        copy.known = self.known.copy()
        return copy

    __copy__ = __deepcopy__ = copy

    def __or__(self, other: Any) -> Any:
        copy = self.copy()
        copy.update(other)
        return copy

    def __ror__(self, other: Any) -> Any:
        return {**other, **self}

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self


def dumps(value: object) -> bytes:
    text = json.dumps(_encode(value), ensure_ascii=False, check_circular=False)
    return text.encode("utf-8", "surrogateescape") + b"\n"


def loads(line: bytes) -> Any:
    text = line.decode("utf-8", "surrogateescape")
    return json.loads(text, object_hook=_decode) if "\\u0000" in text else json.loads(text)


def _tagged(*parts: object) -> object:
    return {TAG: parts}


def _encode(value: Any) -> object:
    if type(value) in _SCALARS:
        return value
    match value:
        case markers.UndefinedMarker():
            return _tagged("undefined", value._undefined_message)
        case markers.Marker():
            raise value._as_exception()
        case EncryptedString():
            return _encode(value._decrypt())
        case str() if _TRUSTED.is_tagged_on(value):
            return _tagged("trusted", value)
        case str() | int() | float():
            return value
        case bytes() | bytearray():
            return _tagged("bytes", base64.b64encode(value).decode())
        case Remote() if not isinstance(value, Variables):
            return _tagged("object", value.handle)
        case Mapping():
            if all(isinstance(key, str) and key != TAG for key in value):
                return {key: _encode(item) for key, item in value.items()}
            return _tagged("pairs", [[_encode(key), _encode(it)] for key, it in value.items()])
        case datetime.date():
            return _tagged("time", value.isoformat())
        case datetime.timedelta():
            return _tagged("duration", value // datetime.timedelta(microseconds=1))
        case Iterable():
            return [_encode(item) for item in value]
        case _ if value is Omit:
            return _tagged("omit", None)
    raise AnsibleError(f"a variable cannot hold a value of the type {type(value).__name__}")


def _decode(mapping: dict[str, Any]) -> Any:
    match mapping.get(TAG):
        case None:
            return mapping
        case ["trusted", text]:
            return _TRUSTED.tag(text)
        case ["variables", _]:
            return Variables(None)
        case ["object", handle]:
            return Remote(handle)
        case ["undefined", why]:
            return markers.UndefinedMarker(hint=why, _no_template_source=True)
        case ["error", why]:
            return _Failure(why)
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["tuple", items]:
            return tuple(items)
        case ["pairs", pairs]:
            return dict(pairs)
        case ["time", text]:
            return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)
        case ["duration", microseconds]:
            return datetime.timedelta(microseconds=microseconds)
        case _:
            return Omit


class _Failure(markers.ExceptionMarker):  # type: ignore[misc]
    """A value that could not be rendered. It is an error only if the plugin uses it."""

    __slots__ = ()

    def __init__(self, why: str) -> None:
        super().__init__(hint=why, _no_template_source=True)

    def _as_exception(self) -> Exception:
        error: Exception = AnsibleError(self._undefined_message)
        return error
