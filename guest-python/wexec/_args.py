"""Arguments: from a dataclass to the manifest, and from the host's checked JSON back."""

import ast
import dataclasses
import inspect
import itertools
import textwrap
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from ._error import Error

T = TypeVar("T")
Json = dict[str, Any]


class Named:
    """An argument whose file or command the host handles."""

    manifest_type: ClassVar[str]

    def __init__(self, argument: str, value: str) -> None:
        self._argument = argument
        self._value = value


class Validate(Named):
    """A command with `%s`, typed by the operator.

    The host runs it on new content before it replaces a file, so a module only has to declare it.
    """

    manifest_type = "validate"


@dataclass
class _Options:
    required: bool = False
    rename: str | None = None
    aliases: Sequence[str] = ()
    secret: bool = False
    env: Sequence[str] = ()
    remote_if: str | None = None
    flatten: bool = False


def arg(
    *,
    default: Any = MISSING,
    required: bool = False,
    rename: str | None = None,
    alias: str | Sequence[str] = (),
    secret: bool = False,
    env: str | Sequence[str] = (),
    remote_if: str | None = None,
    flatten: bool = False,
) -> Any:
    """Says more about a field of a dataclass than its type and a default can."""
    options = _Options(required, rename, _names(alias), secret, _names(env), remote_if, flatten)
    if default is MISSING:
        return dataclasses.field(kw_only=True, metadata={_Options: options})
    return dataclasses.field(
        default_factory=lambda: default, kw_only=True, metadata={_Options: options}
    )


def rules(
    *,
    exclusive: Sequence[str] = (),
    together: Sequence[str] = (),
    one_of: Sequence[str] = (),
    required_if: Mapping[str, object] | None = None,
    refused: Mapping[str, str] | None = None,
) -> Callable[[type[T]], type[T]]:
    """Decorates a dataclass, any number of times, with rules among its arguments."""
    groups = {"exclusive": exclusive, "together": together, "one_of": one_of}
    found: list[Json] = [{kind: _names(names)} for kind, names in groups.items() if names]
    if required_if is not None:
        found.append({"required_if": {key: _plain(part) for key, part in required_if.items()}})
    reasons = [{"name": name, "why": why} for name, why in (refused or {}).items()]

    def decorate(cls: type[T]) -> type[T]:
        _RULES.setdefault(cls, []).extend(found)
        _REFUSED.setdefault(cls, []).extend(reasons)
        return cls

    return decorate


_RULES: dict[type, list[Json]] = {}
_REFUSED: dict[type, list[Json]] = {}
_SCALARS: dict[object, str] = {str: "str", bool: "bool", int: "int", float: "float", Path: "path"}


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def choice_name(member: Enum) -> str:
    return member.value if isinstance(member.value, str) else member.name.lower()


def _plain(value: Any) -> Any:
    """A default, as the operator would write it."""
    if isinstance(value, Enum):
        return choice_name(value)
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    written = {}
    for field in dataclasses.fields(value):
        options, inner = _options(field), _plain(getattr(value, field.name))
        if options.flatten:
            written.update(inner)
        elif inner is not None:
            written[options.rename or field.name] = inner
    return written


def _options(field: dataclasses.Field[Any]) -> _Options:
    options: _Options = field.metadata.get(_Options, _Options())
    return options


@dataclass
class Type:
    """One type of argument."""

    manifest: Any
    read: Callable[[str, Any], Any]
    """Takes the argument's name and its JSON."""
    unset: Callable[[], Any] | None = None
    """Makes the value of an argument that was not given. Without it, it must be given."""


def _type_of(hint: Any) -> Type:
    origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType) and len(inner) == 2 and types.NoneType in inner:
        given = _type_of(next(part for part in inner if part is not types.NoneType))
        return Type(
            given.manifest, lambda n, v: None if v is None else given.read(n, v), lambda: None
        )
    if hint in (Any, object):
        return Type("raw", lambda _, value: value)
    if origin is list:
        item = _type_of(inner[0] if inner else Any)
        return Type({"list": item.manifest}, lambda n, v: [item.read(n, i) for i in v], list)
    if origin is dict and inner in ((), (str, Any), (str, object)):
        return Type("dict", lambda _, value: value)
    if origin is dict and inner == (str, str):
        return Type("dict", _texts)
    if origin is Literal and all(isinstance(name, str) for name in inner):
        return Type({"choice": inner}, lambda _, value: value)
    if hint in _SCALARS:
        return Type(_SCALARS[hint], _scalar(hint))
    if isinstance(hint, type) and issubclass(hint, Enum):
        members = {choice_name(member): member for member in hint}
        return Type({"choice": list(members)}, lambda _, value: members[value])
    if isinstance(hint, type) and issubclass(hint, Named):
        return Type(hint.manifest_type, hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        nested = Arguments(hint)
        return Type({"object": nested.manifest}, lambda _, value: nested.read(value))
    raise TypeError(
        f"{inspect.formatannotation(hint)} cannot be the type of an argument; use str, int, float, "
        "bool, Path, Any, dict[str, Any], an Enum, a dataclass, a list of one, or one `| None`"
    )


def _scalar(kind: type) -> Callable[[str, Any], Any]:
    def read(name: str, value: Any) -> Any:
        if value is None:
            raise Error(f"`{name}` must not hold null")
        return kind(value)

    return read


def _texts(name: str, mapping: Json) -> Json:
    for key, value in mapping.items():
        if not isinstance(value, str):
            raise Error(f"`{name}.{key}` must be text; put it in quotes")
    return mapping


class Arguments:
    """A set of arguments, as a dataclass declares it."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.manifest: Json = {
            "fields": [],
            "rules": [rule for base in cls.__mro__ for rule in _RULES.get(base, [])],
            "refused": [name for base in cls.__mro__ for name in _REFUSED.get(base, [])],
        }
        self._readers: dict[str, Callable[[Json], Any]] = {}
        sources = _Source.of(cls)
        self.doc = sources[""].doc if "" in sources else ""
        hints = typing.get_type_hints(cls)
        for field in dataclasses.fields(cls):
            source = sources.get(field.name, _Source())
            try:
                if field.init:
                    self._add(field, hints[field.name], source.doc)
            except TypeError as error:
                raise SyntaxError(f"`{field.name}`: {error}", source.place) from None

    def read(self, given: Json) -> Any:
        return self.cls(**{name: read(given) for name, read in self._readers.items()})

    def _add(self, field: dataclasses.Field[Any], hint: Any, doc: str) -> None:
        options = _options(field)
        if options.flatten:
            inner = Arguments(hint)
            for key, entries in inner.manifest.items():
                self.manifest[key] += entries
            self._readers[field.name] = inner.read
            return
        name, kind = options.rename or field.name, _type_of(hint)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if default is MISSING:
            default = False if hint is bool and not options.required else None
        elif default is None and kind.unset is None and kind.manifest != "raw":
            raise TypeError("its default is None, so add `| None` to its type")
        elif default is None and kind.unset is None:
            kind.unset = lambda: None
        entry = {
            "name": name,
            "type": kind.manifest,
            "doc": doc,
            "required": options.required or (default is None and kind.unset is None),
            "default": _plain(default),
            "aliases": options.aliases,
            "secret": options.secret,
            "env": options.env,
            "remote_if": options.remote_if,
        }
        self.manifest["fields"].append({k: v for k, v in entry.items() if v is not None})

        def read(given: Json) -> Any:
            value = given.get(name)
            return kind.unset() if value is None and kind.unset else kind.read(name, value)

        self._readers[field.name] = read


@dataclass
class _Source:
    """The parts of a field that only the source has: its place, and the string below it."""

    doc: str = ""
    place: tuple[str | None, int, None, None] = (None, 0, None, None)

    @staticmethod
    def of(dataclass_type: type) -> dict[str, "_Source"]:
        """By the field's name. The class itself has the empty name."""
        found = {}
        for cls in filter(dataclasses.is_dataclass, reversed(dataclass_type.__mro__)):
            lines, start = inspect.getsourcelines(cls)
            definition = ast.parse(textwrap.dedent("".join(lines))).body[0]
            assert isinstance(definition, ast.ClassDef)
            found[""] = _Source(ast.get_docstring(definition) or "")
            for node, below in itertools.pairwise([*definition.body, ast.Pass()]):
                if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                    place = (inspect.getsourcefile(cls), start + node.lineno - 1, None, None)
                    found[node.target.id] = _Source(_docstring(below), place)
        return found


def _docstring(node: ast.stmt) -> str:
    match node:
        case ast.Expr(ast.Constant(str(text))):
            return inspect.cleandoc(text)
    return ""
