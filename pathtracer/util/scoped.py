"""Gives a context variable a value for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

_Value = TypeVar("_Value")


@contextmanager
def scoped(variable: ContextVar[Any], value: _Value) -> Iterator[_Value]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)
