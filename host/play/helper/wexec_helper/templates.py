"""Filters, tests and lookups."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from ansible._internal._templating import _jinja_plugins
from ansible._internal._templating._engine import TemplateEngine, TemplateOptions
from ansible._internal._templating._utils import TemplateContext
from ansible.plugins.loader import lookup_loader

from . import runtime, state


@functools.cache
def _engine() -> Any:
    # Making its Jinja environment takes longer than most filters do.
    return TemplateEngine(loader=runtime.loader)


@contextlib.contextmanager
def _rendering(name: str, variables: Any) -> Iterator[Any]:
    engine = _engine()
    engine.available_variables = variables
    with TemplateContext(template_value=name, templar=engine, options=TemplateOptions.DEFAULT):
        yield engine.environment


def jinja(kind: str, name: str, args: list[Any], kwargs: Any, variables: Any) -> Iterator[Any]:
    """Yields the result of a filter or a test. Its parts may be rendered only while it is sent."""
    with _rendering(name, variables) as environment:
        function = (environment.filters if kind == "filter" else environment.tests)[name]
        state.watch(getattr(function.__wrapped__, "__self__", None))
        if hasattr(function, "jinja_pass_arg"):
            context = environment.from_string("").new_context(variables)
            call = environment.call_filter if kind == "filter" else environment.call_test
            yield call(name, args[0], args[1:], kwargs, context=context)
        else:
            yield function(*args, **kwargs)


def lookup(name: str, terms: list[Any], kwargs: Any, variables: Any, basedir: str) -> Iterator[Any]:
    runtime.loader.set_basedir(basedir)
    with _rendering(name, variables):
        lookup_loader.get(name, class_only=True)
        state.watch()
        options = {**kwargs, "wantlist": True}
        yield _jinja_plugins._invoke_lookup(
            plugin_name=name, lookup_terms=terms, lookup_kwargs=options
        )
