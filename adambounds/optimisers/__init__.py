"""Real optimisers: verdicts on them, and certified ones for PyTorch and optax, which are both optional."""

from importlib import import_module
from types import ModuleType


def library(name: str) -> ModuleType:
    """torch or optax, or an error that says how to install it."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}: install adambounds[{name}]", name=name) from None
