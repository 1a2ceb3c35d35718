"""One cautious rule for whether a function in a scheduler depends on the step alone. Nothing is run.

It may use arithmetic, variables that hold plain data, and other such functions. All else may follow the run.
"""

import bisect
import builtins
import dis
import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from functools import partial
from inspect import signature
from pathlib import Path
from types import CellType, CodeType, FunctionType, SimpleNamespace

import numpy as np
from torch import device
from torch.utils.data import DataLoader, Dataset

_PLAIN = int | float | str | np.number | np.ndarray | range | Path | device | DataLoader | Dataset | None
_ARITHMETIC = (bisect, math, np, abs, bool, divmod, float, int, max, min, pow, round, sum, ValueError)
_ON_SEQUENCES = (all, any, enumerate, len, list, range, reversed, sorted, tuple, zip)
_CHANGING = (
    *("current_epoch", "global_step", "grad", "parameters", "params", "random", "time", "datetime64"),
    *("fromfile", "genfromtxt", "load", "loadtxt", "memmap"),  # numpy's ways to read a file
    *("exists", "glob", "is_file", "iterdir", "open", "read_bytes", "read_text", "stat"),  # and a Path's
)


def names_read(functions: Iterable[object]) -> tuple[set[str], set[str]]:
    """Those of the variables that hold plain data, and those of whatever else is not arithmetic."""
    variables, others, seen = set(), set(), set()
    waiting = [(getattr(each, "__qualname__", type(each).__name__), each) for each in functions]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, _PLAIN):
            variables.add(name)
        elif (name, id(value)) in seen or _is_arithmetic(value):
            continue
        elif isinstance(value, FunctionType):
            waiting += [*_outer_values(value), *vars(value).items()]
        elif isinstance(value, partial):
            waiting += [(name, value.func), *value.keywords.items()] + [("args", x) for x in value.args]
        elif isinstance(value, Namespace | SimpleNamespace) or is_dataclass(value):
            waiting += [(name, each) for each in (getattr(value, "__dict__", ...), *_members(type(value)))]
        elif isinstance(value, list | tuple | set | dict) and value:  # an empty one is there to be filled
            waiting += [(name, item) for item in (value.values() if isinstance(value, dict) else value)]
        else:
            others.add(name)
        seen.add((name, id(value)))
    return variables, others


def _is_arithmetic(value: object) -> bool:
    if isinstance(value, np.ufunc | type(np.interp)):  # frompyfunc makes a ufunc of any code
        return vars(np).get(value.__name__) is value
    is_listed = any(value is each for each in _ARITHMETIC + _ON_SEQUENCES)
    return is_listed or getattr(value, "__module__", "") in ("math", "_bisect")


def _members(kind: type) -> Iterator[object]:
    """A dataclass's methods, properties and shared values can reach more than its fields do."""
    for base in kind.__mro__ if is_dataclass(kind) else ():
        for name, member in vars(base).items():
            if name == "__call__" or not name.startswith("__"):
                yield member.fget if isinstance(member, property) else member


def _outer_values(function: FunctionType) -> Iterator[tuple[str, object]]:
    """What it takes from outside, by name. ``...`` stands for a value that cannot be told."""
    for argument in signature(function, follow_wrapped=False).parameters.values():
        if argument.default is not argument.empty:
            yield argument.name, argument.default
    shared = function.__code__.co_freevars
    for name, cell in zip(shared, function.__closure__ or (), strict=True):
        yield name, ... if cell == CellType() else cell.cell_contents  # it may not be assigned yet
    for kind, name in _instructions(function.__code__):
        keeps_state = kind in ("STORE_GLOBAL", "STORE_ATTR") or (kind == "STORE_DEREF" and name in shared)
        if kind == "IMPORT_NAME" or keeps_state or (name in _CHANGING and "FAST" not in kind):
            yield name, ...
        elif kind == "LOAD_GLOBAL":
            yield name, function.__globals__.get(name, getattr(builtins, name, ...))


def _instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    for instruction in dis.get_instructions(code):
        yield instruction.opname, instruction.argval
        if isinstance(instruction.argval, CodeType):
            yield from _instructions(instruction.argval)
