"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """In Python 3.11 that of functools holds a lock, which can deadlock with ``precision`` or a fork."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
